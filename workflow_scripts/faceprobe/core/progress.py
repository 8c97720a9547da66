"""Messages and progress, as plain lines that read as well in a log as in a terminal."""

import json
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

SECONDS_BETWEEN_LINES = 10
LONGEST_SILENCE = 50  # seconds
TOLERANCE = 0.25  # An estimate must move by this share of the time left before it is shown.
STAGES_FILE = "FACEPROBE_STAGES_FILE"  # Set by `faceprobe demo`, which shows what is noted there.


def say(message: str) -> None:
    # A cancelled job can lose its log's pipe before it has saved its work.
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def keep_talking(about: Callable[[], str] = lambda: "") -> Callable[[], None]:
    """Says now and then that the process is still at work, until the returned function is called.

    `about` gives what to add to that sentence.
    """
    started, stopped = time.monotonic(), threading.Event()

    def talk() -> None:
        while not stopped.wait(LONGEST_SILENCE):
            minutes = round((time.monotonic() - started) / 60)
            say(f"Still at work after {minutes} min. {about()}".strip())

    threading.Thread(target=talk, daemon=True).start()
    return stopped.set


def note_stage(label: str, state: str, done: bool = False) -> None:
    """Notes a stage's state in the file that `faceprobe demo` watches, if there is one."""
    if path := os.environ.get(STAGES_FILE):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(json.dumps([label, state, done]) + "\n")


class Progress:
    """Reports how much is done and how long the rest should take.

    Where the items cost unequally, `work` is the cost of them all, in any unit.
    """

    def __init__(self, label: str, total: int, work: float | None = None) -> None:
        self.label = label
        self.total = total
        self.done = 0
        self.work = work or total
        self.worked = 0.0
        self.started = self.reported = time.monotonic()
        self.warm: tuple[float, float] | None = None  # The time and the work after the first part.
        self.end = -math.inf  # The time of finishing that was last estimated.

    def advance(self, count: int, work: float | None = None) -> None:
        """Counts more items as done, and reports at the end or if enough time has passed."""
        self.done += count
        self.worked += work or count
        now = time.monotonic()
        self.warm = self.warm or (now, self.worked)
        if self.done >= self.total:
            self._report(f"{self.total:,} done in {timedelta(seconds=round(now - self.started))}")
        elif now - self.reported >= SECONDS_BETWEEN_LINES:
            self.reported = now
            self._report(f"{self.done:,} of {self.total:,}{self._time_left(now, *self.warm)}")

    def _report(self, state: str) -> None:
        say(f"{self.label}: {state}")
        note_stage(self.label, state, self.done >= self.total)

    def _time_left(self, now: float, warm_at: float, warm_work: float) -> str:
        """Returns a clause such as ", about 5 min left", or nothing if it is too early to tell.

        The rate is measured from the end of the first part, which is slow as it warms things up.
        """
        if now - warm_at < SECONDS_BETWEEN_LINES or self.worked == warm_work:
            return ""
        left = (now - warm_at) * (self.work - self.worked) / (self.worked - warm_work)
        if abs(now + left - self.end) > TOLERANCE * left:
            self.end = now + left
        hours, minutes = divmod(max(1, math.ceil((self.end - now) / 60)), 60)
        if hours:
            return f", about {hours} h {minutes} min left"
        return f", about {minutes} min left"
