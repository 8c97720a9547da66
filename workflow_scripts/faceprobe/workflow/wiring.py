"""What the Snakefile and the rules take from a launch: their files, inputs and commands."""

import atexit
import itertools
import os
import re
import shlex
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import ancient, report

from faceprobe.config.loading import read_config, with_typed_options
from faceprobe.core.atomic import read_json
from faceprobe.core.progress import say
from faceprobe.workflow import patches
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.launch import Launch, keep
from faceprobe.workflow.missing import all_jobs, is_new_model, missing_jobs
from faceprobe.workflow.staleness import current_steps
from faceprobe.workflow.studies import study_of
from faceprobe.workflow.summaries import show_tables

Wildcards = Mapping[str, str]
Inputs = Callable[[Wildcards], list[Any]]

OFFLINE = "HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1 "
# A job's own Snakemake inherits these. A workflow may use this one as several modules.
RUN, LAUNCH = "FACEPROBE_RUN", "FACEPROBE_LAUNCH_{}"
_this_run, _uses = uuid.uuid4().hex[:12], itertools.count()


class Wiring:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.workflow, self.variables = workflow, [RUN, LAUNCH.format(next(_uses))]
        self._known: dict[str, list[str] | None] = {}
        self.current = self._start(config) if workflow.is_main_process else None
        run, self.launch_file = (os.environ[name] for name in self.variables)
        self.launch = Launch.open(Path(self.launch_file))
        self.study, self.paths = self.launch.study, self.launch.paths
        # For what one job hands to the next. No other run shares it, or finds what this one left.
        self.scratch = self.paths.work / "runs" / run
        if workflow.is_main_process:
            atexit.register(shutil.rmtree, self.scratch, ignore_errors=True)

    def _start(self, config: dict[str, Any]) -> set[str]:
        """Freeze the launch, and remove the stamps that no longer hold. Gives the other steps."""
        workflow = self.workflow
        for path in workflow.configfiles:  # Snakemake's own reader lets a repeated key pass.
            read_config(Path(path))
        config = with_typed_options(config, workflow.config_settings.config_args or [])
        launch = Launch.of(study_of(config, "the config"))
        launch.stamps.remove_all_but(current := current_steps(launch))
        os.environ.update(zip(self.variables, [_this_run, str(launch.save())], strict=True))
        overlays = map(Path, workflow.overwrite_configfiles)
        patches.hand_to_jobs(
            workflow, [keep(p.read_bytes(), p.name, launch.study.work) for p in overlays]
        )
        return current

    def has(self, step: str) -> bool:
        return step in self.launch.steps

    def stamp(self, step: str) -> Path:
        """As a rule's output. That of a model's step has the wildcards `model` and `key`."""
        return (
            self.paths.made_from / step / "{key}" if "{" in step else self.launch.stamps.path(step)
        )

    def stamps(self, *steps: str) -> Inputs:
        """Of those that the study has. Their names decide what is stale, and never their times."""
        return lambda wildcards: [
            ancient(self.launch.stamps.path(name))
            for step in steps
            if self.has(name := step.format(**wildcards))
        ]

    def after(self, step: str) -> Inputs:
        """The stamps of the steps whose files it reads."""
        return lambda wildcards: self.stamps(*self.launch.steps[step.format(**wildcards)].after)({})

    def filling(self, step: str, checkpoint: Any) -> Inputs:
        """The jobs that fill a step's store. The checkpoint lists them, unless they are known."""

        def jobs(wildcards: Wildcards) -> list[Path]:
            name = step.format(**wildcards)
            if (names := self._known_jobs(name)) is None:
                names = read_json(Path(checkpoint.get(step=name).output[0]))["jobs"]
            return [self.scratch / each for each in names]

        return jobs

    def _known_jobs(self, step: str) -> list[str] | None:
        """So a new model is fetched while the pairs are made, and a dry run lists every job."""
        if self.current is None:  # On a compute node, where only one job is run.
            return []
        if step in self.current:
            return None
        if step not in self._known:
            job = Job.of(step, self.launch)
            if self.current.issuperset(job.step.after):
                self._known[step] = missing_jobs(job)
            else:
                self._known[step] = (
                    all_jobs(job) if self.workflow.dryrun or is_new_model(job) else None
                )
        return self._known[step]

    def command(
        self, rule: str, step: str, *arguments: str, offline: bool = False
    ) -> Callable[..., str]:
        """It takes `output`, so Snakemake does not count another launch as a change of params."""

        def line(wildcards: Wildcards, output: list[str]) -> str:
            if not all(map(self._is_ours, output)):
                raise WorkflowError("faceprobe takes no `prefix`. Set `study` in its config.")
            words = [each.format(**wildcards, output=output) for each in (step, *arguments)]
            start = sys.executable, "-P", "-m", "faceprobe", "step", self.launch_file
            return OFFLINE * offline + shlex.join([*start, rule, *words])

        return line

    def _is_ours(self, output: str) -> bool:
        return any(Path(output).is_relative_to(top) for top in (self.paths.results, self.scratch))

    def result_pattern(self) -> str:
        return "|".join(
            f"(?:{each})" for step, each in self.paths.patterns().items() if self.has(step)
        )

    def source_of_result(self, wildcards: Wildcards) -> list[Any]:
        """The stamp of the step that makes a file, and a marker that is new while that is stale.

        Snakemake would not make a missing stamp for the sake of a file that exists.
        """
        step = str(self.paths.step_that_makes(wildcards["file"]))
        marker = Path(".snakemake/stale", self.study.study, step, self.launch.steps[step].key)
        if self.current is not None:
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
            os.utime(marker, (0, 0) if step in self.current else (time.time(), time.time()))
        return [*self.stamps(step)({}), marker]

    def final_steps(self) -> list[Any]:
        """A contact sheet that was once made is kept up to date, so it never shows a wrong face."""
        sheet = ["contact_sheet"] if self.paths.contact_sheet.exists() else []
        return self.stamps("scores", "report", *sheet)({})

    def reported(self) -> list[Any]:
        """The tables and the figures, for `--report`. A run needs only their steps."""
        if self.workflow.execution_settings:
            return []
        files = (name for step in ("scores", "report") for name in self.launch.stamps.written(step))
        return [
            report(str(self.paths.results / name), category=name.partition("/")[0].capitalize())
            for name in files
            if re.fullmatch(r"tables/.*\.(csv|tex)|figures/.*\.png", name)
        ]

    def show_new_results(self) -> None:
        """Older ones may be of another config."""
        stamps = self.launch.stamps
        new = [
            s
            for s in ("scores", "report")
            if s not in (self.current or ()) and stamps.path(s).exists()
        ]
        if "scores" in new:
            show_tables(self.paths.results)
        if "report" in new:
            say(f"Open {self.paths.results / 'report.html'} for the evidence and the pairs.")


def any_of(names: Iterable[str]) -> str:
    """A wildcard's constraint."""
    return "|".join(map(re.escape, names)) or "/"
