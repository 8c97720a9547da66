"""Remembered digests of files and folders, so that each is read once and known when it is gone."""

import glob
import json
import os
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from faceprobe.core.digests import digest, file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import files_named, or_partial, read_json, write_bytes, write_json
from faceprobe.core.images import on_disk
from faceprobe.core.progress import say

THREADS = 8  # A shared file system answers each request slowly, and many at once.
MANY_FILES, MANY_BYTES = 1000, 10**9  # Reading this much is worth a message.

# A note says what a folder of weights last held, so that its stored results are found without it.
NOTES = Path("revisions", "folders")


def content_digests(
    root: Path, names: Sequence[str], work: Path, pixels: Callable[[Path], str] | None = None
) -> dict[str, str | None]:
    """Returns the SHA-256 of each named file under the root, or None where it cannot be read.

    The digests are cached in `work`, and a file is read again only if its size or times change.
    `pixels` gives a digest of what a file shows, in place of that of its bytes.
    """
    cache_file = _cache_file(root, work, of_pixels=pixels is not None)
    cached = read_json(cache_file)  # It maps each name to [signature, digest].
    signatures = {name: _signature(root, name) for name in names}
    misses = []
    bytes_to_read = 0
    for name, signature in signatures.items():
        if signature and cached.get(name, [""])[0] != signature:
            misses.append(name)
            bytes_to_read += int(signature.split()[0])
    if len(misses) >= MANY_FILES or bytes_to_read >= MANY_BYTES:
        say(f"Reading {len(misses):,} files in {root}, to know them by their content from now on.")

    with ThreadPoolExecutor(THREADS) as threads:
        digests = threads.map(
            lambda name: _digest_if_readable(root / name, pixels or file_digest), misses
        )
        for name, sha in zip(misses, digests, strict=True):
            # A failed read keeps no signature, so that it is tried again next time.
            cached[name] = [signatures[name] if sha else None, sha]
    if misses:
        with suppress(UserError):  # The cache only saves time.
            write_bytes(cache_file, json.dumps(cached).encode())
    return {name: cached[name][1] if signature else None for name, signature in signatures.items()}


def last_digest(root: Path, name: str, work: Path) -> str | None:
    """Returns the digest that a file had when it was last read, though the file may be gone."""
    sha: str | None = read_json(_cache_file(root, work)).get(name, [None, None])[1]
    return sha


def cache_files(work: Path) -> list[Path]:
    """Returns the caches. Each maps a file's name to its size and times, and to its digest."""
    return files_named(work, "digests", or_partial(r"[0-9a-f]{16}\.json"))


def cached_digests(cache: Path) -> dict[str, str]:
    """Returns the digest of each file that a cache knows, by the file's name."""
    entries = read_json(cache).items()
    return {name: entry[-1] for name, entry in entries if isinstance(entry, list) and all(entry)}


def uncache(cache: Path, names: Collection[str]) -> None:
    """Removes the entries of these files from a cache."""
    rest = {name: entry for name, entry in read_json(cache).items() if name not in names}
    write_bytes(cache, json.dumps(rest).encode())


def _cache_file(root: Path, work: Path, of_pixels: bool = False) -> Path:
    """Returns the file that caches the digests of the files under `root`."""
    key_parts = [str(root.resolve())]
    if of_pixels:
        key_parts.append("pixels")
    return work / "digests" / f"{digest(*key_parts)[:16]}.json"


def content_digest(path: Path, work: Path) -> str | None:
    return content_digests(path.parent, [path.name], work)[path.name]


def _signature(root: Path, name: str) -> str | None:
    """Returns a file's size and times as text, or None if there is no such file.

    The time of the last status change reveals an edit even where a copy kept the modification time.
    """
    path = f"{root}/{name}" if name.isascii() and name[:1] != "/" else on_disk(root / name)
    try:
        stat = os.stat(path)  # noqa: PTH116 - a Path for each image triples the time
    except (OSError, ValueError):
        return None
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def _digest_if_readable(path: Path, digest_of: Callable[[Path], str]) -> str | None:
    try:
        return digest_of(on_disk(path))
    except (OSError, UserError):
        return None


def folder_id(folder: str, work: Path) -> str:
    """Returns a name for the folder that no other folder has.

    A relative path is taken from `work`, since studies in several places may share that.
    """
    path = Path(folder).expanduser()
    if path.is_absolute():
        return f"{path.name}-{digest(folder)[:16]}"
    return f"{path.name}-{digest('from work', os.path.relpath(path, work.resolve()))[:16]}"


def note_contents(folder: str, contents: str, work: Path) -> None:
    """Records the digest of what a folder of weights holds, for when the folder is gone."""
    note = {"format": 2, "folder": folder, "contents": contents}
    if read_json(_note_file(folder, work)) != note:
        write_json(_note_file(folder, work), note)


def contents_if_gone(folder: str, work: Path) -> str | None:
    """Returns the digest last noted for a folder that no longer exists, or else None."""
    if Path(folder).expanduser().exists():
        return None
    if contents := read_json(_note_file(folder, work)).get("contents"):
        return str(contents)
    if contents := _contents_by_typed_path(folder, work):
        note_contents(folder, contents, work)
    return contents


def _contents_by_typed_path(folder: str, work: Path) -> str | None:
    """Returns the contents noted for this path as it is typed, unless they may be another study's.

    That serves a study that has moved, and notes of format 1, which were named by that path.
    """
    files = (work / NOTES).glob(f"{glob.escape(Path(folder).name)}-*.json")
    notes = [note for note in map(read_json, files) if note.get("folder") == folder]
    newest = max((note["format"] for note in notes), default=None)
    candidates = {note["contents"] for note in notes if note["format"] == newest}
    return candidates.pop() if len(candidates) == 1 and not _is_shared(work) else None


def _is_shared(work: Path) -> bool:
    """Tells whether a study in another folder was launched with this `work`."""
    for file in work.glob("studies/*/latest/*.json"):
        record = read_json(file)
        if not record:
            continue
        folder = Path(record["folder"])
        launch = (folder / record["launch"]).resolve()
        if folder != Path.cwd() and launch.is_relative_to(work.resolve()):
            return True
    return False


def _note_file(folder: str, work: Path) -> Path:
    return work / NOTES / f"{folder_id(folder, work)}.json"
