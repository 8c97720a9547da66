"""The conditions as tables, on the pairs that say most."""

from dataclasses import replace

import polars as pl

from faceprobe.analysis.comparisons.conditions import SHOWN_OF_ATTRIBUTES, SHOWN_OF_VERDICTS
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.config.conditions import ALSO_STITCHED
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import (
    Cell,
    Number,
    Row,
    Table,
    count,
    in_unit,
    marked,
    with_interval,
    without_reason,
)

SIGNIFICANT = pl.col("p_holm") < 0.05


def condition_tables(scored: Scored) -> list[Table]:
    return [
        _table("conditions", "Verdicts", SHOWN_OF_VERDICTS, scored),
        _table("condition_attributes", "Attributes", SHOWN_OF_ATTRIBUTES, scored),
    ]


def both_layouts(scored: Scored) -> dict[str, str]:
    """For each model that was also shown its pairs stitched, how it did in either layout."""
    stitched, plain = (
        scored.main("conditions").filter(condition=ALSO_STITCHED),
        scored.main("metrics"),
    )
    return {
        model: f"On {scored.which(scored.main_setup)}, shown as two images: "
        f"{_in_words(plain.filter(model=model))}. Stitched into one: {_in_words(rows)}. "
        "These intervals are 95%."
        for (model,), rows in stitched.partition_by("model", as_dict=True).items()
    }


def _in_words(rows: pl.DataFrame) -> str:
    found = rows.rows_by_key("metric", named=True, unique=True)
    shown = (METRICS[name] for name in SHOWN_OF_VERDICTS if name in found)
    cells = ((m.heading, with_interval(without_reason(found[m.name]), m.percent)) for m in shown)
    return ", ".join(f"{heading} {cell}" for heading, cell in cells)


def _table(name: str, subject: str, shown: list[str], scored: Scored) -> Table:
    rows = scored.main("conditions").filter(pl.col("metric").is_in(shown))
    rows, metrics = rows.with_columns(starred=SIGNIFICANT), [METRICS[each] for each in shown]
    lines: list[list[Cell]] = []
    for (model, condition), part in rows.partition_by("model", "condition", as_dict=True).items():
        found = part.rows_by_key("metric", named=True, unique=True)
        cells = (cell for each in metrics for cell in _cells(found.get(each.name), each))
        lines.append([model, scored.conditions[condition], count(max(part["n"])), *cells])
    header = [label for each in metrics for label in (each.heading, f"Change in {each.in_text}")]
    notes = [
        "A change is from the plain answers on the same pairs, with its 95% interval.",
        "* The change is significant at 5%, after Holm's correction for multiple tests.",
    ]
    title, header = f"{subject} under each condition", ["Model", "Condition", "Pairs", *header]
    return Table(name, title, scored.on(scored.main_setup), header, lines, notes, labels=2)


def _cells(row: Row | None, metric: Metric) -> list[Number]:
    if not row:
        return [Number()] * 2
    value = marked(Number(in_unit(row["value"], metric.percent)), row)
    ends = {"ci_low": row["difference_low"], "ci_high": row["difference_high"]}
    change = with_interval({"value": row["difference"]} | ends, metric.percent)
    return [value, replace(change, mark="*" if row["starred"] else "")]
