"""SHA-256 digests of values and files."""

import hashlib
import json
import os
from collections.abc import Collection
from functools import cache
from pathlib import Path

from faceprobe.core.locations import PACKAGE


def digest(*values: object) -> str:
    """Of JSON values. Answer keys rest on this encoding, so it must never change."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def visible_files(folder: Path, without: Collection[Path] = ()) -> list[str]:
    """Sorted relative paths of the files under a folder, through links, without hidden ones."""
    found: list[str] = []
    skipped = {os.path.realpath(each) for each in without}
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        if skipped:
            folders[:] = [n for n in folders if os.path.realpath(f"{parent}/{n}") not in skipped]
        relative = Path(parent).relative_to(folder).as_posix()
        prefix = "" if relative == "." else f"{relative}/"
        found += [prefix + name for name in files if not name.startswith(".")]
    return sorted(found)


def stat_digest(path: Path) -> str:
    """Of the names, sizes and times of a file or a folder's files. Nothing is read."""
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
    """Of the package's code and data, wherever it is installed."""
    names = visible_files(PACKAGE, without=[PACKAGE / "_workflow"])
    return digest({n: file_digest(PACKAGE / n) for n in names if "__pycache__" not in n})
