"""The scorecard as a table."""

from dataclasses import replace

import polars as pl

from faceprobe.analysis.reasons import Reason, has_reason
from faceprobe.analysis.scorecard.questions import FALSE_YES
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import Cell, Number, Row, Table, with_interval
from faceprobe.report.tables.conditions import both_layouts
from faceprobe.report.text.standings import (
    heading,
    is_withheld,
    questions_asked,
    standings,
    warnings_of,
)


def scorecard_table(scored: Scored) -> Table:
    """Why an answer is undecided is left to scorecard.csv and to the page."""
    scorecard = scored["scorecard"]
    questions = questions_asked(scorecard)
    rows: list[list[Cell]] = [
        [
            *(each.model, each.rank, each.conclusion),
            *(answer_cell(each.answers[question.name]) for question in questions),
        ]
        for each in standings(scorecard)
    ]
    notes = [
        *(f"{heading(each.name)}: {each.meaning}" for each in questions),
        *scorecard_notes(scorecard),
        *(f"{model}: {text}" for model, text in both_layouts(scored).items()),
    ]
    header = ["Model", "Rank", "Conclusion", *(heading(each.name) for each in questions)]
    return Table("scorecard", "Scorecard", scored.on(), header, rows, notes)


def answer_cell(row: Row) -> Cell:
    """An empty row stands for a model that the study does not have."""
    return replace(measure_cell(row), answer=row.get("answer", ""))


def measure_cell(row: Row | None) -> Number:
    return with_interval(row and {**row, "reason": warnings_of(row)})


def scorecard_notes(scorecard: pl.DataFrame) -> list[str]:
    notes = [
        f"The chance of any false yes is at most {FALSE_YES:.0%} for each model, so these "
        "intervals are wider than the 95% of the other tables. We say yes or no only if the whole "
        "interval supports it, even when every missing verdict is counted against that answer. An "
        "AUC orders the verdicts by their odds, so it can be high where they are all alike.",
    ]
    if is_withheld(scorecard):
        notes.append(
            "These pairs were chosen by their cosine. On them, a model that only detects copies "
            "can pass for one that sees, and one that sees for a blind one."
        )
    else:
        notes.append('Models are ranked by "sees", and tied where neither is shown to be ahead.')
    if limits := [each.limit for each in questions_asked(scorecard) if each.limit]:
        notes.append(" ".join(limits))
    for model in scorecard.filter(has_reason(Reason.REFERENCE))["model"].unique().sort():
        notes.append(
            f"{model} is a reference. Its threshold was fitted to this dataset, and an audit by it "
            "flatters it."
        )
    return notes
