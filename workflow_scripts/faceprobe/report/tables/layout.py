"""The record that declares a table, and the one function that fills it from a study's results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias, TypeVar

import polars as pl

from faceprobe.analysis.metrics.metric import Metric
from faceprobe.report.scored import Pool, Scored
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
class Column:
    heading: str
    where: Mapping[str, object] = field(default_factory=dict)  # What its row of results has.
    cell: Callable[[Row], Cell] = with_interval
    link: Key | None = None  # The explorer's filters for the pairs behind its numbers.


@dataclass(frozen=True)
class Layout:
    """A table has a row for each value of its `labels` in its `results`.

    A cell shows the first of those results that fits its column. A row or a column that no result
    fits is left out.
    """

    name: str
    title: str
    pairs: Pool
    results: Callable[[Scored], pl.DataFrame]
    columns: FixedOrComputed[Column]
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


def tabulated(layout: Layout, scored: Scored) -> Table:
    results = layout.results(scored)
    columns = [
        column
        for column in _for_study(layout.columns, scored)
        if results.filter(True, **column.where).height
    ]
    rows: list[list[Cell]] = []
    links = []
    for labels, part in results.partition_by(*layout.labels.values(), as_dict=True).items():
        own = part.to_dicts()
        found = [_first_that_fits(own, column) for column in columns]
        if any(found):
            cells = (
                c.cell(row) if row else Number() for c, row in zip(columns, found, strict=True)
            )
            rows.append([*map(str, labels), *cells])
            links.append(layout.row_link(own[0]) if layout.row_link else None)
    return Table(
        name=layout.name,
        title=layout.title,
        pairs=layout.about_pairs(scored) if layout.about_pairs else scored.on(layout.pairs),
        header=[*layout.labels, *(column.heading for column in columns)],
        rows=rows,
        notes=list(_for_study(layout.notes, scored)) if rows else [],
        row_keys=links,
        column_keys=[column.link for column in columns],
        labels=len(layout.labels),
        number=layout.number,
        file=layout.file and layout.file.format(name=layout.name, pairs=scored.word(layout.pairs)),
    )


def _for_study(given: FixedOrComputed[Value], scored: Scored) -> Sequence[Value]:
    return given(scored) if callable(given) else given


def _first_that_fits(results: Sequence[Row], column: Column) -> Row | None:
    return next((row for row in results if column.where.items() <= row.items()), None)


def metric_column(metric: Metric, setup: str | None = None) -> Column:
    """With a `setup`, the column takes that one's result and its numbers lead to those pairs."""
    where = {"metric": metric.name} | ({"setup": setup} if setup else {})
    return Column(metric.heading, where, partial(_metric_cell, metric), where if setup else None)


def _metric_cell(metric: Metric, row: Row) -> Number:
    if metric.unit == "p":
        return marked(p_value(row["value"]), row)
    return with_interval(row, metric.percent)


def count_column(heading: str, name: str = "n", **where: object) -> Column:
    return Column(heading, where, lambda row: count(row[name]))


def to_the_model(row: Row) -> Key:
    return {"model": row["model"]}
