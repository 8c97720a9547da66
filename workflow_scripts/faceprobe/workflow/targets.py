"""What a user can ask Snakemake for: the whole study, one of its files, or its `--report`."""

import os
import re
import time
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import report

from faceprobe.core.progress import say
from faceprobe.workflow.paths import ending
from faceprobe.workflow.staleness import reopen_failed
from faceprobe.workflow.wiring import Wildcards, Wiring

MARKERS = Path(".snakemake/stale")
FOLDERS = ("tables", "figures")  # With no rule for them, Snakemake would take stale ones as done.


class Targets:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring, self.launch, self.current = wiring, wiring.launch, wiring.run.current
        self.paths, self.is_new = self.launch.paths, True

    def whole_study(self, _: Wildcards) -> list[Any]:
        """A contact sheet that was once made is kept up to date, so it never shows a wrong face."""
        workflow = self.wiring.workflow
        # Not as the run starts, where a dry run or `partial` would do so beside a real one.
        if self.current and workflow.execution_settings and not workflow.dryrun and self.is_new:
            reopen_failed(self.launch, self.current)
        self.is_new = False
        sheet = ["contact_sheet"] if self.paths.contact_sheet.exists() else []
        return self.wiring.as_inputs(["scores", "report", *sheet])

    def for_the_report(self, _: Wildcards) -> list[Any]:
        """The tables and the figures. Where Snakemake is to run jobs, it needs only their steps."""
        if self.wiring.workflow.execution_settings:
            return []
        files = (name for step in ("scores", "report") for name in self.launch.stamps.written(step))
        return [
            report(str(self.paths.results / name), category=name.partition("/")[0].capitalize())
            for name in files
            if re.fullmatch(r"tables/.*\.(csv|tex)|figures/.*\.png", name)
        ]

    def any_file(self) -> str:
        """A wildcard's constraint, for a path under the results."""
        patterns = self.paths.patterns().items()
        files = [f"(?:{each})" for step, each in patterns if self.wiring.has(step)]
        return "|".join([*files, *FOLDERS])

    def source_of_file(self, wildcards: Wildcards) -> list[Any]:
        """The stamp of the step that makes it, and a marker that is new while that step is stale.

        Snakemake would not make a missing stamp for the sake of a file that exists.
        """
        if not (step := self.paths.step_that_makes(name := wildcards["file"])):
            raise WorkflowError(f"Name a file in {self.paths.results / name}, and not the folder.")
        marker = MARKERS / self.launch.stamps.path(step)
        if self.current is not None:
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
            seconds = 0 if step in self.current else time.time()
            os.utime(marker, (seconds, seconds))
        return [*self.wiring.as_inputs([step]), marker]

    def show_new_results(self) -> None:
        """Older ones may be of another config."""
        new = self.launch.stamps.current() - (self.current or set())
        if "scores" in new:
            say(ending(self.paths.results))
        if "report" in new:
            say(f"Open {self.paths.results / 'report.html'} for the evidence and the pairs.")
