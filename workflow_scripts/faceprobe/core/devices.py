"""The GPUs and cores that this job has, and what NVIDIA's driver says of them."""

import os
import re
import shutil
import subprocess

# By the major version of CUDA, the oldest driver that runs it.
DRIVERS = {12: 525, 13: 580}


def nvidia_smi(query: str) -> list[list[str]]:
    """Returns the rows of a query such as `gpu=name,driver_version`, or none without a driver."""
    rows = _nvidia_smi_output(f"--query-{query}", "--format=csv,noheader,nounits").splitlines()
    return [row.split(", ") for row in rows]


def gpu_number(uuid: str) -> str | None:
    """Returns the number of the GPU with this UUID, in the order of the PCI bus, if it has one.

    A MIG slice has no number of its own. Its GPU's number serves if this job can see nothing else.
    """
    listing = _nvidia_smi_output("--list-gpus")
    gpus = re.findall(r"^GPU (\d+): .*\(UUID: (\S+)\)", listing, re.M)
    slices = re.findall(r"^\s+MIG .*\(UUID: (\S+)\)", listing, re.M)
    if uuid.startswith("MIG-"):
        return gpus[0][0] if len(gpus) == 1 and slices == [uuid] else None
    return next((number for number, name in gpus if name.startswith(uuid)), None)


def _nvidia_smi_output(*options: str) -> str:
    """Returns what nvidia-smi prints with these options, or nothing if it is absent or fails."""
    if not shutil.which("nvidia-smi"):
        return ""
    result = subprocess.run(["nvidia-smi", *options], capture_output=True, text=True)
    return "" if result.returncode else result.stdout


def why_no_gpu(build: str | None) -> str:
    """Returns the likely reason why a library finds no GPU, and the fix.

    `build` is the version of CUDA that the library was built for, or None if it has no CUDA.
    """
    if not build:
        return "Its build has no CUDA. Name an `environment` that pins one with it."
    drivers = nvidia_smi("gpu=driver_version")
    if not drivers:
        return "nvidia-smi finds none either. Run with `--profile slurm`, on a partition with GPUs."
    [driver] = drivers[0]
    cuda = int(build.partition(".")[0])
    major = int(driver.partition(".")[0])
    if major >= DRIVERS.get(cuda, 0):
        return (
            f"The driver, {driver}, is new enough. Check CUDA_VISIBLE_DEVICES and the job's `gpus`."
        )
    fix = "Set `cluster.cuda: 12`." if major >= DRIVERS[12] else "Choose other nodes."
    return f"The driver is {driver}, and CUDA {cuda} needs {DRIVERS[cuda]} or later. {fix}"


def wants_gpu(device: str) -> bool:
    """Tells whether to run on a GPU, for a `device` of `cuda`, `cpu` or `auto`.

    With `auto`, a GPU that SLURM granted counts even if it is broken, so that the job fails.
    """
    if device != "auto":
        return device == "cuda"
    if "SLURM_JOB_ID" in os.environ:
        return any(os.environ.get(f"SLURM_{key}") for key in ("JOB_GPUS", "GPUS_ON_NODE"))
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and bool(nvidia_smi("gpu=name"))


def cpu_count() -> int:
    """Returns the job's share of the cores, which Snakemake passes as OMP_NUM_THREADS, or all."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(share) if share.isdigit() and int(share) else os.cpu_count() or 1
