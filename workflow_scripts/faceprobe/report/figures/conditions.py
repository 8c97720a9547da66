"""The conditions as figures: a curve for each sweep, and a row for each other condition."""

from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from faceprobe.report.figures.drawing import COLOURS, GUIDE, MARKERS, WIDTH, spans, with_legend
from faceprobe.report.tables.conditions import headline

LABELS = {"auc": "AUC", "accuracy": "Accuracy"}
IN_A_SWEEP = pl.col("condition").str.contains(":")


def changes(conditions: pl.DataFrame) -> Figure | None:
    rows = headline(conditions).filter(~IN_A_SWEEP).drop_nulls("difference")
    if not (names := rows["condition"].unique(maintain_order=True).to_list()):
        return None
    styles, marks = _styles(conditions), {}
    figure = Figure((WIDTH, 0.8 + len(names) * (0.12 + 0.07 * len(styles))))
    rows = rows.with_columns(value="difference", ci_low="difference_low", ci_high="difference_high")
    for panel, (metric, label) in zip(
        figure.subplots(1, 2, sharey=True), LABELS.items(), strict=True
    ):
        for place, (model, style) in enumerate(styles.items()):
            if (own := rows.filter(model=model, metric=metric)).height:
                value, *ends = spans(own)
                down = np.array([names.index(name) for name in own["condition"]])
                down = down + 0.7 * ((place + 0.5) / len(styles) - 0.5)
                marks[model] = panel.errorbar(value, down, xerr=ends, ls="", **style)
        panel.axvline(0, **GUIDE)
        panel.set(xlabel=f"{label}: change from plain", ylim=(len(names) - 0.5, -0.5))
        panel.set_yticks(range(len(names)), names)
    return with_legend(figure, marks)


def sweeps(conditions: pl.DataFrame) -> Figure | None:
    parts = pl.col("condition").str.splitn(":", 2).struct.rename_fields(["sweep", "level"])
    rows = headline(conditions).filter(IN_A_SWEEP).with_columns(parts.struct.unnest())
    if not (by_sweep := rows.drop_nulls("difference").partition_by("sweep", as_dict=True)):
        return None
    figure, styles, marks = Figure((WIDTH, 1.8 * len(by_sweep))), _styles(conditions), {}
    grid = figure.subplots(len(by_sweep), 2, squeeze=False)
    for panels, ((name,), sweep) in zip(grid, by_sweep.items(), strict=True):
        levels = ["plain", *sweep["level"].unique(maintain_order=True)]
        for panel, (metric, label) in zip(panels, LABELS.items(), strict=True):
            for place, (model, style) in enumerate(styles.items()):
                if (own := sweep.filter(model=model, metric=metric)).height:
                    plain = own["value"][0] - own["difference"][0]
                    value, *ends = np.hstack([[[plain], [0], [0]], spans(own)])
                    across = np.array([0, *map(levels.index, own["level"])])
                    across = across + 0.2 * ((place + 0.5) / len(styles) - 0.5)
                    marks[model] = panel.errorbar(across, value, yerr=ends, **style)
            panel.axhline(0.5, **GUIDE)
            panel.set(xlabel=name, ylabel=label)
            panel.set_xticks(range(len(levels)), levels)
    return with_legend(figure, marks)


def _styles(conditions: pl.DataFrame) -> dict[str, dict[str, Any]]:
    models = conditions["model"].unique(maintain_order=True)
    return {
        model: {"color": colour, "marker": marker, "ms": 3, "lw": 0.9}
        for model, colour, marker in zip(models, cycle(COLOURS), cycle(MARKERS))
    }
