"""The scorecard as a table."""

from dataclasses import replace

import polars as pl

from faceprobe.analysis.scorecard.card import REFERENCE
from faceprobe.analysis.scorecard.questions import NOT_ASKED
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import Cell, Row, Table, with_interval
from faceprobe.report.tables.conditions import both_layouts
from faceprobe.report.text.standings import (
    error_rate,
    heading,
    is_withheld,
    questions_asked,
    standings,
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
    return replace(with_interval(row), answer=row.get("answer", ""))


def scorecard_notes(scorecard: pl.DataFrame) -> list[str]:
    asked = scorecard.filter(pl.col("answer") != NOT_ASKED)
    notes = [
        f"The chance of any false yes is {error_rate(scorecard)}, so these intervals are wider "
        "than the 95% of the other tables. We say yes or no only if the whole interval supports "
        "it, even when every missing verdict is counted against that answer.",
    ]
    if is_withheld(scorecard):
        notes.append(
            "These pairs were chosen by their cosine. On them, a model that only detects copies "
            "can pass for one that sees, and one that sees for a blind one."
        )
    else:
        notes.append('Models are ranked by "sees", and tied where neither is shown to be ahead.')
    for model in asked.filter(pl.col("reason").str.contains(REFERENCE))["model"].unique().sort():
        notes.append(
            f"{model} is a reference. Its threshold was fitted to this dataset, and an audit by it "
            "flatters it."
        )
    return notes
