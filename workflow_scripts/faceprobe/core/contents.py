"""Knowing files by their content, with each read only once for as long as it stays as it is."""

import json
import os
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from faceprobe.core.atomic import read_json, write_bytes
from faceprobe.core.digests import digest, file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.images import on_disk
from faceprobe.core.ownership import files_named, or_partial
from faceprobe.core.progress import say

THREADS = 8  # A shared file system answers each request slowly, and many at once.
MANY_FILES, MANY_BYTES = 1000, 10**9  # To read as much is worth a message.


def content_digests(
    root: Path, names: Sequence[str], work: Path, pixels: Callable[[Path], str] | None = None
) -> dict[str, str | None]:
    """By name, the SHA-256 of each file under the root, or None where it cannot be read.

    `pixels` gives a digest of what a file shows, in place of that of its bytes.
    """
    cache = _cache(root, work, bool(pixels))
    known = read_json(cache)
    stamps = {name: _stamp(root, name) for name in names}
    new = [name for name, stamp in stamps.items() if stamp and known.get(name, [""])[0] != stamp]
    size = sum(int(str(stamps[name]).split()[0]) for name in new)
    if len(new) >= MANY_FILES or size >= MANY_BYTES:
        say(f"Reading {len(new):,} files in {root}, to know them by their content from now on.")
    with ThreadPoolExecutor(THREADS) as threads:
        found = threads.map(lambda name: _read(root / name, pixels or file_digest), new)
        known |= {
            name: [each and stamps[name], each] for name, each in zip(new, found, strict=True)
        }
    if new:
        with suppress(UserError):  # It only saves time.
            write_bytes(cache, json.dumps(known).encode())
    return {name: stamp and known[name][1] for name, stamp in stamps.items()}


def last_digest(root: Path, name: str, work: Path) -> str | None:
    """As the file was when it was last read, though it may be gone."""
    found: str | None = read_json(_cache(root, work)).get(name, [None, None])[1]
    return found


def cache_files(work: Path) -> list[Path]:
    """Returns the caches. Each maps a file's name to its size and times, and to its digest."""
    return files_named(work, "digests", or_partial(r"[0-9a-f]{16}\.json"))


def cached_digests(cache: Path) -> dict[str, str]:
    entries = read_json(cache).items()
    return {name: entry[-1] for name, entry in entries if isinstance(entry, list) and all(entry)}


def uncache(cache: Path, names: Collection[str]) -> None:
    rest = {name: entry for name, entry in read_json(cache).items() if name not in names}
    write_bytes(cache, json.dumps(rest).encode())


def _cache(root: Path, work: Path, of_pixels: bool = False) -> Path:
    return work / "digests" / f"{digest(str(root.resolve()), *['pixels'] * of_pixels)[:16]}.json"


def content_digest(path: Path, work: Path) -> str | None:
    return content_digests(path.parent, [path.name], work)[path.name]


def _stamp(root: Path, name: str) -> str | None:
    """The time of the last change tells of an edit even where a copy kept the other time."""
    path = f"{root}/{name}" if name.isascii() and name[:1] != "/" else on_disk(root / name)
    try:
        stat = os.stat(path)  # noqa: PTH116 - a Path for each image triples the time
    except (OSError, ValueError):
        return None
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def _read(path: Path, digest_of: Callable[[Path], str]) -> str | None:
    try:
        return digest_of(on_disk(path))
    except (OSError, UserError):
        return None
