"""The command by which Snakemake starts itself on a compute node."""

import shlex
import sys
from typing import Any

from snakemake_interface_executor_plugins.executors.real import RealExecutor


def quote_python() -> None:
    """Snakemake's executors leave the path of Python unquoted, so a space in it fails every job."""
    bare, quoted = (
        f"{path} -m snakemake" for path in (sys.executable, shlex.quote(sys.executable))
    )
    if bare == quoted:
        return
    original = RealExecutor.format_job_exec

    def format_job_exec(self: Any, job: Any) -> str:
        return str(original(self, job)).replace(bare, quoted, 1)

    RealExecutor.format_job_exec = format_job_exec
