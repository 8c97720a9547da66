"""Two mends to the command by which Snakemake starts itself on a compute node."""

import shlex
import sys
from typing import Any

import snakemake_executor_plugin_slurm as plugin
from snakemake_executor_plugin_slurm.utils import set_gres_string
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


def allow_any_gpu_type() -> None:
    """The SLURM plugin refuses a type such as a100-80gb, though sbatch takes it."""

    def gpu_options(job: Any) -> str:
        kind, count = job.resources.get("gpu_model"), job.resources.get("gpu")
        if kind and count and not job.resources.get("gres"):
            return f" --gpus={shlex.quote(f'{kind}:{count}')}"
        return str(set_gres_string(job))

    plugin.set_gres_string = gpu_options
