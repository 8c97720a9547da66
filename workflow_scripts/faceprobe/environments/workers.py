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
    """A worker ended without sending a result or an error."""


def run(
    environment: Environment,
    call: Callable[[], Result],
    variables: dict[str, str] | None = None,
    output: IO[str] | None = None,
) -> Result:
    """Runs `call` in a subprocess in the environment, and returns its result.

    The function's module may import only what envs/base.in lists, and its own library. The call
    and its result are pickled, so they hold no data frames. They go through a socket, which also
    tells the worker when this process has gone.
    """
    environment.build()
    caller_end, worker_end = socket.socketpair()
    with caller_end:
        with worker_end:
            worker = subprocess.Popen(
                [environment.python, SCRIPT, str(worker_end.fileno())],
                env=environment.variables() | (variables or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[worker_end.fileno()],
                process_group=0,  # A terminal's Ctrl-C would end an engine's own processes.
            )
        stops: list[signal.Signals] = []
        with on_stop(partial(_forward_signal, worker, stops)):
            outcome = _exchange(caller_end, pickle.dumps(call))
            status = worker.wait()
    if stops:
        raise stop(stops[0])
    if not outcome:
        hint = " It may have run out of memory." if status == -signal.SIGKILL else ""
        raise WorkerDied(f"The worker in {environment.name} ended with status {status}.{hint}")
    result: Result
    result, problem = outcome
    if problem:
        raise UserError(problem)
    return result


def _exchange(worker: socket.socket, call: bytes) -> Any:
    """Sends a pickled call. Returns the worker's result and error, or None if the worker died."""
    try:
        worker.sendall(call)
        with worker.makefile("rb") as reply:
            return pickle.load(reply)
    except (ConnectionError, EOFError):
        return None


def _forward_signal(
    worker: subprocess.Popen[bytes], stops: list[signal.Signals], cause: signal.Signals
) -> None:
    """Forwards a signal to the worker, which stores its batch first. A second Ctrl-C kills it."""
    stops.append(cause)
    if stops.count(signal.SIGINT) > 1:
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)
        return
    worker.send_signal(cause)
    if cause == signal.SIGINT:
        say("Stopping, once the work in hand is stored. Press Ctrl-C again to drop it.")
