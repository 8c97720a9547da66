"""The record that declares a table, and the one function that fills it from a study's results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias, TypeVar

import polars as pl

from faceprobe.analysis.metrics.metric import Metric
from faceprobe.report.scored import PairScope, Scored
from faceprobe.report.tables.cells import (
    INTERVALS,
    Cell,
    Key,
    Number,
    Row,
    Table,
    count,
    marked,
    p_value,
    with_interval,
)

Value = TypeVar("Value")
FixedOrComputed: TypeAlias = Sequence[Value] | Callable[[Scored], Sequence[Value]]


@dataclass(frozen=True)
class ColumnSpec:
    heading: str
    where: Mapping[str, object] = field(
        default_factory=dict
    )  # The values that its result must have.
    cell: Callable[[Row], Cell] = with_interval
    link: Key | None = None  # The explorer's filters for the pairs behind its numbers.


@dataclass(frozen=True)
class TableSpec:
    """A table has a row for each value of its `labels` in its `results`.

    A cell shows the first of those results that fits its column. A row or a column that no result
    fits is left out.
    """

    name: str
    title: str
    pairs: PairScope
    results: Callable[[Scored], pl.DataFrame]
    columns: FixedOrComputed[ColumnSpec]
    notes: FixedOrComputed[str] = (INTERVALS,)
    # By heading, the columns of the results that name a row.
    labels: Mapping[str, str] = field(default_factory=lambda: {"Model": "model"})
    file: str | None = "{name}_{pairs}"  # With None, only the page has the table.
    section: str | None = None  # Its place in page/templates/sections.yaml, if the page has it.
    is_folded: bool = False
    is_printed: bool = False  # Whether a study ends with it in the terminal.
    number: int | None = None  # Its number in the paper.
    about_pairs: Callable[[Scored], str] | None = None  # For pairs that need a longer sentence.
    row_link: Callable[[Row], Key | None] | None = None  # A row's part of a column's `link`.


def tabulated(spec: TableSpec, scored: Scored) -> Table:
    """Fills the table that `spec` declares with a study's results."""
    results = spec.results(scored)
    columns = [
        column
        for column in _for_study(spec.columns, scored)
        if results.filter(True, **column.where).height
    ]
    rows: list[list[Cell]] = []
    links = []
    for labels, part in results.partition_by(*spec.labels.values(), as_dict=True).items():
        candidates = part.to_dicts()
        matches = [_first_that_fits(candidates, column) for column in columns]
        if not any(matches):
            continue
        cells = [
            column.cell(match) if match else Number()
            for column, match in zip(columns, matches, strict=True)
        ]
        rows.append([*map(str, labels), *cells])
        links.append(spec.row_link(candidates[0]) if spec.row_link else None)
    return Table(
        name=spec.name,
        title=spec.title,
        pairs=spec.about_pairs(scored) if spec.about_pairs else scored.pairs_sentence(spec.pairs),
        header=[*spec.labels, *(column.heading for column in columns)],
        rows=rows,
        notes=list(_for_study(spec.notes, scored)) if rows else [],
        row_keys=links,
        column_keys=[column.link for column in columns],
        labels=len(spec.labels),
        number=spec.number,
        file=spec.file
        and spec.file.format(name=spec.name, pairs=scored.pairs_file_word(spec.pairs)),
    )


def _for_study(values: FixedOrComputed[Value], scored: Scored) -> Sequence[Value]:
    """Returns a fixed list as it is, or computes it for this study."""
    return values(scored) if callable(values) else values


def _first_that_fits(results: Sequence[Row], column: ColumnSpec) -> Row | None:
    return next((row for row in results if column.where.items() <= row.items()), None)


def metric_column(metric: Metric, setup: str | None = None) -> ColumnSpec:
    """Returns a metric's column. With a `setup` it shows that setup, and links to its pairs."""
    where = {"metric": metric.name} | ({"setup": setup} if setup else {})
    return ColumnSpec(
        metric.heading, where, partial(_metric_cell, metric), where if setup else None
    )


def _metric_cell(metric: Metric, row: Row) -> Number:
    if metric.unit == "p":
        return marked(p_value(row["value"]), row)
    return with_interval(row, metric.percent)


def count_column(heading: str, name: str = "n", **where: object) -> ColumnSpec:
    """Returns a column that shows the count `name` of the first result that fits `where`."""
    return ColumnSpec(heading, where, lambda row: count(row[name]))


def to_the_model(row: Row) -> Key:
    """Returns the explorer's filter for the model of a row."""
    return {"model": row["model"]}
