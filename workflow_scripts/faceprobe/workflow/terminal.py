"""What the terminal shows of Snakemake's own lines."""

import logging
import time
from typing import Any

from snakemake.logging import logger
from snakemake.settings.enums import Quietness
from snakemake_interface_logger_plugins.common import LogEvent

from faceprobe.core.progress import SECONDS_BETWEEN_LINES, keep_talking

# What is not named here is shown, such as a submission to SLURM or a line of a later Snakemake.
ROUTINE_EVENTS = (
    *(LogEvent.RESOURCES_INFO, LogEvent.RUN_INFO),
    *(LogEvent.JOB_INFO, LogEvent.JOB_STARTED, LogEvent.JOB_FINISHED),
)
ROUTINE_LINES = (
    *("Building DAG of jobs", "Using shell:", "Select jobs to execute"),
    *("Updating checkpoint dependencies", "Touching output file"),
)


class WithoutRoutine(logging.Filter):
    """Keeps Snakemake's routine lines off the terminal, while its own log keeps them all.

    No value of `--quiet` does this. `rules` also hides which job failed and where its log is,
    `progress` hides a dry run's count of jobs, `all` hides errors, and each thins the log as well.
    """

    def __init__(self) -> None:
        super().__init__()
        self.reported = time.monotonic()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno > logging.INFO:
            return True
        event = getattr(record, "event", None)
        if event == LogEvent.PROGRESS:
            if is_due := time.monotonic() - self.reported >= SECONDS_BETWEEN_LINES:
                self.reported = time.monotonic()
            return is_due
        return event not in ROUTINE_EVENTS and not str(record.msg).startswith(ROUTINE_LINES)


class UnfinishedJobs(logging.Filter):
    """Follows Snakemake's log, to tell which jobs a run is waiting for. It hides no line."""

    def __init__(self) -> None:
        super().__init__()
        self.jobs: dict[object, str] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        details = vars(record)
        match details.get("event"):
            case LogEvent.JOB_INFO:
                model = details["wildcards"].get("model")
                rule = details["rule_name"]
                self.jobs[details["jobid"]] = f"{rule} ({model})" if model else rule
            case LogEvent.JOB_FINISHED:
                self.jobs.pop(details.get("job_id"), None)
            case LogEvent.JOB_ERROR:
                self.jobs.pop(details.get("jobid"), None)
        return True

    def in_words(self) -> str:
        names = ", ".join(dict.fromkeys(self.jobs.copy().values()))
        return f"Running or queued: {names}." if names else ""


def quieten(workflow: Any) -> None:
    """Replaces Snakemake's routine lines with a line now and then on what the run waits for.

    It does so only under the profile's `quiet: host`, so a workflow that uses this one is left
    alone. A dry run is there to be read, and a job's own Snakemake writes to a log.
    """
    settings = workflow.output_settings
    is_asked = Quietness.HOST in (settings.quiet or ()) and not settings.verbose
    if is_asked and workflow.is_main_process and not settings.dryrun:
        for handler in logger.handlers:
            # A workflow may use this one as several modules, and each of them calls this.
            is_quiet = any(isinstance(each, WithoutRoutine) for each in handler.filters)
            if handler.name == "DefaultStreamHandler" and not is_quiet:
                jobs = UnfinishedJobs()
                keep_talking(jobs.in_words)
                handler.addFilter(jobs)
                handler.addFilter(WithoutRoutine())
