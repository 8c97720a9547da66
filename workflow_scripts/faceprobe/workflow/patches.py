"""Where faceprobe reaches into Snakemake, whose major version is pinned for that reason."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import snakemake_executor_plugin_slurm as plugin
import snakemake_executor_plugin_slurm_jobstep as jobstep
from snakemake_executor_plugin_slurm.utils import delete_slurm_environment, set_gres_string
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


def keep_slurm_conf() -> None:
    """The plugins clear SLURM's variables, also those by which its commands find the cluster.

    One does so before a job's srun, and the other where Snakemake is started inside an allocation.
    """
    kept = {name: value for name, value in os.environ.items() if name.startswith("SLURM_CONF")}

    def start(command: str, env: dict[str, str], **options: Any) -> Any:
        return subprocess.Popen(command, env=env | kept, **options)

    def clear_the_others() -> None:
        delete_slurm_environment()
        os.environ.update(kept)

    jobstep.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": start})
    plugin.delete_slurm_environment = clear_the_others


def hand_to_jobs(workflow: Any, configfiles: Sequence[Path]) -> None:
    """A job's own Snakemake reads the files of --configfile again, which may since have changed."""
    workflow.config_settings.configfiles = [path.resolve() for path in configfiles]
