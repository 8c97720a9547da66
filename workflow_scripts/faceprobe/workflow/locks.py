"""The lock on a study's results. The kernel releases it when its process ends, even by a kill."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from faceprobe.core.errors import UserError
from faceprobe.workflow.paths import LOCK


def lock(results: Path) -> BaseFileLock:
    """Returns the lock, which is held until it is released or is no longer referred to."""
    held = FileLock(results.resolve() / LOCK, is_singleton=True, thread_local=False)
    try:
        held.acquire(blocking=False)
    except Timeout as error:
        raise UserError(
            f"{results} is in use by a run of Snakemake, or by `faceprobe clean` or `forget`. "
            "Wait for that to end. To run another config beside it, give it another `study`."
        ) from error
    return held
