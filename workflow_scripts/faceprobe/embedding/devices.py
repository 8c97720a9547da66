"""Which processors an embedding job has been given."""

import os

from faceprobe.core.gpus import nvidia_smi


def wants_gpu(device: str) -> bool:
    """With `auto`, a GPU that SLURM granted counts even if it is broken, so that the job fails."""
    if device != "auto":
        return device == "cuda"
    if "SLURM_JOB_ID" in os.environ:
        return any(os.environ.get(f"SLURM_{key}") for key in ("JOB_GPUS", "GPUS_ON_NODE"))
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and bool(nvidia_smi("gpu=name"))


def cpu_count() -> int:
    """Snakemake passes a job's share of the cores as OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(share) if share.isdigit() and int(share) else os.cpu_count() or 1
