"""What happens once when Snakemake starts: freezing the launch, and taking the lock."""

import atexit
import itertools
import os
import re
import shutil
import uuid
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.common.configfile import load_configfile
from snakemake.exceptions import WorkflowError

from faceprobe.config.loader import as_written, with_typed_options
from faceprobe.core.errors import UserError
from faceprobe.workflow import patches
from faceprobe.workflow.launch import Launch, keep
from faceprobe.workflow.records import lock
from faceprobe.workflow.staleness import remove_stale_stamps
from faceprobe.workflow.studies import study_of
from faceprobe.workflow.usage import note_usage

A_PARTIAL_RULE = re.compile(r"\w*partial")  # A module may prefix its name.
_this_run = uuid.uuid4().hex[:12]
_uses = itertools.count()  # A workflow may use this one as several modules.


@dataclass(frozen=True)
class Run:
    launch: Launch
    launch_file: Path
    scratch: Path  # The folder through which its jobs signal to each other.
    current: set[str] | None  # The steps that need not run. It is None in a job's own Snakemake.


def start(workflow: Any, config: dict[str, Any]) -> Run:
    """Freezes the config as a launch, and removes the stamps that are stale.

    A job's own Snakemake only opens that launch, which it finds by an inherited variable.
    """
    variable = f"FACEPROBE_LAUNCH_{next(_uses)}"
    if not workflow.is_main_process:
        name, _, file = os.environ[variable].partition(" ")
        launch = Launch.open(Path(file))
        return Run(launch, Path(file), launch.paths.scratch(name), None)

    overlays = list(map(Path, workflow.overwrite_configfiles))
    files = [path for path in map(Path, workflow.configfiles) if path not in overlays]
    config = as_written(config, files + overlays, load_configfile)
    config = with_typed_options(config, workflow.config_settings.config_args or [])
    launch = Launch.of(study_of(config, "the config"))
    current = remove_stale_stamps(launch)
    run = Run(launch, launch.save(), launch.paths.scratch(_this_run), current)
    launch.register(run.launch_file)
    os.environ[variable] = f"{_this_run} {run.launch_file}"
    copies = [keep(path.read_bytes(), path.name, launch.study.work) for path in overlays]
    patches.hand_to_jobs(workflow, copies)
    atexit.register(shutil.rmtree, run.scratch, ignore_errors=True)
    patches.before_executing(workflow, partial(_take_the_study, launch, current, workflow))
    return run


def _take_the_study(launch: Launch, current: set[str], workflow: Any) -> None:
    """Locks the results, and notes what the run uses. `partial` may run beside another run."""
    targets = list(map(str, workflow.dag_settings.targets))
    if workflow.output_settings.dryrun or (targets and all(map(A_PARTIAL_RULE.fullmatch, targets))):
        return
    try:
        atexit.register(lock(launch.paths.results).release)
        current.clear()  # Another run may have had the lock when these were found.
        current.update(remove_stale_stamps(launch))
        note_usage(launch, is_scored="scores" in current)
    except UserError as error:
        raise WorkflowError(str(error)) from None
