"""Running a function from a user's own file."""

import inspect
import runpy
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from faceprobe.core.digests import file_digest
from faceprobe.core.errors import UserError, suggestion


def load_function(file: Path, name: str) -> Callable[..., object]:
    """Returns a function from a user's file, wrapped so that its errors name the file and line."""
    function = _function_in(file, name)

    def call(*arguments: object) -> object:
        with _explained(file, f"failed in {name}"):
            return function(*arguments)

    return call


def needs_two_arguments(file: Path, name: str) -> bool:
    """Returns whether the function has a second parameter without a default."""
    return file.is_file() and _needs_two(file, name, file_digest(file))


@cache
def _needs_two(file: Path, name: str, _digest: str) -> bool:
    """Tells whether the function requires two arguments. `_digest` only keys the cache."""
    try:
        parameters = inspect.signature(_function_in(file, name)).parameters.values()
    except ValueError:  # A function that is written in C may have no signature.
        return False
    positional = (p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
    return sum(parameter.default is parameter.empty for parameter in positional) >= 2


def _function_in(file: Path, name: str) -> Callable[..., object]:
    """Runs a user's file, and returns its function of this name."""
    with _explained(file, "cannot be loaded"):
        defined = runpy.run_path(str(file))
    if not callable(defined.get(name)):
        known = [key for key, value in defined.items() if callable(value)]
        raise UserError(f"{file} has no function {name!r}. {suggestion(name, known)}")
    function: Callable[..., object] = defined[name]
    return function


@contextmanager
def _explained(file: Path, what: str) -> Iterator[None]:
    """Turns an error or an exit in a user's file into a UserError that says on which line."""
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
