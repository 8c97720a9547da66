"""Putting off a request to stop until the work in hand is stored."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOPS = signal.SIGINT, signal.SIGTERM  # Ctrl-C, and SLURM's warning of 30 seconds.


@contextmanager
def on_stop(react: Callable[[signal.Signals], None]) -> Iterator[None]:
    """Calls `react` on Ctrl-C or SIGTERM within the block, in place of stopping.

    Signals reach only the main thread, so in any other thread this does nothing.
    """
    handled = STOPS if threading.current_thread() is threading.main_thread() else ()
    old_handlers = {
        stop_signal: signal.signal(stop_signal, lambda number, _: react(signal.Signals(number)))
        for stop_signal in handled
    }
    try:
        yield
    finally:
        for stop_signal, handler in old_handlers.items():
            signal.signal(stop_signal, handler)


def stop(cause: signal.Signals) -> BaseException:
    """Returns the exception to raise for a signal that was put off."""
    return KeyboardInterrupt() if cause == signal.SIGINT else SystemExit(128 + cause)
