"""Writing files atomically, and finding and deleting only those that faceprobe wrote."""

import errno
import json
import os
import re
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from faceprobe.core.errors import UserError

PARTIAL = r"\.[0-9a-f]{32}\.partial"  # The name of a file while it is being written.
_written: ContextVar[dict[Path, str] | None] = ContextVar("written", default=None)


@contextmanager
def noting_writes() -> Iterator[dict[Path, str]]:
    """Gathers the SHA-256 of what `write_bytes` writes, whatever happens to the files later."""
    written: dict[Path, str] = {}
    token = _written.set(written)
    try:
        yield written
    finally:
        _written.reset(token)


def write_bytes(path: Path, content: bytes) -> None:
    """Writes a file so that it is either whole or absent.

    The content is synced to a hidden file and then renamed into place, which is atomic on NFS too.
    """
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some space" if full else "Check the path and its permissions"
        raise UserError(
            f"Cannot write {path}: {error.strerror}. {fix}, then run again. "
            "Nothing already stored was harmed."
        ) from error
    if (written := _written.get()) is not None:
        written[path] = sha256(content).hexdigest()


def to_json(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def write_json(path: Path, value: object) -> None:
    write_bytes(path, to_json(value))


def read_json(path: Path) -> dict[str, Any]:
    """Reads one of faceprobe's own records, and returns an empty one if it is absent or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def keep_bytes(path: Path, content: bytes) -> None:
    """Writes the file, unless it already has this content."""
    if not (path.is_file() and path.read_bytes() == content):
        write_bytes(path, content)


class Removal(NamedTuple):
    """A file to delete, or with `rewrite` a file that loses only some rows."""

    kind: str  # The heading that it is listed under.
    path: Path
    rows: int = 0  # How many `rewrite` takes out.
    rewrite: Callable[[], object] | None = None


def is_behind_a_link(top: Path, name: str) -> bool:
    """Tells whether the path, or a folder between it and `top`, is a symbolic link."""
    steps = [Path(name), *Path(name).parents][:-1]
    return any((top / step).is_symlink() for step in steps)


def names_under(top: Path, folder: str = "") -> Iterator[str]:
    """Yields the files and the links in a folder of `top`, as paths from `top`.

    No link is followed, except that `top` itself may be one.
    """
    if is_behind_a_link(top, folder) or not (top / folder).is_dir():
        return
    pending = [f"{folder}/" if folder else ""]
    while pending:
        prefix = pending.pop()
        with suppress(PermissionError), os.scandir(top / prefix) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{prefix}{entry.name}/")
                else:
                    yield prefix + entry.name


def files_named(top: Path, folder: str, pattern: str) -> list[Path]:
    """Returns the plain files in a folder of `top` whose paths from that folder match."""
    matches = re.compile(f"{re.escape(folder)}/(?:{pattern})").fullmatch
    paths = (top / name for name in sorted(filter(matches, names_under(top, folder))))
    return [path for path in paths if not path.is_symlink()]


def or_partial(name: str) -> str:
    """Widens the pattern of a file's name to what a killed job leaves in its place."""
    return f"(?:{name}|{PARTIAL})"


def delete(files: Iterable[Path], tops: Collection[Path]) -> None:
    """Deletes the files, and then the folders under the `tops` that this has emptied."""
    folders: set[Path] = set()
    for path in files:
        path.unlink(missing_ok=True)
        folders.add(path.parent)
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # It is not empty.
            while folder not in tops:
                folder.rmdir()
                folder = folder.parent
