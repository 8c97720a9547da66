"""The figures that give each model a line, with a value and its interval."""

import polars as pl
from matplotlib.figure import Figure

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.report.figures.drawing import dots
from faceprobe.report.scored import Scored
from faceprobe.report.setups import main_setups
from faceprobe.report.tables.groups import rates_by_setup
from faceprobe.report.tables.transplants import MEASURES
from faceprobe.report.text.phrases import of_a_group
from faceprobe.tables.schemas import ALL

PERCENT = {"xlim": (-8, 108), "xticks": [0, 50, 100]}
MOST_LINES, MOST_PANELS = 60, 10  # Of the groups' figure.


def accuracy(metrics: pl.DataFrame) -> Figure | None:
    rows = metrics.filter(metric="accuracy")
    parts = {setup: rows.filter(setup=setup) for setup in [*main_setups(rows["setup"]), ALL]}
    return dots(parts, 50, 100, **PERCENT)


def bias(metrics: pl.DataFrame) -> Figure | None:
    titles = {"d_prime": "Sensitivity d′", "criterion": "Criterion c (below 0 is toward same)"}
    return dots({title: metrics.filter(metric=m) for m, title in titles.items()}, 0)


def controls(metrics: pl.DataFrame) -> Figure | None:
    shown = [each for each in METRICS.values() if each.table == "controls"]
    parts = {each.label: metrics.filter(setup=ALL, metric=each.name) for each in shown}
    return dots(parts, 100, 100, **PERCENT)


def transplants(rows: pl.DataFrame) -> Figure | None:
    """Without the embedder, which has a seam, and whose shift is on another scale."""
    embedders = rows.filter(measure="seam")["model"].implode()
    rows = rows.filter(~pl.col("model").is_in(embedders), part="all")
    return dots({title: rows.filter(measure=name) for name, title in MEASURES.items()}, 0)


def groups(scored: Scored) -> Figure | None:
    parts = {}
    for title, rows in rates_by_setup(scored).items():
        keys = rows["model", "column", "group"].rows()
        names = [f"{model}, {of_a_group(column, group)}" for model, column, group in keys]
        parts[title] = rows.with_columns(model=pl.Series(names, dtype=pl.String)).sort(
            "column", "model"
        )
    fits = len(parts) <= MOST_PANELS and all(rows.height <= MOST_LINES for rows in parts.values())
    return dots(parts, None, xlim=(-0.08, 1.08), xticks=[0, 0.5, 1]) if fits else None
