"""What a folder of weights last held, so that its stored results are found once it is gone."""

import os
from pathlib import Path

from faceprobe.core.atomic import read_json, write_json
from faceprobe.core.digests import digest


def folder_id(folder: str, work: Path) -> str:
    """Returns a name for the folder that no other shares, and that a copy of the study keeps.

    A relative path is taken from `work`, since studies in several folders may share that.
    """
    path = Path(folder).expanduser()
    if path.is_absolute():
        return _id_as_typed(folder)
    return f"{path.name}-{digest('from work', os.path.relpath(path, work.resolve()))[:16]}"


def note_contents(folder: str, contents: str, work: Path) -> None:
    if _noted(folder_id(folder, work), work) != contents:
        note = {"format": 1, "folder": folder, "contents": contents}
        write_json(_note(folder_id(folder, work), work), note)


def contents_if_gone(folder: str, work: Path) -> str | None:
    if Path(folder).expanduser().exists():
        return None
    if contents := _noted(folder_id(folder, work), work):
        return contents
    # Earlier releases noted a path as it was typed, and so overwrote another study's note.
    if (contents := _noted(_id_as_typed(folder), work)) and not _is_shared(work):
        note_contents(folder, contents, work)
        return contents
    return None


def _is_shared(work: Path) -> bool:
    """Tells whether a study in another folder was launched with this `work`."""
    for record in map(read_json, work.glob("studies/*/latest/*.json")):
        folder = Path(record.get("folder", Path.cwd()))
        launch = (folder / record.get("launch", "")).resolve()
        if folder != Path.cwd() and launch.is_relative_to(work.resolve()):
            return True
    return False


def _id_as_typed(folder: str) -> str:
    return f"{Path(folder).name}-{digest(folder)[:16]}"


def _noted(id_: str, work: Path) -> str | None:
    return read_json(_note(id_, work)).get("contents")


def _note(id_: str, work: Path) -> Path:
    return work / "revisions" / "folders" / f"{id_}.json"
