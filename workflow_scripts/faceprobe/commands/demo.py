"""`faceprobe demo`: the workflow behind a line for each stage, with its own output in a log."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from faceprobe.config.loading import IGNORE_LOCAL_CONFIG
from faceprobe.core.grids import printable
from faceprobe.core.locations import WORKFLOW
from faceprobe.core.progress import STAGES_FILE, say
from faceprobe.core.signals import on_stop
from faceprobe.workflow.paths import Paths
from faceprobe.workflow.studies import load_study

Stage = tuple[str, str, bool]  # Its label, its state, and whether it is done.


def run_demo(configfiles: Sequence[Path]) -> int:
    """Gives Snakemake's exit status."""
    os.environ[IGNORE_LOCAL_CONFIG] = "1"
    overlays = [WORKFLOW / "studies" / "demo.yaml", *configfiles]
    paths = Paths(load_study(overlays))
    paths.logs.mkdir(parents=True, exist_ok=True)
    log = paths.logs / "demo.log"
    say(f"Running the demo. Its full log is {log}.")
    with log.open("wb") as output, NamedTemporaryFile("r", encoding="utf-8") as stages:
        snakemake = subprocess.Popen(
            _command(overlays),
            env=os.environ | {STAGES_FILE: stages.name},
            stdout=output,
            stderr=output,
        )
        with on_stop(lambda cause: _stop(snakemake, cause)):
            _show(_noted(stages, snakemake))
    if snakemake.returncode:
        say(log.read_text(encoding="utf-8", errors="replace"))
    else:
        print("\n" + (paths.results / "tables" / "summary.txt").read_text(encoding="utf-8"))
        print(f"Open {paths.results / 'report.html'} for the evidence and the pairs.")
    return snakemake.returncode


def _command(overlays: Sequence[Path]) -> list[str]:
    return [
        *(sys.executable, "-P", "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")),
        *("--cores", "all", "--workflow-profile", str(WORKFLOW / "profiles" / "default")),
        *("--configfile", *map(str, overlays)),
    ]


def _stop(snakemake: subprocess.Popen[bytes], cause: signal.Signals) -> None:
    """Ctrl-C has reached it from the terminal."""
    say("Stopping, once the work in hand is stored.")
    if cause == signal.SIGTERM:
        snakemake.terminate()


def _noted(file: IO[str], snakemake: subprocess.Popen[bytes]) -> Iterator[Stage]:
    running = True
    while running:
        running = snakemake.poll() is None
        yield from map(json.loads, file.readlines())
        time.sleep(0.2)


def _show(stages: Iterator[Stage]) -> None:
    """A terminal has its lines rewritten. A file gets each stage's first and last."""
    lines: dict[str, str] = {}
    console = Console(stderr=True)
    with Live(console=console, auto_refresh=False, transient=not console.is_terminal) as live:
        for label, state, done in stages:
            is_new, lines[label] = label not in lines, printable(f"{label}: {state}")
            if console.is_terminal:
                live.update(Text("\n".join(lines.values())), refresh=True)
            elif is_new or done:
                say(lines[label])
