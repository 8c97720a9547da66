"""The conditions as figures: a curve for each sweep, and a row for each other condition."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.report.figures.style import (
    GUIDE,
    WHOLE_LINE,
    WIDTH,
    name_lines,
    spans,
    styles,
    text_height,
    with_legend,
    wrapped,
)
from faceprobe.report.scored import Scored

IN_A_SWEEP = pl.col("condition").str.contains(":")


def changes(scored: Scored) -> Figure | None:
    """Draws each model's change under each condition that is not part of a sweep.

    There is no figure for a single condition, which its table shows as well.
    """
    rows = scored.main_rows("conditions").filter(~IN_A_SWEEP).drop_nulls("difference")
    names = rows["condition"].unique(maintain_order=True).to_list()
    if len(names) < 2:
        return None
    metric = METRICS[_measure(rows)]
    marks = {}
    rows = rows.filter(metric=metric.name).with_columns(
        value="difference", ci_low="difference_low", ci_high="difference_high"
    )
    by_model = styles([*scored.models, *rows["model"]])
    height = max(0.06 + text_height(names), 0.1 + 0.07 * len(by_model))
    figure = Figure((WIDTH, 0.5 + len(names) * height))
    panel = figure.subplots()
    for place, (model, style) in enumerate(by_model.items()):
        if (model_rows := rows.filter(model=model)).height:
            value, *ends = spans(model_rows, 100 if metric.percent else 1)
            down = np.array([names.index(name) for name in model_rows["condition"]])
            down = down + 0.7 * ((place + 0.5) / len(by_model) - 0.5)
            marks[model] = panel.errorbar(value, down, xerr=ends, ls="", **style)
    panel.axvline(0, **GUIDE)
    unit = " (points)" if metric.percent else ""
    panel.set(xlabel=f"Change in {metric.in_text}{unit}")
    panel.locator_params(axis="x", nbins=4)
    name_lines(panel, names)
    return with_legend(figure, marks)


def sweeps(scored: Scored) -> Figure | None:
    """Draws a panel for each sweep, with each model's curve from plain images over the levels."""
    parts = pl.col("condition").str.splitn(":", 2).struct.rename_fields(["sweep", "level"])
    rows = scored.main_rows("conditions").filter(IN_A_SWEEP).with_columns(parts.struct.unnest())
    rows = rows.drop_nulls("difference")
    if rows.is_empty():
        return None
    metric = METRICS[_measure(rows)]
    marks = {}
    scale = 100 if metric.percent else 1
    by_sweep = rows.filter(metric=metric.name).partition_by("sweep", as_dict=True)
    by_model = styles([*scored.models, *rows["model"]])
    figure = Figure((WIDTH, 1.7 * len(by_sweep)))
    panels = figure.subplots(len(by_sweep), squeeze=False)[:, 0]
    for panel, ((name,), sweep) in zip(panels, by_sweep.items(), strict=True):
        levels = ["plain", *sweep["level"].unique(maintain_order=True)]
        for place, (model, style) in enumerate(by_model.items()):
            if (model_rows := sweep.filter(model=model)).height:
                plain = scale * (model_rows["value"][0] - model_rows["difference"][0])
                value, *ends = np.hstack([[[plain], [0], [0]], spans(model_rows, scale)])
                across = np.array([0, *map(levels.index, model_rows["level"])])
                across = across + 0.2 * ((place + 0.5) / len(by_model) - 0.5)
                marks[model] = panel.errorbar(across, value, yerr=ends, **style)
        panel.axhline(0.5 * scale, **GUIDE)
        panel.set(xlabel=wrapped(f'Level of "{name}"', WHOLE_LINE), ylabel=metric.heading)
        panel.set_xticks(range(len(levels)), levels, rotation=90 if len(levels) > 8 else 0)
    return with_legend(figure, marks)


def _measure(rows: pl.DataFrame) -> str:
    """Returns the AUC, which no bias enters, unless a model lacks the odds under a condition."""
    key = ["model", "condition"]
    return "auc" if rows.filter(metric="auc").n_unique(key) == rows.n_unique(key) else "accuracy"
