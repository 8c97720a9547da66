"""The tables by question, region and probe, of each two models, and of the psychometric fits."""

from faceprobe.analysis.reasons import Reason, reasons_of
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import (
    INTERVALS,
    Cell,
    Number,
    Table,
    count,
    in_unit,
    p_value,
    with_interval,
)
from faceprobe.report.text.phrases import spaced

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
        [model, *map(with_interval, part.to_dicts())]
        for (model,), part in fits.partition_by("model", as_dict=True).items()
    ]
    notes = [
        'A logistic curve of "same" against the embedder\'s cosine. The midpoint is the cosine of '
        "even odds, and the slope is in log-odds per unit of cosine.",
        INTERVALS,
    ]
    header = ["Model", "Midpoint", "Slope"]
    return Table("psychometric", "Psychometric function", scored.on_all, header, rows, notes)


def _comparisons(scored: Scored) -> Table:
    """It is empty where the models are not ranked."""
    tests = scored["comparisons"].drop_nulls("ahead")
    rows: list[list[Cell]] = [
        [
            f"{row['model_a']} against {row['model_b']}",
            row.get(row["ahead"], "neither is shown to be"),
            Number(in_unit(row["difference"], percent=True)),
            p_value(row["p_value"]),
            p_value(row["p_holm"]),
        ]
        for row in tests.to_dicts()
    ]
    header = ["Models", "Ahead in Sees", "Difference in accuracy (points)", "p", "p, Holm"]
    notes = [
        "The scorecard ranks models by Sees. Accuracy also depends on bias, so it can differ.",
        *(
            f"p is for accuracy, by the {test} test, on the pairs that both have."
            for test in tests["test"].unique(maintain_order=True)
        ),
    ]
    return Table("comparisons", "Models compared", scored.on(), header, rows, notes)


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
        if note := reasons_of(found["yes_rate"]).get(Reason.NEAR_CONSTANT, ""):
            found["yes_rate"] = found["yes_rate"] | {"reason": None}
        cells = (with_interval(found.get(name), percent=name != "auc") for name in shown)
        rows.append([model, spaced(question), *cells, note])
    header = ["Model", "Question", *map(OF_A_QUESTION.__getitem__, shown), "Note"]
    notes = ["The AUC is for one person against two, on that question. Chance is 0.5.", INTERVALS]
    return Table("questions", "Questions", scored.on(), header, rows, notes, labels=2)
