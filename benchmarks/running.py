"""Starting a benchmark's module in a pinned environment."""

import os
import subprocess
import sys
from pathlib import Path

from faceprobe.core.devices import nvidia_smi
from faceprobe.core.locations import PACKAGE, WORKFLOW
from faceprobe.environments.pinned import Environment

WORK = WORKFLOW / "work" / "tests"  # Shared with the tests, which need the same environments.
LMMS_EVAL = "benchmarks/envs/lmms-eval"
LMMS_EVAL_ON_VLLM = "benchmarks/envs/lmms-eval-vllm"


def given_folder(variable: str, holding: str) -> Path:
    if not (folder := os.environ.get(variable)):
        raise SystemExit(f"Set {variable} to a folder with {holding}.")
    return Path(folder)


def built(name: str) -> Environment:
    environment = Environment(name, WORK, gpu=bool(nvidia_smi("gpu=name")))
    environment.build()
    return environment


def run(environment: str | None, module: str, *arguments: str | Path) -> None:
    """With no environment, in this one."""
    python, variables = Path(sys.executable), dict(os.environ)
    if environment:
        pinned = built(environment)
        python, variables = pinned.folder / "bin" / "python", pinned.variables()
    variables |= {
        "PYTHONPATH": os.pathsep.join(map(str, [WORKFLOW, PACKAGE.parent, WORKFLOW / "tests"])),
        "TRANSFORMERS_VERBOSITY": "error",
        "USE_TF": "0",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    }
    command = [python, "-W", "ignore", "-m", f"benchmarks.{module}", *arguments]
    subprocess.run(command, env=variables, check=True)
