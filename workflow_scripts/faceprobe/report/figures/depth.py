"""How well identity can be read, from the pixels through a model to its verdict."""

from itertools import cycle

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from faceprobe.analysis.reasons import Reason, has_reason
from faceprobe.config.conditions import FACE_ONLY
from faceprobe.report.figures.drawing import COLOURS, GUIDE, MARKERS, WIDTH, spans, with_legend

# Each stage's label, and where it starts and ends. Its layers are spread evenly between.
PLACES = {
    "vision": ("Vision tower", 0.0, 3.0),
    "projector": ("Projector", 3.7, 3.7),
    "language": ("Image's tokens", 4.4, 7.4),
    "answer": ("Answer's position", 7.9, 10.9),
    "verdict": ("Verdict", 11.7, 11.7),
}
PANELS = {FACE_ONLY: ("The face alone", "sees_face"), None: ("Whole images", "sees")}


def depth(inside: pl.DataFrame, scorecard: pl.DataFrame) -> Figure | None:
    parts = inside.drop_nulls("value").partition_by("condition", as_dict=True)
    if not (shown := [name for name in PANELS if (name,) in parts]):
        return None
    models = inside["model"].unique(maintain_order=True).to_list()
    styles = dict(zip(models, zip(cycle(COLOURS), cycle(MARKERS), strict=False), strict=False))
    figure = Figure((WIDTH, 0.3 + 2.1 * len(shown)))
    references = scorecard.filter(has_reason(Reason.REFERENCE)).drop_nulls("value")
    for panel, name in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
        (title, question), rows = PANELS[name], parts[name,]
        for (model,), own in rows.partition_by("model", as_dict=True).items():
            _line(panel, own, model, *styles[model])
        pixels = rows.filter(pl.col("layer").is_null(), stage="pixels")["value"]
        panel.axhline(pixels[0], color="0.3", ls=":", lw=1, label="Pixels")
        for embedder, value in references.filter(question=question)["model", "value"].rows():
            panel.axhline(value, color="0.3", ls="--", lw=1, label=embedder)
        panel.axhline(0.5, **GUIDE)
        lowest = min(0.4, *rows["value"], *rows.filter(stage="verdict")["ci_low"])
        panel.set(title=title, ylabel="AUC", ylim=(lowest - 0.02, 1.02))
        middles = [(start + end) / 2 for _, start, end in PLACES.values()]
        panel.set_xticks(middles, [label for label, *_ in PLACES.values()])
    handles, labels = panel.get_legend_handles_labels()
    return with_legend(figure, dict(zip(labels, handles, strict=True)))


def _line(panel: Axes, rows: pl.DataFrame, model: str, colour: str, marker: str) -> None:
    """The cosine of the images' features, and the trained readout where there is no cosine."""
    across: list[float] = []
    values: list[float] = []
    for stage, (_, start, end) in PLACES.items():
        readout = {"answer": "trained", "verdict": None}.get(stage, "cosine")
        own = rows.filter(pl.col("readout").eq_missing(readout), stage=stage)
        if stage == "answer":  # It starts again at the first layer, so the line breaks.
            across, values = [*across, np.nan], [*values, np.nan]
        across += np.linspace(start, end, own.height).tolist()
        values += own["value"].to_list()
    panel.plot(across, values, color=colour, lw=1.2, marker=marker, markevery=[-1], label=model)
    value, *ends = spans(verdict := rows.filter(stage="verdict"))
    panel.errorbar([PLACES["verdict"][1]] * verdict.height, value, ends, fmt="none", color=colour)
