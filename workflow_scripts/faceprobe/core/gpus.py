"""What NVIDIA's driver says of this machine."""

import re
import shutil
import subprocess

# By the major version of CUDA, the oldest driver that runs it.
DRIVERS = {12: 525, 13: 580}


def nvidia_smi(query: str) -> list[list[str]]:
    """The rows of a query such as `gpu=name,driver_version`. There are none without a driver."""
    rows = _said(f"--query-{query}", "--format=csv,noheader,nounits").splitlines()
    return [row.split(", ") for row in rows]


def gpu_number(uuid: str) -> str | None:
    """In the order of the PCI bus, if a number stands for just that GPU or that slice of one.

    A slice has no number of its own. Its GPU's serves where this job can see nothing else.
    """
    listing = _said("--list-gpus")
    gpus = re.findall(r"^GPU (\d+): .*\(UUID: (\S+)\)", listing, re.M)
    slices = re.findall(r"^\s+MIG .*\(UUID: (\S+)\)", listing, re.M)
    if uuid.startswith("MIG-"):
        return gpus[0][0] if len(gpus) == 1 and slices == [uuid] else None
    return next((number for number, name in gpus if name.startswith(uuid)), None)


def _said(*options: str) -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    result = subprocess.run(["nvidia-smi", *options], capture_output=True, text=True)
    return "" if result.returncode else result.stdout


def why_no_gpu(build: str | None) -> str:
    """The likely cause and its fix, where a library built for this version of CUDA finds no GPU."""
    if not build:
        return "Its build has no CUDA. Name an `environment` that pins one with it."
    drivers = nvidia_smi("gpu=driver_version")
    if not drivers:
        return "nvidia-smi finds none either. Run with `--profile slurm`, on a partition with GPUs."
    [found], cuda = drivers[0], int(build.partition(".")[0])
    major = int(found.partition(".")[0])
    if major >= DRIVERS.get(cuda, 0):
        return (
            f"The driver, {found}, is new enough. Check CUDA_VISIBLE_DEVICES and the job's `gpus`."
        )
    fix = "Set `cluster.cuda: 12`." if major >= DRIVERS[12] else "Choose other nodes."
    return f"The driver is {found}, and CUDA {cuda} needs {DRIVERS[cuda]} or later. {fix}"
