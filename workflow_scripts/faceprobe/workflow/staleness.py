"""Which of a launch's steps need not run."""

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.stages.user_functions import metrics_digest
from faceprobe.stimuli.table import discard_damaged
from faceprobe.tables.schemas import FAILED
from faceprobe.workflow.launch import Launch


def remove_stale_stamps(launch: Launch) -> set[str]:
    """Gives the steps that are current.

    A run may be under way beside this one, so stamps stay that have other keys or are newer.
    """
    present = {step for step in launch.steps if launch.stamps.path(step).exists()}
    current = _current_steps(launch)
    for step in present - current:
        launch.stamps.path(step).unlink(missing_ok=True)
    return current


def reopen_failed(launch: Launch, current: set[str]) -> None:
    """Make stale the answers that lack some of a server's, so that those are tried again."""

    def has_failures(model: str) -> bool:
        ends = pl.read_parquet(launch.paths.answers(model), columns=["finish_reason"])
        return FAILED in ends["finish_reason"]

    served = {f"answers/{each.name}": each.name for each in launch.study.asked if each.server}
    if failed := [step for step, name in served.items() if step in current and has_failures(name)]:
        for step in current - launch.stamps.current(without=failed):
            launch.stamps.path(step).unlink(missing_ok=True)
            current.remove(step)


def _current_steps(launch: Launch) -> set[str]:
    """Edited images may be deleted to save space, and are made again only once one is needed."""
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
    study = launch.study
    steps = ["cosines", *(f"answers/{model.name}" for model in study.asked)]
    steps += [f"inside/{name}" for name in study.looked_inside]
    if study.report.faces:
        steps += ["report", "contact_sheet"] if launch.paths.contact_sheet.exists() else ["report"]
    return [step for step in steps if step in launch.steps]
