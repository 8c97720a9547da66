"""Finding the files that faceprobe wrote under a folder, and deleting just those."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from faceprobe.core.atomic import PARTIAL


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
    found = (top / name for name in sorted(filter(matches, names_under(top, folder))))
    return [path for path in found if not path.is_symlink()]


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
