"""Running test code inside one of the pinned environments."""

import os
import subprocess

from faceprobe.wiring.environments import Environment
from support.study import CACHE, REPOSITORY


def run_in(name, *arguments):
    environment = Environment(name, CACHE)
    environment.build()
    path = os.pathsep.join(str(REPOSITORY / folder) for folder in ("workflow_scripts", "tests"))
    result = subprocess.run(
        [environment.folder / "bin" / "python", *arguments],
        env=os.environ | {"PYTHONPATH": path, "USE_TF": "0"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
