"""What NVIDIA's driver says of this machine."""

import shutil
import subprocess

# By the major version of CUDA, the oldest driver that runs it.
DRIVERS = {12: 525, 13: 580}


def nvidia_smi(query: str) -> list[list[str]]:
    """The rows of a query such as `gpu=name,driver_version`. There are none without a driver."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", f"--query-{query}", "--format=csv,noheader,nounits"]
    result = subprocess.run(command, capture_output=True, text=True)
    return [] if result.returncode else [row.split(", ") for row in result.stdout.splitlines()]


def why_no_gpu(build: str | None) -> str:
    """The likely cause and its fix, where a library built for this version of CUDA finds no GPU."""
    if not build:
        return "Its build has no CUDA. See whether PIP_FIND_LINKS offered a CPU build in its place."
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
