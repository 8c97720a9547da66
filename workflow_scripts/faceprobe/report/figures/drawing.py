"""What the figures share: a paper's text width, and Okabe and Ito's colour-blind-safe colours."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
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
LINE, CHARACTERS_AN_INCH = 0.14, 12.5  # Of text at 8 points, with room to spare.
NAME = 24  # The characters to a line of a name.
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


def wrapped(text: str, characters: int = NAME) -> str:
    return textwrap.fill(text, characters)


def text_height(texts: Iterable[str], characters: int = NAME) -> float:
    """In inches, of the tallest of them."""
    return LINE * max(len(textwrap.wrap(text, characters)) for text in texts)


def row_height(names: Iterable[str]) -> float:
    return 0.06 + text_height(names)


def name_lines(panel: Axes, names: Sequence[str], shift: float = 0) -> None:
    panel.set_yticks(np.arange(len(names)) + shift, list(map(wrapped, names)))


def with_legend(figure: Figure, marks: Mapping[str, Any]) -> Figure | None:
    """Above the panels, in room of its own."""
    if not marks:
        return None
    room = math.ceil(len(marks) / 3) * row_height(marks)
    figure.set_figheight(figure.get_figheight() + room)
    figure.legend(marks.values(), map(wrapped, marks), loc="outside upper center", ncols=3)
    return figure


def panels(
    titles: Sequence[str], height: float, margin: float = 0.5, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """In even lines of this many inches each, beside their titles and a `margin` on the left."""
    lines = math.ceil(len(titles) / ACROSS)
    across = math.ceil(len(titles) / lines)
    characters = int(CHARACTERS_AN_INCH * min((WIDTH - margin) / across, 2.2))
    figure = Figure((WIDTH, 0.3 + lines * (height + text_height(titles, characters))))
    made = figure.subplots(lines, across, squeeze=False, **shared).ravel()
    for panel, title in zip(made, titles, strict=False):
        panel.set_title(wrapped(title, characters), fontsize=8)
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
    height = 0.45 + row_height(models) * len(models)
    margin = min(NAME, max(map(len, models))) / CHARACTERS_AN_INCH
    figure, made = panels(list(parts), height, margin, sharey=True)
    for panel, rows in zip(made, parts.values(), strict=True):
        value, *ends = spans(rows, scale)
        down = [models.index(model) for model in rows["model"]]
        panel.errorbar(value, down, xerr=ends, fmt="o", ms=4, lw=1, color=BLUE)
        if guide is not None:
            panel.axvline(guide, **GUIDE)
        panel.set(ylim=(len(models) - 0.5, -0.5), **limits)
    name_lines(made[0], models)
    return figure
