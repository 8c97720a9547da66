"""`faceprobe demo`, which shows a line for each stage and sends Snakemake's output to a log."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from textwrap import fill
from typing import IO, NamedTuple

from rich.console import Console
from rich.live import Live
from rich.text import Text

from faceprobe.config.loader import IGNORE_LOCAL_CONFIG, read_config
from faceprobe.core.grids import printable
from faceprobe.core.locations import WORKFLOW
from faceprobe.core.progress import STAGES_FILE, say
from faceprobe.core.signals import on_stop
from faceprobe.report.tables.formats import WIDTH
from faceprobe.workflow.paths import Paths
from faceprobe.workflow.studies import load_study

HOW_TO_READ = (
    "An AUC of 0.5 is guessing, and 1 is perfect. The criterion c is below 0 for a lean toward "
    '"same". Brackets hold confidence intervals, and "undecided" means too few pairs to tell. A '
    "study holds if it passes the validity checks."
)


class StageUpdate(NamedTuple):
    """A job's report of how far a stage of the workflow has come."""

    label: str
    state: str
    is_done: bool


def run_demo(configfiles: Sequence[Path]) -> int:
    """Runs the demo study in a Snakemake subprocess, and returns Snakemake's exit status."""
    os.environ[IGNORE_LOCAL_CONFIG] = "1"
    with TemporaryDirectory() as folder:
        return _run([write_demo_config(Path(folder)), *configfiles])


def write_demo_config(folder: Path) -> Path:
    """Writes studies/demo.yaml to the folder with the full path of its pairs, to run anywhere."""
    config = read_config(WORKFLOW / "studies" / "demo.yaml")
    config["pairs"]["ready_made"] = str(WORKFLOW / config["pairs"]["ready_made"])
    path = folder / "demo.yaml"
    path.write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")
    return path


def _run(overlays: Sequence[Path]) -> int:
    paths = Paths(load_study(overlays))
    paths.logs.mkdir(parents=True, exist_ok=True)
    log = paths.logs / "demo.log"
    say(f"Running the demo. Its full log is {log}.")
    with log.open("wb") as log_file, NamedTemporaryFile("r", encoding="utf-8") as updates_file:
        snakemake = subprocess.Popen(
            _snakemake_command(overlays),
            env=os.environ | {STAGES_FILE: updates_file.name},
            stdout=log_file,
            stderr=log_file,
        )
        with on_stop(lambda cause: _stop_snakemake(snakemake, cause)):
            _show_progress(_follow_updates(updates_file, snakemake))
    if snakemake.returncode:
        say(log.read_text(encoding="utf-8", errors="replace"))
    else:
        summary = (paths.results / "tables" / "summary.txt").read_text(encoding="utf-8")
        print(f"\n{_last_screen(summary)}\n")
        print(f"Open {paths.results / 'report.html'} for the paper's tables and the pairs.")
    return snakemake.returncode


def _last_screen(summary: str) -> str:
    """Returns the models' scorecards and then the findings, without the summary's tables.

    The summary opens with the findings and the scorecard's title, as two paragraphs. Then comes
    one for each model, and one for the embedder, which is only a reference.
    """
    findings, title, *rest = summary.split("\n\n")
    cards = [card for card in rest if "\n  Sees: " in card and ", as a reference: " not in card]
    lines = "\n\n".join([title, *cards, HOW_TO_READ, findings]).splitlines()
    return "\n".join(fill(line, WIDTH) for line in lines)


def _snakemake_command(configfiles: Sequence[Path]) -> list[str]:
    """Returns the command line that runs faceprobe's own workflow on all of the local cores."""
    command = [sys.executable, "-P", "-m", "snakemake"]
    command += ["--snakefile", str(WORKFLOW / "Snakefile")]
    command += ["--cores", "all"]
    command += ["--workflow-profile", str(WORKFLOW / "profiles" / "default")]
    command += ["--configfile", *map(str, configfiles)]
    return command


def _stop_snakemake(snakemake: subprocess.Popen[bytes], cause: signal.Signals) -> None:
    """Passes a SIGTERM on to Snakemake. A Ctrl-C has already reached it from the terminal."""
    say("Stopping, once the work in hand is stored.")
    if cause == signal.SIGTERM:
        snakemake.terminate()


def _follow_updates(file: IO[str], snakemake: subprocess.Popen[bytes]) -> Iterator[StageUpdate]:
    """Yields the updates that jobs append to the file as JSON lines, until Snakemake has ended."""
    is_running = True
    while is_running:
        is_running = snakemake.poll() is None  # Polled before the read, so that no line is lost.
        for line in file.readlines():
            yield StageUpdate(*json.loads(line))
        time.sleep(0.2)


def _show_progress(updates: Iterator[StageUpdate]) -> None:
    """Shows a line for each stage on stderr.

    A terminal has its lines rewritten in place. A file gets each stage's first and last update.
    """
    line_by_stage: dict[str, str] = {}
    console = Console(stderr=True)
    with Live(console=console, auto_refresh=False, transient=not console.is_terminal) as live:
        for label, state, is_done in updates:
            is_new = label not in line_by_stage
            line_by_stage[label] = printable(f"{label}: {state}")
            if console.is_terminal:
                live.update(Text("\n".join(line_by_stage.values())), refresh=True)
            elif is_new or is_done:
                say(line_by_stage[label])
