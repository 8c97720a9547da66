"""Putting off a request to stop until the work in hand is stored."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOPS = signal.SIGINT, signal.SIGTERM  # Ctrl-C, and SLURM's warning of 30 seconds.


@contextmanager
def on_stop(react: Callable[[signal.Signals], None]) -> Iterator[None]:
    """Signals reach only the main thread, so in any other this does nothing."""
    handled = STOPS if threading.current_thread() is threading.main_thread() else ()
    before = {
        each: signal.signal(each, lambda number, _: react(signal.Signals(number)))
        for each in handled
    }
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def stop(cause: signal.Signals) -> BaseException:
    """What to raise for a signal that was put off."""
    return KeyboardInterrupt() if cause == signal.SIGINT else SystemExit(128 + cause)
