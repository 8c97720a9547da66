"""Whether this machine can run a model on its GPU."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import torch

from faceprobe.config.models import Model
from faceprobe.core.devices import gpu_number, why_no_gpu
from faceprobe.core.errors import UserError


def require_node(model: Model) -> None:
    """Raises if this machine cannot run the model on a GPU, where it is set to run on one."""
    if model.device != "cuda":
        return
    if model.engine_spec.needs_gpu_numbers:
        _number_gpus(model)
    if not torch.cuda.is_available():
        raise UserError(
            f"{model.name} is set to run on a GPU, but torch sees none. "
            f"{why_no_gpu(torch.version.cuda)} To do without, give the model `device: cpu`."
        )
    _require_generation(model)
    if model.engine_spec.needs_compiler:
        _require_compiler(model)


def capability() -> float:
    major, minor = torch.cuda.get_device_capability()
    return float(f"{major}.{minor}")


def _number_gpus(model: Model) -> None:
    """Replaces the UUIDs that a cluster may put in CUDA_VISIBLE_DEVICES with the GPUs' numbers."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    if not visible.startswith(("GPU-", "MIG-")):
        return
    numbers = [gpu_number(uuid.strip()) for uuid in visible.split(",")]
    if None in numbers:
        raise UserError(
            f"{model.engine_spec.title} needs the GPUs of {model.name} by number, and no number "
            f"stands for just {visible} here. If that is a slice of a GPU, give the model a "
            "`resources.gpu_type` of whole ones, or `engine: transformers`."
        )
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, numbers))


def _require_generation(model: Model) -> None:
    """Raises if the GPU is too old for this build of torch, or for the engine in bfloat16."""
    this_gpu = f"{torch.cuda.get_device_name()} has compute capability {capability()}"
    built = re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    oldest = min(map(int, built), default=0) / 10
    if capability() < oldest:
        raise UserError(
            f"{this_gpu}, and torch {torch.__version__} needs {oldest} or more. "
            f"Give {model.name} a newer `resources.gpu_type`."
        )
    spec = model.engine_spec
    if model.dtype == "bfloat16" and capability() < spec.bfloat16_capability:
        raise UserError(
            f"{this_gpu}, and {spec.title} needs {spec.bfloat16_capability} or more for bfloat16. "
            f"Give {model.name} a newer `resources.gpu_type`, or `dtype: float16`."
        )


def _require_compiler(model: Model) -> None:
    """Raises unless Triton can build its small C module. This looks for a compiler as it does."""
    engine = model.engine_spec.title
    names = [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"]
    if not any(map(shutil.which, names)):
        raise UserError(
            f"{engine} needs a C compiler to run {model.name}, and this node has no "
            f"{' or '.join(names)}. Load one, as with `module load gcc`, before you run Snakemake."
        )
    header = Path(sysconfig.get_path("include"), "Python.h")
    if not header.exists():
        raise UserError(
            f"{engine} needs {header} to run {model.name}, and Python {sys.version.split()[0]} on "
            "this node lacks it. Have its development package installed, or install faceprobe "
            "anew with a Python from uv or conda, and delete work/envs."
        )
