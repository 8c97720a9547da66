"""Running a function from a user's own file."""

import runpy
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from faceprobe.core.errors import UserError, suggestion


def load_function(file: Path, name: str) -> Callable[[Any], object]:
    """What it raises becomes an error that names its file and line."""
    with _explained(file, "cannot be loaded"):
        defined = runpy.run_path(str(file))
    if not callable(defined.get(name)):
        known = [each for each, value in defined.items() if callable(value)]
        raise UserError(f"{file} has no function {name!r}. {suggestion(name, known)}")

    def call(argument: Any) -> object:
        with _explained(file, f"failed in {name}"):
            return defined[name](argument)

    return call


@contextmanager
def _explained(file: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(file)]
        where = f", on line {lines[-1]}" if lines else ""
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, SystemExit):
            cause = f"it called sys.exit({error.code!r}). Your file must return, and not exit."
        raise UserError(f"{file} {what}{where}: {cause}") from error
