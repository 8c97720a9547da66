"""Pinned Python environments, built by uv in the work folder, that run this same code.

An environment NAME is up to three files. NAME.in lists what it needs, NAME.txt pins every version,
and NAME.overrides drops unwanted dependencies. The pins act as constraints, so that a CPU build of
torch does not drag in the CUDA libraries that are pinned for the usual build.
"""

import os
import re
import sys
from pathlib import Path

from filelock import FileLock

from faceprobe.base.atomic import write_bytes
from faceprobe.base.config import Embedding
from faceprobe.base.digests import digest
from faceprobe.base.errors import UserError, suggestion
from faceprobe.base.locations import PACKAGE, WORKFLOW
from faceprobe.base.packages import run_uv
from faceprobe.base.progress import say

UV_OPTIONS = {".in": "--requirements", ".txt": "--constraints", ".overrides": "--overrides"}


class Environment:
    def __init__(self, name: str, work: Path) -> None:
        """`name` is one of envs/, or the path of such files without their extension."""
        self.name = name
        stem = Path(name).expanduser() if "/" in name else WORKFLOW / "envs" / name
        files = {suffix: Path(f"{stem}{suffix}") for suffix in UV_OPTIONS}
        self.files = {suffix: path for suffix, path in files.items() if path.exists()}
        if not self.files.keys() >= {".in", ".txt"}:
            known = sorted(path.stem for path in (WORKFLOW / "envs").glob("*.txt"))
            raise UserError(f"There is no environment {name!r}. {suggestion(name, known)}")
        self.digest = digest(
            [re.sub("#.*", "", f.read_text()).split() for f in self.files.values()]
        )
        python = "py{}.{}".format(*sys.version_info)
        self.folder = work / "envs" / f"{stem.name}-{python}-{self.digest[:12]}"
        self.ready = self.folder / "ready"

    def pins(self) -> dict[str, str]:
        return dict(re.findall(r"^([\w.-]+)==([^\s;]+)", self.files[".txt"].read_text(), re.M))

    def build(self) -> None:
        if self.ready.exists():
            return
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.folder}.lock"):
            if self.ready.exists():
                return
            say(f"Installing the environment {self.name} into {self.folder}")
            purpose = f"install the environment {self.name}"
            python = os.path.realpath(sys.executable)
            run_uv("venv", "--allow-existing", "--python", python, self.folder, purpose=purpose)
            # uv cuts the value of --constraints at spaces, so the files go by name alone.
            options = [f"{UV_OPTIONS[suffix]}={path.name}" for suffix, path in self.files.items()]
            run_uv(
                *("pip", "install", "--compile-bytecode", f"--python={self.folder.resolve()}"),
                *options,
                f"--directory={self.files['.in'].parent}",
                purpose=purpose,
            )
            write_bytes(self.ready, b"")

    def enter(self) -> None:
        """Run the current command again inside this environment. It returns only there."""
        folder = self.folder.resolve()
        if Path(sys.prefix).resolve() == folder:
            return
        self.build()
        python = str(folder / "bin" / "python")
        os.execve(python, [python, str(PACKAGE / "__main__.py"), *sys.argv[1:]], self.variables())

    def variables(self) -> dict[str, str]:
        return {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")} | {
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


def embedding_environment(settings: Embedding, embedder: str, work: Path) -> Environment:
    if embedder == "dinov2":
        return Environment("transformers", work)
    return Environment("faces-cpu" if settings.device == "cpu" else "faces", work)
