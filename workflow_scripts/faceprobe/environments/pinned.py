"""Pinned Python environments, built by uv in the work folder, that run this same code.

An environment NAME is up to four files. NAME.in lists what it needs, NAME.txt pins every version,
NAME.overrides drops unwanted dependencies, and NAME.cuda12 has the pins that differ for CUDA 12.
The pins act as constraints, so that a CPU build of torch, where one may serve, does not drag in
the CUDA libraries that are pinned for the usual build.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from filelock import FileLock

from faceprobe.config.data import Embedding
from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError, suggestion
from faceprobe.core.files import is_behind_a_link, names_under, write_bytes
from faceprobe.core.locations import WORKFLOW
from faceprobe.core.packages import run_uv
from faceprobe.core.progress import note_stage, say

PINNED_NAME = re.compile(r"^[\w.-]+", re.M)
# The variables that say where a library keeps its cache.
CACHES = (
    "VLLM_CACHE_ROOT",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "FLASHINFER_WORKSPACE_BASE",
    "MPLCONFIGDIR",
)
UV_CACHE = "uv-cache"  # It lies beside the environments, so that they can link to its files.

# These are compiled against each other, so no other build may stand in for one of them.
TORCH_FAMILY = ("torch", "torchaudio", "torchcodec", "torchvision", "vllm")
IMPORT_TOGETHER = """
import importlib.util
for name in "torch", "torchvision", "transformers", "vllm", "onnxruntime":
    if importlib.util.find_spec(name):
        importlib.import_module(name)
"""

FOLDER_NAME = re.compile(r".+-py3\.\d+-[0-9a-f]{12}")
# What an environment holds beside the files that its packages list as their own.
SCAFFOLD = re.compile(
    rf"""
    pyvenv\.cfg | ready | lib64 | CACHEDIR\.TAG | \.gitignore | \.lock
    | bin/(python[\d.]* | activate(\.(bat|csh|fish|nu|ps1|xsh))? | activate_this\.py)
    | bin/(deactivate|pydoc)\.bat
    | lib/[^/]+/site-packages/(_virtualenv\.(py|pth) | (.+/)?__pycache__/[^/]+\.pyc)
    | caches/({"|".join(CACHES).lower()})/.+
    """,
    re.VERBOSE,
)
UV_BUCKET = re.compile(rf"envs/{UV_CACHE}/[a-z-]+-v\d+/.+")


class Environment:
    def __init__(self, name: str, work: Path, cuda: int = 13, gpu: bool = False) -> None:
        """`name` is one of envs/, or the path of such files without their extension."""
        self.name = name
        stem = Path(name).expanduser() if "/" in name else WORKFLOW / "envs" / name
        suffixes = ".in", ".txt", ".overrides", f".cuda{cuda}"
        files = {suffix: Path(f"{stem}{suffix}") for suffix in suffixes}
        self.files = {suffix: path for suffix, path in files.items() if path.exists()}
        if not self.files.keys() >= {".in", ".txt"}:
            known = sorted(path.stem for path in (WORKFLOW / "envs").glob("*.txt"))
            raise UserError(f"There is no environment {name!r}. {suggestion(name, known)}")
        family = self.pins().keys() & TORCH_FAMILY
        # The packages that must be the very build that is pinned.
        self.exact = sorted(family) if gpu or len(family) > 1 else []
        # Comments and spacing are left out, so that editing them rebuilds nothing.
        words = [re.sub("#.*", "", file.read_text()).split() for file in self.files.values()]
        self.digest = digest(words, *self.exact)
        python = "py{}.{}".format(*sys.version_info)
        self.folder = work / "envs" / f"{stem.name}-{python}-{self.digest[:12]}"
        self.ready = self.folder / "ready"
        self.python = self.folder.resolve() / "bin" / "python"

    def pins(self) -> dict[str, str]:
        """Returns each package's pinned release, which is the same for either CUDA."""
        return dict(re.findall(r"^([\w.-]+)==([^\s;]+)", self.files[".txt"].read_text(), re.M))

    def constraints(self) -> str:
        """Returns the pins as constraints for uv, with those for CUDA 12 in place if it is used."""
        cuda12_pins = self.files[".cuda12"].read_text() if ".cuda12" in self.files else ""
        replaced = tuple(f"{name}==" for name in PINNED_NAME.findall(cuda12_pins))
        exact = tuple(f"{name}==" for name in self.exact)
        lines = []
        for line in self.files[".txt"].read_text().splitlines():
            if line.startswith(replaced):
                continue
            # `torch==2.13.0` would admit a mirror's 2.13.0+cpu, and prefer it. `===` does not.
            lines.append(re.sub("=+", "===", line, count=1) if line.startswith(exact) else line)
        return "\n".join([*lines, cuda12_pins])

    def uv_options(self) -> list[str]:
        """Returns the options with which uv installs this environment.

        uv cuts some paths at spaces, so the files go by name alone, and the pins by stdin.
        """
        options = [f"--directory={self.files['.in'].parent}", "--constraints=-"]
        if ".overrides" in self.files:
            options.append(f"--overrides={self.files['.overrides'].name}")
        if ".cuda12" in self.files:
            builds = re.findall(r"^torch==.*\+(cu\d+)", self.files[".cuda12"].read_text(), re.M)
            options += [f"--torch-backend={build}" for build in builds]
        return options

    def build(self) -> None:
        """Installs the environment, unless it is ready. Jobs may call this at the same time."""
        if self.ready.exists():
            return
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.folder}.lock"):
            if self.ready.exists():
                return
            say(f"Installing the environment {self.name} into {self.folder}")
            label = f"Installing the environment {self.name}"
            note_stage(label, "started")
            purpose = f"install the environment {self.name}"
            cache = self.folder.parent / UV_CACHE
            uv = partial(run_uv, purpose=purpose, cache=cache)
            python = os.path.realpath(sys.executable)
            uv("venv", "--allow-existing", "--python", python, self.folder)
            uv(
                *("pip", "install", "--compile-bytecode", f"--python={self.folder.resolve()}"),
                f"--requirements={self.files['.in'].name}",
                *self.uv_options(),
                stdin=self.constraints(),
            )
            self._require_imports()
            write_bytes(self.ready, b"")
            note_stage(label, "done", done=True)

    def _require_imports(self) -> None:
        command = [str(self.python), "-c", IMPORT_TOGETHER]
        result = subprocess.run(command, env=self.variables(), capture_output=True, text=True)
        if result.returncode:
            last_line = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
            raise UserError(
                f"The packages of the environment {self.name} do not import together: {last_line}. "
                f"Check its pins, and any mirror that pip or uv is set to. Then delete "
                f"{self.folder}, and run again."
            )

    def variables(self) -> dict[str, str]:
        """Returns the environment variables for a process that runs in this environment."""
        # What a job compiles serves the next, and stays off a home folder's quota.
        caches = {name: str(self.folder.resolve() / "caches" / name.lower()) for name in CACHES}
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("PYTHON")
        }
        return (
            caches
            # Threads that spin while they wait would take the core of the one that they wait for.
            | {"OMP_WAIT_POLICY": "PASSIVE"}
            | inherited
            | {
                "PATH": f"{self.folder.resolve() / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}",
                "PYTHONSAFEPATH": "1",
                "PYTHONUNBUFFERED": "1",
                "USE_TF": "0",  # transformers 4 would load TensorFlow wherever it finds it.
                # On a full disk, Python leaves cut-off bytecode that breaks every later job.
                "PYTHONDONTWRITEBYTECODE": "1",
                # glibc would hand each layer's tensors back to the kernel, and fault them in again.
                "MALLOC_TOP_PAD_": str(2**26),
                "MALLOC_MMAP_THRESHOLD_": str(2**28),
                "MALLOC_TRIM_THRESHOLD_": str(2**30),
            }
        )


def model_environment(model: Model, study: Study) -> Environment:
    return Environment(model.environment, study.work, study.cluster.cuda, model.device == "cuda")


def embedding_environment(settings: Embedding, embedder: str, study: Study) -> Environment:
    if embedder == "dinov2":
        name = "transformers"
    else:
        name = "faces-cpu" if settings.device == "cpu" else "faces"
    return Environment(name, study.work, study.cluster.cuda, settings.device != "cpu")


def editing_environments(study: Study) -> list[Environment]:
    """Returns the environment that finds landmarks, or none if the study's edits need none."""
    settings = study.embedding
    aligns = study.edits_images and settings.model == "arcface" and not settings.vectors
    needed = aligns or study.needs_outlines
    return [embedding_environment(settings, "arcface", study)] if needed else []


def environment_folders(work: Path) -> list[Path]:
    """Returns the folders of the environments that faceprobe has built in a work folder."""
    return [
        marker.parent
        for marker in sorted(work.glob("envs/*/pyvenv.cfg"))
        if FOLDER_NAME.fullmatch(marker.parent.name)
        if not is_behind_a_link(work, f"envs/{marker.parent.name}")
    ]


def installed_files(environment: Path) -> list[Path]:
    """Returns the files that uv installed in an environment, or that libraries cached there."""
    listed = set(_package_files(environment))
    names = (
        name for name in names_under(environment) if name in listed or SCAFFOLD.fullmatch(name)
    )
    return [environment / name for name in names]


def uv_cache_files(work: Path) -> list[Path]:
    return [
        work / name for name in names_under(work, f"envs/{UV_CACHE}") if UV_BUCKET.fullmatch(name)
    ]


def _package_files(environment: Path) -> Iterator[str]:
    """Yields the files that the installed packages list as their own, relative to `environment`."""
    for site in environment.glob("lib/*/site-packages"):
        folder = site.relative_to(environment)
        for package in distributions(path=[str(site)]):
            yield from (os.path.normpath(f"{folder}/{file}") for file in package.files or [])
