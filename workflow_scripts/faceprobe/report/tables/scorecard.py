"""The scorecard, the psychometric function and the differences between groups, as tables."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from faceprobe.analysis.scorecard.card import REFERENCE
from faceprobe.analysis.scorecard.questions import NOT_ASKED
from faceprobe.report.tables.cells import (
    Table,
    dagger,
    p_value,
    reason_notes,
    rounded,
    with_interval,
)
from faceprobe.report.text.standings import (
    error_rate,
    heading,
    is_withheld,
    questions_asked,
    standings,
)

METRICS = {
    "false_match_rate": "False match rate",
    "false_non_match_rate": "False non-match rate",
    "d_prime": "d′",
    "criterion": "c",
}


def scorecard_table(scorecard: pl.DataFrame, layouts: Mapping[str, str]) -> Table:
    questions, ranked = questions_asked(scorecard), standings(scorecard)
    rows = [
        [
            each.model,
            each.rank,
            each.conclusion,
            *(_answer(each.answers[q.name]) for q in questions),
        ]
        for each in ranked
    ]
    notes = [
        *(f"{model}: {text}" for model, text in layouts.items()),
        *(
            f"{each.model}, {heading(name).lower()}: {reason}."
            for each in ranked
            for name, reason in each.reasons.items()
        ),
        *scorecard_notes(scorecard),
        *(f"{heading(each.name)}: {each.meaning}" for each in questions),
    ]
    header = ["Model", "Rank", "Conclusion", *(heading(each.name) for each in questions)]
    return Table("scorecard", "Scorecard", header, rows, notes)


def _answer(row: dict[str, Any]) -> str:
    return str(row["answer"] + ("" if row["value"] is None else f", {with_interval(row)}"))


def scorecard_notes(scorecard: pl.DataFrame) -> list[str]:
    asked = scorecard.filter(pl.col("answer") != NOT_ASKED)
    notes = [
        f"The chance of any false yes is {error_rate(scorecard)}. We say yes or no only if the "
        "whole interval supports it, even when every missing verdict is counted against that.",
    ]
    if is_withheld(scorecard):
        notes.append(
            "These pairs were chosen by their cosine. On them, a model that only detects copies "
            "can pass for one that sees, and one that sees for a blind one. Set `pairs.ordinary`."
        )
    else:
        notes.append('Models are ranked by "sees", and tied where neither is shown to be ahead.')
    for model in asked.filter(pl.col("reason").str.contains(REFERENCE))["model"].unique().sort():
        notes.append(
            f"{model} is a reference. Its threshold was fitted to this dataset, and an audit by it "
            "flatters it."
        )
    return notes


def psychometric_table(fits: pl.DataFrame) -> Table:
    rows = [
        [model, *(with_interval(row) + dagger(row) for row in part.to_dicts())]
        for (model,), part in fits.partition_by("model", as_dict=True).items()
    ]
    notes = [
        'A logistic curve of "same" against the embedder\'s cosine, over all pairs. The midpoint '
        "is the cosine of even odds, and the slope is in log-odds per unit of cosine. Brackets "
        "hold 95% intervals.",
        *reason_notes((row, row["metric"].capitalize()) for row in fits.to_dicts()),
    ]
    return Table(
        "psychometric", "Psychometric function", ["Model", "Midpoint", "Slope"], rows, notes
    )


def differences_table(differences: pl.DataFrame) -> Table:
    rows = [
        [
            row["model"],
            f"{row['column']}: {row['group_a']} against {row['group_b']}",
            METRICS[row["metric"]],
            *(rounded(row[name], 2) for name in ("value_a", "value_b")),
            with_interval(row | {"value": row["difference"]}),
            p_value(row["p_holm"]),
        ]
        for row in differences.to_dicts()
    ]
    header = ["Model", "Groups", "Measure", "First", "Second", "Difference", "p, Holm"]
    note = (
        "On the scorecard's pairs. p is corrected for the whole table, and the intervals are not."
    )
    return Table("group_differences", "Differences between groups", header, rows, [note])
