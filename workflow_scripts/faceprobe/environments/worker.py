"""The far side of `workers.run`: a script, for a Python in which faceprobe is not installed."""

import importlib.util
import os
import pickle
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

# Putting the package's parent on sys.path would expose the launcher's other packages.
if "faceprobe" not in sys.modules:
    spec = importlib.util.spec_from_file_location(
        "faceprobe", Path(__file__).parents[1] / "__init__.py"
    )
    assert spec is not None
    sys.modules["faceprobe"] = importlib.util.module_from_spec(spec)


def _end_with_the_caller(caller: socket.socket) -> None:
    """Waits for the caller to go, and then kills this worker, which would else hold its GPU."""
    with suppress(OSError):
        caller.recv(1)
    os.killpg(0, signal.SIGKILL)


def _work(caller: socket.socket) -> None:
    """Runs the pickled call that the caller sends, and sends back its result and its error."""
    from faceprobe.core.errors import UserError

    result, problem = None, None
    try:
        call = pickle.load(caller.makefile("rb"))
        threading.Thread(target=_end_with_the_caller, args=[caller], daemon=True).start()
        result = call()
    except UserError as error:
        problem = str(error)
    except Exception as error:
        traceback.print_exc()
        problem = f"{type(error).__name__}: {error}"
    caller.sendall(pickle.dumps((result, problem)))


if __name__ == "__main__":
    try:
        _work(socket.socket(fileno=int(sys.argv[1])))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
