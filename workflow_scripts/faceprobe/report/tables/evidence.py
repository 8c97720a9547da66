"""The tables of metrics.csv, with a row for each model. evidence.yaml lays them out."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import yaml

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.custom import custom_metric
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.report.scored import Scored
from faceprobe.report.setups import main_setups
from faceprobe.report.tables.cells import (
    INTERVALS,
    MISSING,
    Cell,
    Number,
    Row,
    Table,
    marked,
    p_value,
    with_interval,
)
from faceprobe.report.tables.paper import by_setup, with_bias_labels, with_incoherent
from faceprobe.tables.schemas import ALL

LAYOUTS: dict[str, dict[str, Any]] = yaml.safe_load(
    Path(__file__).with_name("evidence.yaml").read_bytes()
)


def evidence_tables(scored: Scored) -> list[Table]:
    """All of them. One for which the study has no numbers is empty."""
    if unknown := {metric.table for metric in METRICS.values()} - {None, *LAYOUTS}:
        raise ValueError(f"A metric names the table {unknown.pop()}, which evidence.yaml lacks.")
    tables = {name: _of_metrics(name, each, scored) for name, each in LAYOUTS.items()}
    coherence, bias = tables["coherence_intervals"], tables["bias_intervals"]
    tables[coherence.name] = with_incoherent(coherence, scored["metrics"], scored.scoring)
    tables[bias.name] = with_bias_labels(bias, scored["metrics"], scored)
    return list(tables.values())


class _Column(NamedTuple):
    label: str
    metric: Metric
    setup: str


def _columns(layout: dict[str, Any], own: list[Metric], metrics: pl.DataFrame) -> list[_Column]:
    if layout.get("by_setup"):
        [only] = own
        return [_Column(setup, only, setup) for setup in [*main_setups(metrics["setup"]), ALL]]
    shown = dict.fromkeys([METRICS[name] for name in layout.get("first", [])] + own)
    setup = layout.get("setup", ALL)
    measured = metrics.filter(setup=setup)["metric"]
    return [_Column(each.label, each, setup) for each in shown if each.name in measured]


def _of_metrics(name: str, layout: dict[str, Any], scored: Scored) -> Table:
    metrics = scored["metrics"]
    users = (each for each in metrics["metric"].unique(maintain_order=True) if each not in METRICS)
    own = [each for each in [*METRICS.values(), *map(custom_metric, users)] if each.table == name]
    columns = _columns(layout, own, metrics)
    shown = metrics.filter(pl.col("metric").is_in([column.metric.name for column in columns]))
    found = shown.rows_by_key(
        ["model", "setup", "metric"], named=True, unique=True, include_key=True
    )
    having = metrics.filter(pl.col("metric").is_in([m.name for m in own])) if own else metrics
    models = having["model"].unique(maintain_order=True).to_list()
    grid = [[found.get((model, c.setup, c.metric.name)) for c in columns] for model in models]
    rows: list[list[Cell]] = [
        [model, *map(_cell, cells, (column.metric for column in columns))]
        for model, cells in zip(models, grid, strict=True)
    ]
    about = layout.get("notes", {})
    notes = [
        *filter(None, [layout.get("note"), *(about.get(c.metric.name) for c in columns)]),
        INTERVALS,
    ]
    if any(None in cells for cells in grid):
        notes.append(f"{MISSING} with no other reason: it was not asked.")
    table = Table(
        name,
        layout["title"],
        scored.on(layout.get("setup", ALL)),
        ["Model", *(c.label if layout.get("by_setup") else c.metric.heading for c in columns)],
        rows,
        notes,
        [{"model": model} for model in models],
        [{"setup": c.metric.within or c.setup, "metric": c.metric.name} for c in columns],
        number=layout.get("number"),
    )
    if contrasts := list(dict.fromkeys(filter(None, (c.metric.within for c in columns)))):
        return replace(table, pairs=f"On {', and on '.join(map(scored.which, contrasts))}.")
    return replace(table, pairs=by_setup(scored)) if layout.get("by_setup") else table


def _cell(row: Row | None, metric: Metric) -> Number:
    if row and metric.unit == "p":
        return marked(p_value(row["value"]), row)
    return with_interval(row, metric.percent)
