"""Knowing files by their content, with each read only once for as long as it stays as it is."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from faceprobe.core.atomic import write_bytes, write_json
from faceprobe.core.digests import digest, file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.images import on_disk
from faceprobe.core.progress import say

THREADS = 8  # A shared file system answers each request slowly, and many at once.
WORTH_A_MESSAGE = 1000  # files


def content_digests(root: Path, names: Sequence[str], work: Path) -> dict[str, str | None]:
    """By name, the SHA-256 of each file under the root, or None where it cannot be read."""
    cache = work / "digests" / f"{digest(str(root.resolve()))[:16]}.json"
    try:
        known = json.loads(cache.read_bytes())
    except (OSError, ValueError):
        known = {}
    stamps = {name: _stamp(root, name) for name in names}
    new = [name for name, stamp in stamps.items() if stamp and known.get(name, [""])[0] != stamp]
    if len(new) >= WORTH_A_MESSAGE:
        say(f"Reading {len(new):,} files in {root}, to know them by their content from now on.")
    with ThreadPoolExecutor(THREADS) as threads:
        found = threads.map(lambda name: _read(root / name), new)
        known |= {
            name: [each and stamps[name], each] for name, each in zip(new, found, strict=True)
        }
    if new:
        with suppress(UserError):  # It only saves time.
            write_bytes(cache, json.dumps(known).encode())
    return {name: stamp and known[name][1] for name, stamp in stamps.items()}


def content_digest(path: Path, work: Path) -> str | None:
    return content_digests(path.parent, [path.name], work)[path.name]


def note_contents(folder: str, contents: str, work: Path) -> None:
    """Keep the digest of a folder of weights, for a copy of the study that lacks the folder."""
    if _last_seen(folder, work) != contents:
        write_json(_note(folder, work), {"format": 1, "folder": folder, "contents": contents})


def contents_if_gone(folder: str, work: Path) -> str | None:
    return None if Path(folder).expanduser().exists() else _last_seen(folder, work)


def _last_seen(folder: str, work: Path) -> str | None:
    note = _note(folder, work)
    return str(json.loads(note.read_bytes())["contents"]) if note.exists() else None


def _note(folder: str, work: Path) -> Path:
    return work / "revisions" / "folders" / f"{Path(folder).name}-{digest(folder)[:16]}.json"


def _stamp(root: Path, name: str) -> str | None:
    """The time of the last change tells of an edit even where a copy kept the other time."""
    path = f"{root}/{name}" if name.isascii() and name[:1] != "/" else on_disk(root / name)
    try:
        stat = os.stat(path)  # noqa: PTH116 - a Path for each image triples the time
    except (OSError, ValueError):
        return None
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def _read(path: Path) -> str | None:
    try:
        return file_digest(on_disk(path))
    except OSError:
        return None
