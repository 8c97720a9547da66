"""The measures of the field's benchmarks as tables, for the models and the embedder."""

import polars as pl

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.verification import FARS
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import Cell, Number, Row, Table, marked, rounded
from faceprobe.tables.schemas import ALL

BY_FOLDS = ["accuracy_by_folds", "accuracy_by_folds_fitted"]
AT_THRESHOLDS = [*(f"tar_at_far_{far}" for far in FARS), "equal_error_rate"]
FAILURES = ["unanswered_same", "unanswered_different"]
NOTES = {
    "accuracy_by_folds": "By folds: the mean accuracy over the list's folds, ± its standard error.",
    "accuracy_by_folds_fitted": "Fitted: at the threshold that is best on the other folds.",
    "equal_error_rate": "TAR: the share accepted of the pairs of one person. FAR: of those of two.",
}


def verification_tables(scored: Scored) -> list[Table]:
    """They are empty unless the pairs are a list's."""
    rows = pl.concat([scored["metrics"], scored["baseline"]]).filter(setup=ALL)
    rows = rows if BY_FOLDS[0] in rows["metric"] else rows.clear()
    groups = scored["groups"].filter(setup=ALL) if rows.height else scored["groups"].clear()
    groups = groups.with_columns(model=pl.format("{}, {}", "model", "group"))
    layouts = [
        ("folds", "Accuracy as the benchmark reports it (%)", rows, BY_FOLDS + FAILURES),
        ("thresholds", "Verification at fixed thresholds (%)", rows, AT_THRESHOLDS),
        (
            "folds_by_group",
            "The benchmark's measures by group (%)",
            groups,
            BY_FOLDS + AT_THRESHOLDS,
        ),
    ]
    return [_table(*each, scored.on(ALL)) for each in layouts]


def _table(name: str, title: str, metrics: pl.DataFrame, shown: list[str], pairs: str) -> Table:
    found = metrics.rows_by_key(["model", "metric"], named=True, unique=True)
    own = metrics.filter(pl.col("metric").is_in(shown))
    lines: list[list[Cell]] = [
        [model, *(_cell(found.get((model, m)), found.get((model, f"{m}_se"))) for m in shown)]
        for model in own["model"].unique(maintain_order=True)
    ]
    notes = [NOTES[metric] for metric in shown if metric in NOTES]
    return Table(name, title, pairs, ["Model", *(METRICS[m].label for m in shown)], lines, notes)


def _cell(row: Row | None, error: Row | None) -> Number:
    if not row:
        return Number()
    value = rounded(row["value"], 2, 100)
    if not error or error["value"] is None:
        return marked(Number(value), row)
    margin = rounded(error["value"], 2, 100)
    return marked(Number(value, aside=f"± {margin}", numbers={"SE": margin}), row)
