"""Finding and removing what a launch makes stale: stamps, and the results of dropped steps."""

import shutil
from contextlib import suppress
from pathlib import Path

import polars as pl

from faceprobe.core.digests import file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import delete, files_named
from faceprobe.core.progress import say
from faceprobe.migrations.tables import released_records
from faceprobe.stages.user_functions import metrics_digest
from faceprobe.stimuli.table import discard_damaged
from faceprobe.tables.schemas import FAILED
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.paths import RECORDS, STAMP_NAME, VECTOR_FILES, Paths
from faceprobe.workflow.records import own_results
from faceprobe.workflow.steps.catalogue import STEPS
from faceprobe.workflow.steps.step import kind_and_model


def remove_stale_stamps(launch: Launch) -> set[str]:
    """Removes the stamps that no longer hold, and returns the steps that are current.

    A run may be under way beside this one, so stamps stay that have other keys or are newer.
    """
    present = {step for step in launch.steps if launch.stamps.path(step).exists()}
    current = _current_steps(launch)
    for step in present - current:
        launch.stamps.path(step).unlink(missing_ok=True)
    return current


def reopen_failed(launch: Launch, current: set[str]) -> None:
    """Makes a model's answers stale if its server failed on some, so that they are tried again."""

    def has_failures(model: str) -> bool:
        ends = pl.read_parquet(launch.paths.answers(model), columns=["finish_reason"])
        return FAILED in ends["finish_reason"]

    served = {f"answers/{m.name}": m.name for m in launch.study.asked if m.is_remote}
    failed = [step for step, name in served.items() if step in current and has_failures(name)]
    if failed:
        for step in current - launch.stamps.current(without=failed):
            launch.stamps.path(step).unlink(missing_ok=True)
            current.remove(step)


def _current_steps(launch: Launch) -> set[str]:
    """Returns the steps that need not run.

    Edited images may be deleted to save space, and are made again only once a step needs one.
    """
    stale = _with_other_metrics(launch) if launch.study.scoring.metrics else []
    current = launch.stamps.current(without=stale)
    if "edits" in current and not current.issuperset(_readers_of_edits(launch)):
        edits = pl.read_parquet(launch.paths.edits)
        if discard_damaged(edits, launch.study):
            return launch.stamps.current(without=[*stale, "edits"])
    return current


def _with_other_metrics(launch: Launch) -> list[str]:
    """Returns the steps of the models for whose pairs the user's metrics now give other values."""
    paths, current = launch.paths, launch.stamps.current()

    def have_changed(model: str) -> bool:
        per_pair = pl.read_parquet(paths.model_scores(model) / "per_pair.parquet")
        try:
            now = metrics_digest(launch.study.scoring.metrics, per_pair)
        except UserError:
            return True  # Its own step says why.
        return now != paths.own_metrics(model).read_text()

    steps = {f"model_scores/{model}": model for model in paths.models}
    return [step for step, model in steps.items() if step in current and have_changed(model)]


def _readers_of_edits(launch: Launch) -> list[str]:
    records = launch.records.items()
    return [name for name, step in records if step.opens_edits(launch.study, launch.paths)]


def remove_leftovers(launch: Launch) -> None:
    """Removes the results and the stamps of the steps that the config no longer has.

    A file that no step made, or that the config names, is the user's own and stays.
    """
    paths = launch.paths
    for step, record in released_records(paths.made_from):
        if step not in launch.steps:
            _remove_outputs(step, paths)
        record.unlink()
    for step in _stamped_steps(paths):
        if step not in launch.steps:
            _remove_outputs(step, paths)
            _remove_stamps(step, paths)
    if "audit" not in paths.vectors:
        _remove(paths.results / VECTOR_FILES["audit"], paths)


def _stamped_steps(paths: Paths) -> list[str]:
    """Returns every step that has a folder of stamps in these results."""
    kinds_of_a_model = {step.name for step in STEPS if step.models}
    folders: list[Path] = []
    for folder in paths.made_from.glob("*"):
        if folder.name in kinds_of_a_model:
            folders += folder.glob("*")
        elif folder.name != RECORDS.name:
            folders.append(folder)
    return [
        folder.relative_to(paths.made_from).as_posix()
        for folder in folders
        if folder.is_dir() and not folder.is_symlink()
    ]


def _remove_outputs(name: str, paths: Paths) -> None:
    kind, model = kind_and_model(name)
    for step in STEPS:
        if step.name == kind:
            for output in step.outputs:
                _remove(paths.results / output.format(model=model), paths)


def _remove_stamps(step: str, paths: Paths) -> None:
    """Removes a step's stamps, with any tables that it kept beside them."""
    tables = own_results(paths.results, f"made_from/{step}/")
    delete([*tables, *files_named(paths.made_from, step, STAMP_NAME)], [paths.made_from])
    with suppress(OSError):  # A killed step leaves its folder empty, and a user's file keeps it.
        (paths.made_from / step).rmdir()


def _remove(path: Path, paths: Paths) -> None:
    """Deletes a result. Answers are only moved, since a copied study may lack their store."""
    if not path.exists() or path.resolve() in paths.named_by_the_config:
        return
    if path.parent.name != "answers":
        path.unlink()
        return
    aside = paths.work / "former_answers" / path.name
    if aside.exists() and file_digest(aside) != file_digest(path):
        aside = aside.with_stem(f"{path.stem}-{file_digest(path)[:8]}")
    aside.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(path, aside)
    say(f"Moved {path} to {aside}, since the config no longer lists that model.")
