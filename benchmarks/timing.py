"""Clocks and memory."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def measured(*command: str | Path, cwd: Path | None = None) -> tuple[float, float, str]:
    """A process's seconds, its peak memory in MB, and what it printed."""
    started = time.perf_counter()
    # Linux starts a child's peak at its parent's size, so the parent must be small or the
    # figure an upper bound.
    job = subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert job.stdout
    output = job.stdout.read()
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise SystemExit(output)
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6, output
