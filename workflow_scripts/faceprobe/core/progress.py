"""Messages and progress, as plain lines that read as well in a log as in a terminal."""

import sys
import time
from contextlib import suppress
from datetime import timedelta

SECONDS_BETWEEN_LINES = 10


def say(message: str) -> None:
    # A cancelled job can lose its log's pipe before it has saved its work.
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


class Progress:
    """Reports how much is done and how long the rest should take."""

    def __init__(self, label: str, total: int) -> None:
        self.label, self.total, self.done = label, total, 0
        self.started = self.reported = time.monotonic()

    def advance(self, count: int) -> None:
        self.done += count
        now = time.monotonic()
        elapsed = now - self.started
        if self.done >= self.total:
            say(f"{self.label}: {self.total:,} done in {timedelta(seconds=round(elapsed))}")
        elif now - self.reported >= SECONDS_BETWEEN_LINES:
            self.reported = now
            left = timedelta(seconds=round(elapsed / self.done * (self.total - self.done)))
            say(f"{self.label}: {self.done:,} of {self.total:,}, about {left} left")
