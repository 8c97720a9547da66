"""What the rules take from a run: their outputs, inputs and commands."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import ancient

from faceprobe.core.atomic import read_json
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.missing import all_jobs, is_new_model, missing_jobs
from faceprobe.workflow.start import Run

Wildcards = Mapping[str, str]
Inputs = Callable[[Wildcards], list[Any]]

OFFLINE = "HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1 "


class Wiring:
    """A step's name may hold wildcards, as in "answers/{model}"."""

    def __init__(self, run: Run, workflow: Any) -> None:
        self.run, self.launch, self.workflow = run, run.launch, workflow
        self.known_jobs = cache(self._known_jobs)

    def has(self, step: str) -> bool:
        return step in self.launch.steps

    def stamp(self, step: str) -> Path:
        """As a rule's output. Where the step has a wildcard, its key is one too."""
        if "{" in step:
            return self.launch.paths.made_from / step / "{key}"
        return self.launch.stamps.path(step)

    def stamps(self, *steps: str) -> Inputs:
        """Of those that the study has."""
        return lambda wildcards: self.as_inputs(step.format(**wildcards) for step in steps)

    def after(self, step: str) -> Inputs:
        """The stamps of the steps whose files it reads."""
        return lambda wildcards: self.as_inputs(self.launch.steps[step.format(**wildcards)].after)

    def as_inputs(self, steps: Iterable[str]) -> list[Any]:
        """`ancient` makes their times play no part. It would also stop a forced run's effects."""
        paths = [self.launch.stamps.path(step) for step in steps if self.has(step)]
        return paths if self._forced else list(map(ancient, paths))

    def filling(self, step: str, checkpoint: Any) -> Inputs:
        """The jobs that fill a step's store. The checkpoint lists them, unless they are known."""

        def jobs(wildcards: Wildcards) -> list[Path]:
            name = step.format(**wildcards)
            if (names := self.known_jobs(name)) is None:
                names = read_json(Path(checkpoint.get(step=name).output[0]))["jobs"]
            return [self.run.scratch / each for each in names]

        return jobs

    def command(self, rule: str, *arguments: str, offline: bool = False) -> Callable[..., str]:
        """The first argument is the step.

        The function takes `output`, and so Snakemake does not rerun a job for a new launch's path.
        """
        start = sys.executable, "-P", "-m", "faceprobe", "step", str(self.run.launch_file), rule
        ours = self.launch.paths.results, self.run.scratch

        def line(wildcards: Wildcards, output: list[str]) -> str:
            if output and not any(map(Path(output[0]).is_relative_to, ours)):
                raise WorkflowError("faceprobe takes no `prefix`. Set `study` in its config.")
            words = [each.format(**wildcards, output=output) for each in arguments]
            return OFFLINE * offline + shlex.join([*start, *words])

        return line

    @property
    def _forced(self) -> list[str]:
        return list(map(str, self.workflow.dag_settings.forcerun))

    def _known_jobs(self, step: str) -> list[str] | None:
        """So a new model is fetched while the pairs are made, and a dry run lists every job."""
        if (current := self.run.current) is None:  # Only one job is run there.
            return []
        job = Job.of(step, self.launch)
        every = all_jobs(job)
        rules = tuple(name.partition("/")[0] for name in every)
        if any(name.removesuffix("_server").endswith(rules) for name in self._forced):
            return every
        if step in current:
            return None
        if current.issuperset(job.step.after):
            return missing_jobs(job)
        only_shown = self.workflow.dryrun or not self.workflow.execution_settings
        return every if only_shown or is_new_model(job) else None


def any_of(names: Iterable[str]) -> str:
    """A wildcard's constraint."""
    return "|".join(map(re.escape, names)) or "/"
