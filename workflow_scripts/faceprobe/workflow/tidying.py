"""Removing the results of what a config no longer has."""

import shutil
from contextlib import suppress
from pathlib import Path

from faceprobe.core.digests import file_digest
from faceprobe.core.ownership import delete, files_named
from faceprobe.core.progress import say
from faceprobe.migrations import released_records
from faceprobe.workflow.keys import kind_of
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.ledger import own_results
from faceprobe.workflow.paths import RECORDS, STAMP_NAME, VECTOR_FILES, Paths

OF_A_MODEL = ("rehearsal", "trial", "answers", "inside", "model_scores")


def remove_leftovers(launch: Launch) -> None:
    """A file that no step made, or that the config names, is the user's own and stays."""
    paths = launch.paths
    for step, record in _recorded_steps(paths):
        if step not in launch.steps:
            for path in _files_of(step, paths):
                _remove(path, paths)
        if record.is_file():
            record.unlink()
        elif step not in launch.steps:
            files = own_results(paths.results, f"made_from/{step}/")
            delete([*files, *files_named(paths.made_from, step, STAMP_NAME)], [paths.made_from])
            with suppress(OSError):  # A killed step leaves it empty.
                record.rmdir()
    if "audit" not in paths.vectors:
        _remove(paths.results / VECTOR_FILES["audit"], paths)


def _recorded_steps(paths: Paths) -> list[tuple[str, Path]]:
    """Every step that has ever run here, with the folder of its stamps or an older record."""
    others = (*OF_A_MODEL, RECORDS.name)
    folders = [path for path in paths.made_from.glob("*") if path.name not in others]
    folders += [path for kind in OF_A_MODEL for path in paths.made_from.glob(f"{kind}/*")]
    steps = [(path.relative_to(paths.made_from).as_posix(), path) for path in folders]
    return [(step, path) for step, path in steps if _is_a_folder(path)] + released_records(
        paths.made_from
    )


def _is_a_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _files_of(step: str, paths: Paths) -> list[Path]:
    model = step.partition("/")[2]
    files = {
        "edits": [paths.edits, paths.not_edited],
        "cosines": [paths.cosines],
        "answers": [paths.answers(model)],
        "trial": [paths.trial(model)],
    }
    return files.get(kind_of(step), [])


def _remove(path: Path, paths: Paths) -> None:
    if not path.exists() or path.resolve() in paths.named_by_the_config:
        return
    if path.parent.name != "answers":
        path.unlink()
        return
    # Answers are never deleted, since a copy of a study may have come without its store.
    aside = paths.work / "former_answers" / path.name
    if aside.exists() and file_digest(aside) != file_digest(path):
        aside = aside.with_stem(f"{path.stem}-{file_digest(path)[:8]}")
    aside.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(path, aside)
    say(f"Moved {path} to {aside}, since the config no longer lists that model.")
