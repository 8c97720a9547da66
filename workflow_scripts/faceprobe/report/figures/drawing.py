"""What the figures share: a paper's text width, and Okabe and Ito's colour-blind-safe colours."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from faceprobe.embedding.vectors import Floats

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
BLUE, RED = COLOURS[:2]
MARKERS = "osD^vP<X"
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.7, "zorder": 0}
WIDTH = 6.5  # inches
ACROSS = 5  # panels
STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "figure.constrained_layout.use": True,
    "font.size": 8,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A model's name may hold dollar signs.
}


def spans(rows: pl.DataFrame, scale: int = 1) -> Floats:
    """Values, with their distances to each end of the interval."""
    value, low, high = scale * rows["value", "ci_low", "ci_high"].to_numpy().T
    return np.array([value, np.abs(value - low), np.abs(high - value)])


def with_legend(figure: Figure, marks: dict[str, Any]) -> Figure | None:
    if not marks:
        return None
    columns = -(-len(marks) // 17)
    figure.set_figwidth(max(figure.get_figwidth(), 3.4 + 1.8 * columns))
    figure.legend(marks.values(), marks.keys(), loc="outside right center", ncols=columns)
    return figure


def panels(titles: Sequence[str], height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """In even lines of this many inches each."""
    lines = -(-len(titles) // ACROSS)
    figure = Figure((WIDTH, 0.3 + lines * height))
    made = figure.subplots(lines, -(-len(titles) // lines), squeeze=False, **shared).ravel()
    for panel, title in zip(made, titles, strict=False):
        panel.set_title(textwrap.fill(title, 22 if len(titles) > 3 else 40), fontsize=8)
    for spare in made[len(titles) :]:
        spare.remove()
    return figure, list(made[: len(titles)])


def dots(
    parts: Mapping[str, pl.DataFrame], guide: float | None, scale: int = 1, **limits: Any
) -> Figure | None:
    """A panel for each part, and in it a line for each `model`, so that none hides another."""
    parts = {title: rows.drop_nulls("value") for title, rows in parts.items()}
    if not (parts := {title: rows for title, rows in parts.items() if rows.height}):
        return None
    models = list(dict.fromkeys(model for rows in parts.values() for model in rows["model"]))
    figure, made = panels(list(parts), 0.6 + 0.2 * len(models), sharey=True)
    for panel, rows in zip(made, parts.values(), strict=True):
        value, *ends = spans(rows, scale)
        down = [models.index(model) for model in rows["model"]]
        panel.errorbar(value, down, xerr=ends, fmt="o", ms=4, lw=1, color=BLUE)
        if guide is not None:
            panel.axvline(guide, **GUIDE)
        panel.set(ylim=(len(models) - 0.5, -0.5), **limits)
    made[0].set_yticks(range(len(models)), models)
    return figure
