"""The figures that give each model a line, with a value and its interval."""

import polars as pl
from matplotlib.figure import Figure

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.report.figures.drawing import dots
from faceprobe.report.tables.cells import main_setups
from faceprobe.report.tables.conditions import headline
from faceprobe.report.tables.transplants import MEASURES
from faceprobe.tables.schemas import ALL

PERCENT = {"xlim": (-8, 108), "xticks": [0, 50, 100]}
MOST_GROUPS = 15


def accuracy(metrics: pl.DataFrame) -> Figure | None:
    rows = metrics.filter(metric="accuracy")
    parts = {setup: rows.filter(setup=setup) for setup in [*main_setups(rows["setup"]), ALL]}
    return dots(parts, 50, 100, **PERCENT)


def bias(metrics: pl.DataFrame) -> Figure | None:
    titles = {"d_prime": "Sensitivity d′", "criterion": "← same     Criterion c     different →"}
    return dots({title: headline(metrics).filter(metric=m) for m, title in titles.items()}, 0)


def controls(metrics: pl.DataFrame) -> Figure | None:
    shown = [each for each in METRICS.values() if each.table == "controls"]
    parts = {each.label: metrics.filter(setup=ALL, metric=each.name) for each in shown}
    return dots(parts, 100, 100, **PERCENT)


def transplants(rows: pl.DataFrame) -> Figure | None:
    """Without the embedder, which has a seam, and whose shift is on another scale."""
    embedders = rows.filter(measure="seam")["model"].implode()
    rows = rows.filter(~pl.col("model").is_in(embedders), part="all")
    return dots({title: rows.filter(measure=name) for name, title in MEASURES.items()}, 0)


def groups(rows: pl.DataFrame) -> Figure | None:
    parts = rows.filter(setup=ALL, metric="accuracy").partition_by("column", "group", as_dict=True)
    named = {f"{column} = {group}": each for (column, group), each in parts.items()}
    return dots(named, 50, 100, **PERCENT) if len(named) <= MOST_GROUPS else None
