"""Whether this machine can run a model on its GPU."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import torch

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.core.gpus import gpu_number, why_no_gpu

BFLOAT16_IN_VLLM = 8.0  # The compute capability of Ampere.


def require_node(model: Model) -> None:
    if model.device != "cuda":
        return
    if model.engine == "vllm":
        _number_gpus(model)
    if not torch.cuda.is_available():
        raise UserError(
            f"{model.name} is set to run on a GPU, but torch sees none. "
            f"{why_no_gpu(torch.version.cuda)} To do without, give the model `device: cpu`."
        )
    _require_generation(model)
    if model.engine == "vllm":
        _require_compiler(model)


def capability() -> float:
    major, minor = torch.cuda.get_device_capability()
    return float(f"{major}.{minor}")


def _number_gpus(model: Model) -> None:
    """vLLM takes the entries of CUDA_VISIBLE_DEVICES for numbers, where a cluster may put UUIDs."""
    given = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    if not given.startswith(("GPU-", "MIG-")):
        return
    numbers = [gpu_number(uuid.strip()) for uuid in given.split(",")]
    if None in numbers:
        raise UserError(
            f"vLLM needs the GPUs of {model.name} by number, and no number stands for just "
            f"{given} here. If that is a slice of a GPU, give the model a `resources.gpu_type` of "
            "whole ones, or `engine: transformers`."
        )
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, numbers))


def _require_generation(model: Model) -> None:
    found = f"{torch.cuda.get_device_name()} has compute capability {capability()}"
    built = re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    oldest = min(map(int, built), default=0) / 10
    if capability() < oldest:
        raise UserError(
            f"{found}, and torch {torch.__version__} needs {oldest} or more. "
            f"Give {model.name} a newer `resources.gpu_type`."
        )
    if (model.engine, model.dtype) == ("vllm", "bfloat16") and capability() < BFLOAT16_IN_VLLM:
        raise UserError(
            f"{found}, and vLLM needs {BFLOAT16_IN_VLLM} or more for bfloat16. "
            f"Give {model.name} a newer `resources.gpu_type`, or `dtype: float16`."
        )


def _require_compiler(model: Model) -> None:
    """Triton builds a small C module when it first runs, and looks for a compiler just so."""
    names = [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"]
    if not any(map(shutil.which, names)):
        raise UserError(
            f"vLLM needs a C compiler to run {model.name}, and this node has no "
            f"{' or '.join(names)}. Load one, as with `module load gcc`, before you run Snakemake."
        )
    header = Path(sysconfig.get_path("include"), "Python.h")
    if not header.exists():
        raise UserError(
            f"vLLM needs {header} to run {model.name}, and Python {sys.version.split()[0]} on this "
            "node lacks it. Have its development package installed, or install faceprobe anew "
            "with a Python from uv or conda, and delete work/envs."
        )
