"""SHA-256 digests of values and files."""

import hashlib
import json
import os
from collections.abc import Collection
from functools import cache
from pathlib import Path

from faceprobe.core.locations import PACKAGE


def digest(*values: object) -> str:
    """Returns the SHA-256 of JSON values. Answer keys rest on this encoding: never change it."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def visible_files(folder: Path, without: Collection[Path] = ()) -> list[str]:
    """Returns the sorted relative paths of the files under a folder.

    Links are followed. Hidden files and folders, and the folders in `without`, are skipped.
    """
    paths: list[str] = []
    skipped = {os.path.realpath(path) for path in without}
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        if skipped:
            folders[:] = [
                name for name in folders if os.path.realpath(f"{parent}/{name}") not in skipped
            ]
        relative = Path(parent).relative_to(folder).as_posix()
        prefix = "" if relative == "." else f"{relative}/"
        paths += [prefix + name for name in files if not name.startswith(".")]
    return sorted(paths)


def stat_digest(path: Path) -> str:
    """Returns a digest of the names, sizes and times of a file or a folder's files, unread."""
    folder, names = (path, visible_files(path)) if path.is_dir() else (path.parent, [path.name])
    entries: list[tuple[str, int, int]] = []
    for name in names:
        try:
            stat = os.stat(f"{folder}/{name}")  # noqa: PTH116 - a Path per image triples the time
        except OSError:
            continue  # The stage that needs the file reports it.
        entries.append((name, stat.st_size, stat.st_mtime_ns))
    return digest(entries)


@cache
def source_digest() -> str:
    """Returns the digest of the package's code and data, wherever it is installed."""
    names = visible_files(PACKAGE, without=[PACKAGE / "_workflow"])
    return digest(
        {name: file_digest(PACKAGE / name) for name in names if "__pycache__" not in name}
    )
