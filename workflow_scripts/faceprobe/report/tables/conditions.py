"""The conditions as tables, on the pairs that say most."""

from dataclasses import replace
from functools import partial

import polars as pl

from faceprobe.analysis.comparisons.conditions import SHOWN_OF_ATTRIBUTES, SHOWN_OF_VERDICTS
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.config.conditions import ALSO_STITCHED
from faceprobe.report.scored import Pool, Scored
from faceprobe.report.tables.cells import (
    Number,
    Row,
    in_unit,
    marked,
    with_interval,
    without_reason,
)
from faceprobe.report.tables.layout import Column, Layout, count_column

SIGNIFICANT = pl.col("p_holm") < 0.05


def both_layouts(scored: Scored) -> dict[str, str]:
    """Says for each model that was also shown its pairs stitched how it did in either layout."""
    stitched = scored.main("conditions").filter(condition=ALSO_STITCHED)
    plain = scored.main("metrics")
    return {
        model: f"On {scored.which(Pool.MAIN)}, shown as two images: "
        f"{_in_words(plain.filter(model=model))}. Stitched into one: {_in_words(rows)}. "
        "These intervals are 95%."
        for (model,), rows in stitched.partition_by("model", as_dict=True).items()
    }


def _in_words(rows: pl.DataFrame) -> str:
    found = rows.rows_by_key("metric", named=True, unique=True)
    shown = (METRICS[name] for name in SHOWN_OF_VERDICTS if name in found)
    cells = ((m.heading, with_interval(without_reason(found[m.name]), m.percent)) for m in shown)
    return ", ".join(f"{heading} {cell}" for heading, cell in cells)


def _results(metrics: list[str], scored: Scored) -> pl.DataFrame:
    """Returns the conditions in their own order, each with all of its models."""
    rows = scored.main("conditions").filter(pl.col("metric").is_in(metrics))
    rows = rows.with_columns(is_starred=SIGNIFICANT, pairs=pl.max("n").over("model", "condition"))
    return rows.sort(
        pl.col("condition").cast(pl.Enum(list(scored.conditions))), maintain_order=True
    )


def _columns(metrics: list[str], scored: Scored) -> list[Column]:
    """The count of pairs is shown only where it is not that of the caption."""
    columns = []
    if (_results(metrics, scored)["pairs"] != scored.pairs_of(Pool.MAIN).height).any():
        columns.append(count_column("Pairs", "pairs"))
    for metric in map(METRICS.__getitem__, metrics):
        where = {"metric": metric.name}
        columns.append(Column(metric.heading, where, partial(_value, metric)))
        columns.append(Column(f"Change in {metric.in_text}", where, partial(_change, metric)))
    return columns


def _value(metric: Metric, row: Row) -> Number:
    return marked(Number(in_unit(row["value"], metric.percent)), row)


def _change(metric: Metric, row: Row) -> Number:
    ends = {"ci_low": row["difference_low"], "ci_high": row["difference_high"]}
    change = with_interval({"value": row["difference"]} | ends, metric.percent)
    return replace(change, mark="*" if row["is_starred"] else "")


def _notes(metrics: list[str], scored: Scored) -> list[str]:
    names = _results(metrics, scored)["condition"].unique(maintain_order=True)
    return [
        *scored.described_conditions(names),
        "A change is from the plain answers on the same pairs, with its 95% interval.",
        "* The change is significant at 5%, after Holm's correction for the table's many tests.",
    ]


TABLES = [
    Layout(
        name,
        title,
        Pool.MAIN,
        partial(_results, metrics),
        partial(_columns, metrics),
        partial(_notes, metrics),
        labels={"Condition": "condition", "Model": "model"},
        section="conditions",
        is_printed=True,
    )
    for name, title, metrics in (
        ("conditions", "Verdicts under each condition", SHOWN_OF_VERDICTS),
        ("condition_attributes", "Attributes under each condition", SHOWN_OF_ATTRIBUTES),
    )
]
