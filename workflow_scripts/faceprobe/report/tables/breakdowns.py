"""The tables by question, region and probe, of each two models, and of the psychometric fits."""

import polars as pl

from faceprobe.analysis.metrics.perception import STEADY
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import (
    INTERVALS,
    Cell,
    Number,
    Table,
    count,
    dagger,
    in_unit,
    p_value,
    reason_notes,
    with_interval,
)
from faceprobe.report.text.phrases import spaced
from faceprobe.tables.schemas import ALL

OF_A_QUESTION = {
    "yes_rate": "Yes (%)",
    "auc": "AUC of agreement",
    "balanced_accuracy": "Balanced accuracy on the label (%)",
}


def breakdown_tables(scored: Scored) -> list[Table]:
    return [each(scored) for each in (_psychometric, _comparisons, _regions, _questions, _readings)]


def _psychometric(scored: Scored) -> Table:
    fits = scored["psychometric"]
    rows: list[list[Cell]] = [
        [model, *(with_interval(row, mark=dagger(row)) for row in part.to_dicts())]
        for (model,), part in fits.partition_by("model", as_dict=True).items()
    ]
    notes = [
        'A logistic curve of "same" against the embedder\'s cosine. The midpoint is the cosine of '
        "even odds, and the slope is in log-odds per unit of cosine.",
        INTERVALS,
        *reason_notes((row, row["metric"].capitalize()) for row in fits.to_dicts()),
    ]
    header = ["Model", "Midpoint", "Slope"]
    return Table("psychometric", "Psychometric function", scored.on_all, header, rows, notes)


def _comparisons(scored: Scored) -> Table:
    pooled = scored["comparisons"].filter(setup=ALL)
    rows: list[list[Cell]] = [
        [f"{a} against {b}", Number(in_unit(difference, True)), p_value(p), p_value(holm)]
        for a, b, difference, p, holm in pooled.select(
            "model_a", "model_b", "difference", "p_value", "p_holm"
        ).rows()
    ]
    header = ["Models", "Difference in accuracy (points)", "p", "p, Holm"]
    tests = pooled["test"].unique(maintain_order=True)
    notes = [f"By the {test} test, on the pairs that both have." for test in tests]
    return Table("comparisons", "Models compared", scored.on(ALL), header, rows, notes)


def _readings(scored: Scored) -> Table:
    header = ["Model", "Probe", "Answers", "Yes", "No", "Refused", "Unclear", "Cut off"]
    note = "An answer that the token limit cut off is also counted under its reading."
    rows: list[list[Cell]] = [
        [model, spaced(probe), *map(count, counts)]
        for model, probe, *counts in scored["readings"].rows()
    ]
    return Table("readings", "How the answers read", scored.on_all, header, rows, [note], labels=2)


def _regions(scored: Scored) -> Table:
    table = scored["per_region"]
    found = table.rows_by_key(["region", "model"], named=True, unique=True)
    models = table["model"].unique(maintain_order=True).to_list()
    rows: list[list[Cell]] = [
        [region, *(with_interval(found.get((region, model))) for model in models)]
        for region in table["region"].unique(maintain_order=True)
    ]
    notes = ["It is for one person against two, on a region's questions. Chance is 0.5.", INTERVALS]
    title = "AUC of agreement in each facial region"
    return Table("regions", title, scored.on(), ["Region", *models], rows, notes)


def _questions(scored: Scored) -> Table:
    table = scored["per_question"]
    shown = [name for name in OF_A_QUESTION if name in table["metric"]]
    rows: list[list[Cell]] = []
    for (model, question), part in table.partition_by("model", "question", as_dict=True).items():
        found = part.rows_by_key("metric", named=True, unique=True)
        cells = (with_interval(found.get(name), percent=name != "auc") for name in shown)
        steady = part.filter(pl.col("reason") == STEADY).height
        rows.append([model, spaced(question), *cells, STEADY if steady else ""])
    header = ["Model", "Question", *map(OF_A_QUESTION.__getitem__, shown), "Note"]
    notes = ["The AUC is for one person against two, on that question. Chance is 0.5.", INTERVALS]
    return Table("questions", "Questions", scored.on(), header, rows, notes, labels=2)
