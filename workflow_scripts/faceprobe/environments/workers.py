"""Calling a function of faceprobe in a pinned environment, as a subprocess."""

import os
import pickle
import signal
import socket
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.core.signals import on_stop, stop
from faceprobe.environments.pinned import Environment

Result = TypeVar("Result")

SCRIPT = Path(__file__).with_name("worker.py")


class WorkerDied(UserError):
    """It ended without a result or an error."""


def run(
    environment: Environment,
    call: Callable[[], Result],
    variables: dict[str, str] | None = None,
    output: IO[str] | None = None,
) -> Result:
    """The function's module may import only what envs/base.in lists, and its own library.

    The call and its result are pickled, so they hold no frames. They go through a socket, which
    also tells the worker when this process has gone.
    """
    environment.build()
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            worker = subprocess.Popen(
                [environment.python, SCRIPT, str(theirs.fileno())],
                env=environment.variables() | (variables or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                process_group=0,  # A terminal's Ctrl-C would end an engine's own processes.
            )
        stops: list[signal.Signals] = []
        with on_stop(partial(_pass_on, worker, stops)):
            outcome = _exchange(ours, pickle.dumps(call))
            status = worker.wait()
    if stops:
        raise stop(stops[0])
    if not outcome:
        hint = " It may have run out of memory." * (status == -signal.SIGKILL)
        raise WorkerDied(f"The worker in {environment.name} ended with status {status}.{hint}")
    result: Result = outcome[0]
    if outcome[1]:
        raise UserError(outcome[1])
    return result


def _exchange(worker: socket.socket, call: bytes) -> Any:
    """The worker's result and error, or None if it died."""
    try:
        worker.sendall(call)
        with worker.makefile("rb") as reply:
            return pickle.load(reply)
    except (ConnectionError, EOFError):
        return None


def _pass_on(
    worker: subprocess.Popen[bytes], stops: list[signal.Signals], cause: signal.Signals
) -> None:
    """The worker stores its batch first, unless Ctrl-C comes twice."""
    stops.append(cause)
    if stops.count(signal.SIGINT) > 1:
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)
        return
    worker.send_signal(cause)
    if cause == signal.SIGINT:
        say("Stopping, once the work in hand is stored. Press Ctrl-C again to drop it.")
