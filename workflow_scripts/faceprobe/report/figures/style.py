"""What the figures share: one column of a paper, and Okabe and Ito's colour-blind-safe colours."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from faceprobe.embedding.vectors import Floats

Style = dict[str, Any]

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
BLUE, RED = COLOURS[:2]
MARKERS = "osD^vP<X"
GUIDE: Style = {"color": "0.6", "linewidth": 0.7, "zorder": 0}
WIDTH = 3.25  # inches
LINE = 0.125  # The inches that a line of text takes.
# The characters to a line across the figure, and to one that takes half of it.
WHOLE_LINE, HALF_LINE = 44, 22
STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 7.5,
    "figure.constrained_layout.use": True,
    "font.size": 7.5,
    "legend.columnspacing": 1,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A model's name may hold dollar signs.
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
}


def spans(rows: pl.DataFrame, scale: int = 1) -> Floats:
    """Returns the values, and their distances to each end of the interval."""
    value, low, high = scale * rows["value", "ci_low", "ci_high"].to_numpy().T
    return np.array([value, np.abs(value - low), np.abs(high - value)])


def styles(models: Iterable[str]) -> dict[str, Style]:
    """Gives each model a colour and a marker, so that they differ in greyscale too."""
    return {
        model: {"color": colour, "marker": marker, "ms": 3.5, "lw": 1}
        for model, colour, marker in zip(dict.fromkeys(models), cycle(COLOURS), cycle(MARKERS))
    }


def wrapped(text: str, characters: int = HALF_LINE) -> str:
    return textwrap.fill(text, characters)


def text_height(texts: Iterable[str], characters: int = HALF_LINE) -> float:
    """Returns the inches that the tallest of these texts takes."""
    return LINE * max(len(textwrap.wrap(text, characters)) for text in texts)


def name_lines(panel: Axes, names: Sequence[str]) -> None:
    """Labels the rows of a panel with these names, from the top down."""
    panel.set_yticks(range(len(names)), list(map(wrapped, names)))
    panel.set_ylim(len(names) - 0.5, -0.5)


def grow(figure: Figure, inches: float) -> None:
    figure.set_figheight(figure.get_figheight() + inches)


def with_legend(figure: Figure, marks: Mapping[str, Any]) -> Figure | None:
    """Adds a legend in room of its own below the panels. With no marks there is no figure."""
    if not marks:
        return None
    columns = 2 if max(map(len, marks)) <= HALF_LINE else 1
    labels = [wrapped(name, WHOLE_LINE - 8) for name in marks]
    lines = sum(label.count("\n") + 1 for label in labels)
    grow(figure, 0.1 + 1.2 * LINE * math.ceil(lines / columns))
    figure.legend(marks.values(), labels, loc="outside lower center", ncols=columns)
    return figure


def add_title(figure: Figure, text: str) -> None:
    grow(figure, text_height([text], WHOLE_LINE + 8))
    figure.suptitle(wrapped(text, WHOLE_LINE + 8), fontsize=7, color="0.3")
