"""What a folder of weights last held, so that its stored results are found once it is gone."""

import glob
import os
from pathlib import Path

from faceprobe.core.atomic import read_json, write_json
from faceprobe.core.digests import digest

NOTES = Path("revisions", "folders")


def folder_id(folder: str, work: Path) -> str:
    """Returns a name for the folder that no other folder has.

    A relative path is taken from `work`, since studies in several places may share that.
    """
    path = Path(folder).expanduser()
    if path.is_absolute():
        return f"{path.name}-{digest(folder)[:16]}"
    return f"{path.name}-{digest('from work', os.path.relpath(path, work.resolve()))[:16]}"


def note_contents(folder: str, contents: str, work: Path) -> None:
    note = {"format": 2, "folder": folder, "contents": contents}
    if read_json(_note(folder, work)) != note:
        write_json(_note(folder, work), note)


def contents_if_gone(folder: str, work: Path) -> str | None:
    if Path(folder).expanduser().exists():
        return None
    if contents := read_json(_note(folder, work)).get("contents"):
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
    for record in filter(None, map(read_json, work.glob("studies/*/latest/*.json"))):
        folder = Path(record["folder"])
        launch = (folder / record["launch"]).resolve()
        if folder != Path.cwd() and launch.is_relative_to(work.resolve()):
            return True
    return False


def _note(folder: str, work: Path) -> Path:
    return work / NOTES / f"{folder_id(folder, work)}.json"
