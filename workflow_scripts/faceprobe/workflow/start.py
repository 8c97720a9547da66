"""What happens once when Snakemake starts, and how its jobs learn of it."""

import atexit
import itertools
import os
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake.common.configfile import load_configfile

from faceprobe.config.loading import as_written, with_typed_options
from faceprobe.workflow import patches
from faceprobe.workflow.launch import Launch, keep
from faceprobe.workflow.staleness import remove_stale_stamps
from faceprobe.workflow.studies import study_of

_this_run = uuid.uuid4().hex[:12]
_uses = itertools.count()  # A workflow may use this one as several modules.


@dataclass(frozen=True)
class Run:
    launch: Launch
    launch_file: Path
    scratch: Path  # For what one job hands to the next. No other run shares it.
    current: set[str] | None  # The steps that need not run. None in a job's own Snakemake.


def start(workflow: Any, config: dict[str, Any]) -> Run:
    """A job's own Snakemake inherits the environment, and finds the launch by that."""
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
    run = Run(launch, launch.save(), launch.paths.scratch(_this_run), remove_stale_stamps(launch))
    launch.note_as_latest(run.launch_file)
    os.environ[variable] = f"{_this_run} {run.launch_file}"
    copies = [keep(path.read_bytes(), path.name, launch.study.work) for path in overlays]
    patches.hand_to_jobs(workflow, copies)
    atexit.register(shutil.rmtree, run.scratch, ignore_errors=True)
    return run
