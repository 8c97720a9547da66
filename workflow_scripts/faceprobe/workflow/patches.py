"""Where faceprobe reaches into Snakemake, whose major version is pinned for that reason."""

import asyncio
import math
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import snakemake_executor_plugin_slurm as plugin
import snakemake_executor_plugin_slurm_jobstep as jobstep
from snakemake.dag import DAG
from snakemake_executor_plugin_slurm.utils import delete_slurm_environment, set_gres_string
from snakemake_interface_executor_plugins.executors.real import RealExecutor

from faceprobe.workflow import slurm


def quote_python() -> None:
    """Makes the executors quote the path of Python, since a space in it would fail every job."""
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
    """Lets the SLURM plugin ask for a type such as a100-80gb, which only sbatch would take."""

    def gpu_options(job: Any) -> str:
        kind, count = job.resources.get("gpu_model"), job.resources.get("gpu")
        if kind and count and not job.resources.get("gres"):
            return f" --gpus={shlex.quote(f'{kind}:{count}')}"
        return str(set_gres_string(job))

    plugin.set_gres_string = gpu_options


def keep_slurm_conf() -> None:
    """Keeps the variables by which SLURM's commands find the cluster.

    One plugin clears them before a job's srun, and the other if Snakemake starts inside a job.
    """
    kept = {name: value for name, value in os.environ.items() if name.startswith("SLURM_CONF")}

    def start(command: str, env: dict[str, str], **options: Any) -> Any:
        return subprocess.Popen(command, env=env | kept, **options)

    def clear_the_others() -> None:
        delete_slurm_environment()
        os.environ.update(kept)

    jobstep.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": start})
    plugin.delete_slurm_environment = clear_the_others


def notice_forgotten_jobs() -> None:
    """Stops the plugin from waiting for ever for a job that SLURM forgot between two polls.

    Such a job is given the state UNKNOWN, and Snakemake then judges it by its outputs. So `squeue`
    serves at any `MinJobAge`, and the plugin need not turn to `sacct`, which may not work.
    """
    check, query = plugin.Executor.check_active_jobs, plugin.query_job_status
    awaited: list[str] = []

    def check_active_jobs(self: Any, active_jobs: list[Any]) -> Any:
        awaited[:] = [job.external_jobid for job in active_jobs]
        return check(self, active_jobs)

    async def query_job_status(command: str, logger: Any) -> tuple[dict[str, str], float]:
        states, seconds = await query(command, logger)
        if states is None:  # If every attempt failed, the plugin would lose track of the jobs.
            return {}, 0.0
        if command.startswith("squeue"):
            unlisted = (job for job in awaited if job not in states)
            states |= {job: "UNKNOWN" for job in unlisted if slurm.has_forgotten(job)}
        return states, seconds

    plugin.Executor.check_active_jobs, plugin.query_job_status = check_active_jobs, query_job_status
    plugin.get_min_job_age = lambda: math.inf


def poll_steadily() -> None:
    """Makes the plugin wait equally long between all of its polls.

    It adds 10 s to each wait, up to 180 s, and has no setting against that. A poll is one `squeue`
    for all of a run's jobs, so the profile's interval is light on the controller.
    """

    async def sleep(self: Any) -> None:
        await asyncio.sleep(self.workflow.executor_settings.init_seconds_before_status_checks)

    plugin.Executor.sleep = sleep


def leave_account_to_slurm() -> None:
    """Stops the plugin from guessing an account where the config names none.

    It would take one from the user's past jobs, or print an error of `sacct` that is no fault.
    """
    original = plugin.Executor.get_account_arg

    def get_account_arg(self: Any, job: Any) -> Any:
        self._fallback_account_arg = ""
        return original(self, job)

    plugin.Executor.get_account_arg = get_account_arg


def trust_stamps(folder: Path) -> None:
    """Stops Snakemake from taking a stamp for incomplete after a kill.

    A stamp is written last, so it is whole even if Snakemake was killed before it noted that.
    Snakemake would force its job again, and then leave out the later jobs whose stamps are missing.
    """
    original = DAG.incomplete_files

    async def incomplete_files(self: Any) -> list[Any]:
        return [file for file in await original(self) if not Path(file).is_relative_to(folder)]

    DAG.incomplete_files = incomplete_files


def before_executing(workflow: Any, callback: Callable[[], None]) -> None:
    """Calls back before Snakemake chooses the jobs. Its own `onstart` comes only after that."""
    execute = workflow.execute

    def with_the_callback(*arguments: Any, **options: Any) -> Any:
        callback()
        return execute(*arguments, **options)

    workflow.execute = with_the_callback


def hand_to_jobs(workflow: Any, configfiles: Sequence[Path]) -> None:
    """Gives each job's own Snakemake these frozen files, since it reads --configfile again."""
    workflow.config_settings.configfiles = [path.resolve() for path in configfiles]
