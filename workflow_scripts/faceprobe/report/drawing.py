"""What the figures share: a paper's text width, and Okabe and Ito's colour-blind-safe colours."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from faceprobe.embedding.vectors import Floats

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
BLUE, RED = COLOURS[:2]
MARKERS, DASHES = "osD^vP<X", ["-", "--", "-.", ":"]
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.7, "zorder": 0}
WIDTH = 6.5  # inches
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
