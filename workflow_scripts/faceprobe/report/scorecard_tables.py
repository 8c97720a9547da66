"""The scorecard, the psychometric function and the differences between groups, as tables."""

import polars as pl

from faceprobe.analysis.scorecard import BY_COSINE, NOT_ASKED, QUESTIONS, REFERENCE
from faceprobe.report.cells import Table, p_value, rounded, with_interval

MEANINGS = {
    "sees": "its odds tell one person from two (AUC)",
    "biased": "it leans to one verdict (c beyond 0.25 either way)",
    "describes": "its attribute answers tell one person from two (AUC)",
    "tracks": "its verdicts go with those answers (AUC)",
    "obeys": "a stated comparison flips its verdicts (share beyond 0.05)",
    "follows_edits": "its verdicts follow the edits that change its answers (partial correlation)",
}
METRICS = {
    "false_match_rate": "False match rate",
    "false_non_match_rate": "False non-match rate",
    "d_prime": "d′",
    "criterion": "c",
}


def scorecard_table(scorecard: pl.DataFrame) -> Table:
    asked = scorecard.filter(pl.col("answer") != NOT_ASKED)
    names = [question.name for question in QUESTIONS if question.name in asked["question"]]
    rows = []
    for (model,), part in scorecard.partition_by("model", as_dict=True).items():
        found = part.rows_by_key("question", named=True, unique=True)
        cells = (
            f"{row['answer']}, {with_interval(row)}" if row["value"] is not None else row["answer"]
            for row in map(found.__getitem__, names)
        )
        rows.append([model, part["conclusion"][0], *cells])
    notes = [
        "The chance of any false yes in this whole table is at most 5%. An answer needs its whole "
        "interval, however the missing verdicts are filled.",
        *(f"{_heading(name)}: {MEANINGS[name]}." for name in names),
    ]
    if asked["reason"].str.contains(BY_COSINE, literal=True).any():
        notes.append(
            "These pairs were chosen by their cosine. On them, a model that only detects copies "
            "can pass for one that sees, and one that sees for a blind one. Set `pairs.ordinary`."
        )
    for model in asked.filter(pl.col("reason").str.contains(REFERENCE))["model"].unique().sort():
        notes.append(
            f"{model} is a reference. Its threshold was fitted to this dataset, and an audit by it "
            "flatters it."
        )
    header = ["Model", "Conclusion", *(_heading(name) for name in names)]
    return Table("scorecard", "Scorecard", header, rows, notes)


def psychometric_table(fits: pl.DataFrame) -> Table:
    rows = [
        [model, *(with_interval(row) + "†" * _is_marked(row) for row in part.to_dicts())]
        for (model,), part in fits.partition_by("model", as_dict=True).items()
    ]
    reasons = fits.drop_nulls("reason")["model", "reason"].unique(maintain_order=True)
    notes = [
        'A logistic curve of "same" against the embedder\'s cosine, over all pairs. The midpoint '
        "is the cosine of even odds, and the slope is in log-odds per unit of cosine. Brackets "
        "hold 95% intervals.",
        *(f"{model}: {reason}." for model, reason in reasons.rows()),
    ]
    return Table(
        "psychometric", "Psychometric function", ["Model", "Midpoint", "Slope"], rows, notes
    )


def _is_marked(row: dict[str, object]) -> bool:
    return bool(row["reason"]) and row["value"] is not None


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


def _heading(question: str) -> str:
    return question.replace("_", " ").capitalize()
