"""What the rules take from a run: their inputs, outputs and command, and the user's targets."""

import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import ancient, report

from faceprobe.core.files import read_json
from faceprobe.core.progress import say
from faceprobe.inference.finetunes import of_model_offline
from faceprobe.inference.store import AnswerChunks
from faceprobe.workflow.paths import closing_summary
from faceprobe.workflow.runs import Run
from faceprobe.workflow.staleness import reopen_failed
from faceprobe.workflow.steps.catalogue import missing_jobs, output_patterns, step_that_makes
from faceprobe.workflow.steps.step import Job

Wildcards = Mapping[str, str]
InputFunction = Callable[[Wildcards], list[Any]]

MARKERS = Path(".snakemake/stale")
FOLDERS = ("tables", "figures")  # With no rule for them, Snakemake would take stale ones as done.


class Wiring:
    """Connects the rules to a run. A step's name may hold wildcards, as in "answers/{model}"."""

    def __init__(self, run: Run, workflow: Any) -> None:
        self.run, self.launch, self.workflow = run, run.launch, workflow
        self.known_jobs = cache(self._known_jobs)

    def has(self, step: str) -> bool:
        return step in self.launch.steps

    def stamp(self, step: str) -> Path:
        """Returns a step's stamp as an output. If the step has a wildcard, its key is one too."""
        if "{" in step:
            return self.launch.paths.made_from / step / "{key}"
        return self.launch.stamps.path(step)

    def stamps(self, *steps: str) -> InputFunction:
        """Returns as inputs the stamps of those of these steps that the study has."""
        return lambda wildcards: self.as_inputs(step.format(**wildcards) for step in steps)

    def after(self, step: str) -> InputFunction:
        """Returns as inputs the stamps of the steps whose files this step reads."""
        return lambda wildcards: self.as_inputs(self.launch.steps[step.format(**wildcards)].after)

    def as_inputs(self, steps: Iterable[str]) -> list[Any]:
        """Returns the stamps of these steps, marked so that their times play no part.

        A forced run gets them unmarked, since `ancient` would stop its effects on later steps.
        """
        paths = [self.launch.stamps.path(step) for step in steps if self.has(step)]
        return paths if self._forced else [ancient(path) for path in paths]

    def store_jobs(self, step: str, checkpoint: Any) -> InputFunction:
        """Returns as inputs the signals of the jobs that must fill a step's store first."""

        def signals(wildcards: Wildcards) -> list[Path]:
            name = step.format(**wildcards)
            jobs = self.known_jobs(name)
            if jobs is None:
                jobs = read_json(Path(checkpoint.get(step=name).output[0]))["jobs"]
            return [self.run.scratch / job for job in jobs]

        return signals

    def faceprobe_step(self, wildcards: Wildcards, output: list[str]) -> str:
        """Returns `faceprobe step LAUNCH` as a rule's parameter, to be followed by a function.

        Because this takes `output`, Snakemake does not rerun a job for a new launch's path.
        """
        folders = self.launch.paths.results, self.run.scratch
        if output and not any(Path(output[0]).is_relative_to(folder) for folder in folders):
            raise WorkflowError("faceprobe takes no `prefix`. Set `study` in its config.")
        return shlex.join(
            [sys.executable, "-P", "-m", "faceprobe", "step", str(self.run.launch_file)]
        )

    @property
    def _forced(self) -> list[str]:
        return list(map(str, self.workflow.dag_settings.forcerun))

    def _known_jobs(self, step: str) -> list[str] | None:
        """Returns the jobs that a step's store needs, or None if the checkpoint must find them.

        Knowing them early lets a new model be fetched while the pairs are made, and lets a dry
        run list every job.
        """
        current, store_jobs = self.run.current, self.launch.records[step].store_jobs
        if current is None or store_jobs is None:  # A job's own Snakemake runs only that job.
            return []
        job = Job.of(step, self.launch)
        all_jobs = list(store_jobs(job))
        rules = tuple(name.partition("/")[0] for name in all_jobs)
        if any(name.removesuffix("_server").endswith(rules) for name in self._forced):
            return all_jobs
        if step in current:
            return None
        if current.issuperset(job.step.after):
            return missing_jobs(job)
        is_only_shown = self.workflow.dryrun or not self.workflow.execution_settings
        return all_jobs if is_only_shown or _asks_a_new_model(job) else None


def _asks_a_new_model(job: Job) -> bool:
    """Returns whether this step gathers the answers of a model that the store has none of."""
    if not job.step.name.startswith("answers/"):
        return False
    is_downloaded = of_model_offline(job.model, job.study.work)
    return not (is_downloaded and AnswerChunks(job.study.store, job.model.checkpoint).names())


def any_of(names: Iterable[str]) -> str:
    """Returns a wildcard's constraint that matches just these names."""
    return "|".join(map(re.escape, names)) or "/"


class Targets:
    """What a user can ask Snakemake for: the whole study, one of its files, or its `--report`."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring, self.launch, self.current = wiring, wiring.launch, wiring.run.current
        self.paths = self.launch.paths
        self.is_first_call = True

    def whole_study(self, _: Wildcards) -> list[Any]:
        """Returns the stamps that the rule `all` waits for.

        A contact sheet that was once made is kept up to date, so it never shows a wrong face.
        """
        workflow = self.wiring.workflow
        # At the start of a run, a dry run or `partial` would do this beside a real one.
        will_execute = workflow.execution_settings and not workflow.dryrun
        if self.current and will_execute and self.is_first_call:
            reopen_failed(self.launch, self.current)
        self.is_first_call = False
        steps = [name for name, step in self.launch.records.items() if step.is_target]
        if self.paths.contact_sheet.exists():
            steps.append("contact_sheet")
        return self.wiring.as_inputs(steps)

    def for_the_report(self, _: Wildcards) -> list[Any]:
        """Returns the tables and the figures for `--report`. A run needs only their steps."""
        if self.wiring.workflow.execution_settings:
            return []
        files = (name for step in ("scores", "report") for name in self.launch.stamps.written(step))
        return [
            report(str(self.paths.results / name), category=name.partition("/")[0].capitalize())
            for name in files
            if re.fullmatch(r"tables/.*\.(csv|tex)|figures/.*\.png", name)
        ]

    def any_file(self) -> str:
        """Returns a wildcard's constraint that matches the path of any result."""
        files = [f"(?:{pattern})" for pattern in output_patterns(self.launch.study).values()]
        return "|".join([*files, *FOLDERS])

    def source_of_file(self, wildcards: Wildcards) -> list[Any]:
        """Returns the stamp of the step that makes a file, and a marker that is new if it is stale.

        Snakemake would not make a missing stamp for the sake of a file that exists.
        """
        name = wildcards["file"]
        step = step_that_makes(name, self.launch.study)
        if not step:
            raise WorkflowError(f"Name a file in {self.paths.results / name}, and not the folder.")
        marker = MARKERS / self.launch.stamps.path(step)
        if self.current is not None:
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
            seconds = 0 if step in self.current else time.time()
            os.utime(marker, (seconds, seconds))
        return [*self.wiring.as_inputs([step]), marker]

    def show_new_results(self) -> None:
        """Prints the results only if this run made them. Older ones may be of another config."""
        new = self.launch.stamps.current() - (self.current or set())
        if "scores" in new:
            say(closing_summary(self.paths.results))
        if "report" in new:
            say(f"Open {self.paths.results / 'report.html'} for the evidence and the pairs.")
