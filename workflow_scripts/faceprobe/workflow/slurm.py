"""What a job asks SLURM for, and what SLURM says about jobs."""

import logging
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from faceprobe.config.cluster import Cluster, Resources
from faceprobe.core.errors import UserError

# Where Snakemake's SLURM plugin keeps a failed job's output. SLURM ends it with the cause, so
# retries can grow without accounting, which not every cluster has.
LOGS = Path(".snakemake/slurm_logs")
CAUSES = {
    "out of time": re.compile(r"DUE TO TIME LIMIT"),
    "out of memory": re.compile(r"oom[-_]kill|Exceeded (job|step) memory limit|: Out Of Memory"),
    "cancelled": re.compile(r"\*\*\* JOB .* CANCELLED"),
}
GROWTH = 2
UNCONFIGURED = "Could not establish a configuration source"


class NoClusterError(UserError):
    """SLURM's commands are installed, as they may be on a workstation, but know of no cluster."""


@dataclass(frozen=True)
class Allocation:
    gpus: int
    cpus: int
    memory_mb: int
    minutes: int
    account: str | None
    partition: str | None
    gpu_type: str | None

    @classmethod
    def of(cls, resources: Resources, device: str, cluster: Cluster) -> Self:
        gpus = resources.gpus_on(device)
        return cls(
            gpus=gpus,
            cpus=resources.cpus,
            memory_mb=resources.memory_gb * 1024,
            minutes=resources.minutes,
            account=cluster.account,
            partition=resources.partition or cluster.partition,
            gpu_type=(resources.gpu_type or cluster.gpu_type) if gpus else None,
        )

    def for_attempt(self, attempt: int, rule: str, wildcards: Sequence[str]) -> Self:
        """Doubles the time or the memory for each earlier attempt that ran out of it."""
        causes = failure_causes(rule, wildcards)[: attempt - 1] if attempt > 1 else []
        return replace(
            self,
            minutes=self.minutes * GROWTH ** causes.count("out of time"),
            memory_mb=self.memory_mb * GROWTH ** causes.count("out of memory"),
        )

    def check(self) -> None:
        """Asks SLURM whether it would take this job. Nothing is queued."""
        _check_account(self.account or "")
        gpus = f"{self.gpu_type}:{self.gpus}" if self.gpu_type else self.gpus
        wanted = {
            "account": self.account,
            "partition": self.partition,
            "gpus": gpus,
            "cpus-per-task": self.cpus,
            "mem": self.memory_mb,
            "time": self.minutes,
        }
        options = [f"--{name}={value}" for name, value in wanted.items() if value]
        result = _run("sbatch", "--test-only", "--nodes=1", *options, "--wrap=true")
        if UNCONFIGURED in result.stderr:
            raise NoClusterError("sbatch knows of no cluster. To use one, set SLURM_CONF.")
        if result.returncode:
            raise UserError(
                f"SLURM refuses {' '.join(options)}: {' '.join(result.stderr.split())}. "
                "Check `cluster` and the job's `resources` in the config."
            )


def _check_account(names: str) -> None:
    """Runs the plugin's own test of an account, which is stricter than that of sbatch."""
    from snakemake_executor_plugin_slurm.accounts import validate_account
    from snakemake_interface_common.exceptions import WorkflowError

    try:
        for name in names.replace(",", " ").split():
            validate_account(name, logging.getLogger(__name__))
    except (OSError, WorkflowError) as error:
        raise UserError(
            f"Snakemake's SLURM plugin refuses the account {names}: {' '.join(str(error).split())} "
            "Correct `cluster.account`, or set it to null."
        ) from error


def available() -> bool:
    return shutil.which("sbatch") is not None


def failure_causes(rule: str, wildcards: Sequence[str]) -> list[str | None]:
    """Returns why SLURM ended each earlier run of a job, newest first, or None if it did not."""
    logs = LOGS.glob(f"rule_*{rule}/{'_'.join(wildcards)}/*.log")  # A module may prefix its name.
    causes = []
    for log in sorted(logs, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        text = log.read_text(errors="replace")
        causes.append(next((cause for cause, sign in CAUSES.items() if sign.search(text)), None))
    return causes


def queued_jobs() -> dict[str, str]:
    """Returns the state of each job of this folder, by the comment that the plugin gave it."""
    if not available():
        return {}
    listing = _run("squeue", "--me", "--noheader", "--format=%k|%T|%i|%Z").stdout
    jobs = [line.split("|", 3) for line in listing.splitlines()]
    return {
        comment: f"{state.lower()} as job {job}"
        for comment, state, job, folder in (job for job in jobs if len(job) == 4)
        if Path(folder) == Path.cwd()
    }


def has_forgotten(job_id: str) -> bool:
    """Tells whether the controller has purged a job, as it does `MinJobAge` after the job's end."""
    return "Invalid job id" in _run("scontrol", "show", "job", job_id).stderr


def state_of(rule: str, wildcards: Sequence[str], queue: Mapping[str, str]) -> str | None:
    """Finds a rule's job among the `queued_jobs`, and returns its state."""
    ending = f"{rule}_wildcards_{'_'.join(wildcards)}"
    return next((state for comment, state in queue.items() if comment.endswith(ending)), None)


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=15)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"{command[0]} did not answer")
