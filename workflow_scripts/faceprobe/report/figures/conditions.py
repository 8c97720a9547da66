"""The conditions as figures: a curve for each sweep, and a row for each other condition."""

from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.report.figures.drawing import (
    COLOURS,
    GUIDE,
    MARKERS,
    WIDTH,
    name_lines,
    row_height,
    spans,
    text_height,
    with_legend,
    wrapped,
)
from faceprobe.report.scored import Scored
from faceprobe.report.text.phrases import of_a_condition

SCALES = {"auc": 1, "accuracy": 100}
IN_A_SWEEP = pl.col("condition").str.contains(":")
UNDER_A_PANEL = 40  # characters to a line


def changes(scored: Scored) -> Figure | None:
    rows = scored.main("conditions").filter(~IN_A_SWEEP).drop_nulls("difference")
    if not (names := rows["condition"].unique(maintain_order=True).to_list()):
        return None
    styles, marks, words = _styles(scored["conditions"]), {}, [scored.conditions[n] for n in names]
    height = max(row_height(words), 0.12 + 0.07 * len(styles))
    figure = Figure((WIDTH, 0.7 + len(names) * height))
    rows = rows.with_columns(value="difference", ci_low="difference_low", ci_high="difference_high")
    for panel, metric in zip(figure.subplots(1, 2, sharey=True), SCALES, strict=True):
        for place, (model, style) in enumerate(styles.items()):
            if (own := rows.filter(model=model, metric=metric)).height:
                value, *ends = spans(own, SCALES[metric])
                down = np.array([names.index(name) for name in own["condition"]])
                down = down + 0.7 * ((place + 0.5) / len(styles) - 0.5)
                marks[model] = panel.errorbar(value, down, xerr=ends, ls="", **style)
        panel.axvline(0, **GUIDE)
        label = f"Change in {METRICS[metric].in_text}" + " (points)" * METRICS[metric].percent
        panel.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
        name_lines(panel, words)
    return with_legend(figure, marks)


def sweeps(scored: Scored) -> Figure | None:
    parts = pl.col("condition").str.splitn(":", 2).struct.rename_fields(["sweep", "level"])
    rows = scored.main("conditions").filter(IN_A_SWEEP).with_columns(parts.struct.unnest())
    if not (by_sweep := rows.drop_nulls("difference").partition_by("sweep", as_dict=True)):
        return None
    words = [f"With {of_a_condition(n, scored.config.get('conditions', {}))}" for (n,) in by_sweep]
    figure = Figure((WIDTH, (1.6 + text_height(words, UNDER_A_PANEL)) * len(by_sweep)))
    styles, marks = _styles(scored["conditions"]), {}
    grid = figure.subplots(len(by_sweep), 2, squeeze=False)
    for panels, label, sweep in zip(grid, words, by_sweep.values(), strict=True):
        levels = ["plain", *sweep["level"].unique(maintain_order=True)]
        for panel, (metric, scale) in zip(panels, SCALES.items(), strict=True):
            for place, (model, style) in enumerate(styles.items()):
                if (own := sweep.filter(model=model, metric=metric)).height:
                    plain = scale * (own["value"][0] - own["difference"][0])
                    value, *ends = np.hstack([[[plain], [0], [0]], spans(own, scale)])
                    across = np.array([0, *map(levels.index, own["level"])])
                    across = across + 0.2 * ((place + 0.5) / len(styles) - 0.5)
                    marks[model] = panel.errorbar(across, value, yerr=ends, **style)
            panel.axhline(0.5 * scale, **GUIDE)
            panel.set(xlabel=wrapped(label, UNDER_A_PANEL), ylabel=METRICS[metric].heading)
            panel.set_xticks(range(len(levels)), levels)
    return with_legend(figure, marks)


def _styles(conditions: pl.DataFrame) -> dict[str, dict[str, Any]]:
    models = conditions["model"].unique(maintain_order=True)
    return {
        model: {"color": colour, "marker": marker, "ms": 3, "lw": 0.9}
        for model, colour, marker in zip(models, cycle(COLOURS), cycle(MARKERS))
    }
