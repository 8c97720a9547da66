"""The memory that a job has taken, with its engine's worker processes."""

import os
import re
import resource
import sys
from contextlib import suppress
from pathlib import Path

from faceprobe.core.gpus import nvidia_smi


def peak_memory_gb() -> float:
    if sys.platform != "linux":
        return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**30, 2)
    kilobytes = 0
    for process in _family(os.getpid()):
        with suppress(OSError):  # It has ended since.
            status = Path(f"/proc/{process}/status").read_text()
            kilobytes += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
    return round(kilobytes / 2**20, 2)


def gpu_memory_gb() -> float | None:
    """What is held now. Both engines keep what they have once taken, so that is their peak."""
    ours = set(map(str, _family(os.getpid())))
    rows = nvidia_smi("compute-apps=pid,used_memory")
    held = [int(size) for process, size in rows if process in ours and size.isdigit()]
    return round(sum(held) / 2**10, 2) if held else None


def _family(process: int) -> list[int]:
    family = [process]
    with suppress(OSError):
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            family += [
                each for child in children.read_text().split() for each in _family(int(child))
            ]
    return family
