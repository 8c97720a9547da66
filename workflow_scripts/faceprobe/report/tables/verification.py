"""The measures of the field's benchmarks as tables, for the models and the embedder."""

import polars as pl

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.verification import FARS
from faceprobe.report.scored import PairScope, Scored
from faceprobe.report.tables.cells import Number, Row, marked, rounded
from faceprobe.report.tables.spec import ColumnSpec, TableSpec
from faceprobe.tables.schemas import ALL

BY_FOLDS = ["accuracy_by_folds", "accuracy_by_folds_fitted"]
AT_THRESHOLDS = [*(f"tar_at_far_{far}" for far in FARS), "equal_error_rate"]
FAILURES = ["unanswered_same", "unanswered_different"]
NOTES = {
    "accuracy_by_folds": "By folds: the mean accuracy over the list's folds, ± its standard error.",
    "accuracy_by_folds_fitted": "Fitted: at the threshold that is best on the other folds.",
    "equal_error_rate": "TAR: the share accepted of the pairs of one person. FAR: of those of two.",
}


def is_of_a_benchmark(scored: Scored) -> bool:
    """Tells whether accuracy was measured by folds, as it is for a benchmark's pairs."""
    return any(BY_FOLDS[0] in scored[name]["metric"] for name in ("metrics", "baseline"))


def _cell(row: Row) -> Number:
    """Returns a percentage, with its standard error if it has one."""
    value = rounded(row["value"], 2, 100)
    if row["error"] is None:
        return marked(Number(value), row)
    margin = rounded(row["error"], 2, 100)
    return marked(Number(value, aside=f"± {margin}", numbers={"SE": margin}), row)


def _benchmark_table(
    name: str, title: str, metrics: list[str], by_group: bool = False
) -> TableSpec:
    """Declares a table of these metrics, which has rows only for a benchmark's pairs."""

    def results(scored: Scored) -> pl.DataFrame:
        """Returns each metric with any standard error."""
        if by_group:
            rows = scored["groups"].with_columns(model=pl.format("{}, {}", "model", "group"))
        else:
            rows = pl.concat([scored["metrics"], scored["baseline"]])
        rows = rows.filter(is_of_a_benchmark(scored), setup=ALL)
        errors = rows.filter(pl.col("metric").str.ends_with("_se")).select(
            "model", pl.col("metric").str.strip_suffix("_se"), error="value"
        )
        return rows.join(errors, ["model", "metric"], "left", maintain_order="left")

    return TableSpec(
        name,
        title,
        PairScope.SETUPS,
        results,
        [ColumnSpec(METRICS[metric].label, {"metric": metric}, _cell) for metric in metrics],
        [NOTES[metric] for metric in metrics if metric in NOTES],
        file="{name}",
        section="groups" if by_group else "benchmark",
        is_printed=True,
    )


TABLES = [
    _benchmark_table("folds", "Accuracy as the benchmark reports it (%)", BY_FOLDS + FAILURES),
    _benchmark_table("thresholds", "Verification at fixed thresholds (%)", AT_THRESHOLDS),
    _benchmark_table(
        "folds_by_group",
        "The benchmark's measures by group (%)",
        BY_FOLDS + AT_THRESHOLDS,
        by_group=True,
    ),
]
