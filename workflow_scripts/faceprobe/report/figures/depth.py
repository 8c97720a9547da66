"""How well identity can be read, from the pixels through a model to its verdict."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from faceprobe.analysis.reasons import Reason, has_reason
from faceprobe.config.conditions import FACE_ONLY
from faceprobe.report.figures.drawing import GUIDE, WIDTH, Style, spans, styles, with_legend
from faceprobe.report.scored import Scored

# Each stage's label, and where it starts and ends. Its layers are spread evenly between.
PLACES = {
    "vision": ("Vision\ntower", 0.0, 2.6),
    "projector": ("Pro-\njector", 3.5, 3.5),
    "language": ("Image's\ntokens", 4.4, 7.0),
    "answer": ("Answer's\nposition", 7.5, 10.1),
    "verdict": ("Verdict", 11.6, 11.6),
}
PANELS = {FACE_ONLY: ("The face alone", "sees_face"), None: ("Whole images", "sees")}


def depth(scored: Scored) -> Figure | None:
    inside, scorecard = scored["inside"], scored["scorecard"]
    parts = inside.drop_nulls("value").partition_by("condition", as_dict=True)
    if not (shown := [name for name in PANELS if (name,) in parts]):
        return None
    by_model = styles(scored.models)
    figure = Figure((WIDTH, 0.7 + 1.6 * len(shown)))
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    references = scorecard.filter(has_reason(Reason.REFERENCE)).drop_nulls("value")
    for panel, name in zip(panels, shown, strict=True):
        (title, question), rows = PANELS[name], parts[name,]
        for (model,), own in rows.partition_by("model", as_dict=True).items():
            _line(panel, own, model, by_model[model])
        pixels = rows.filter(pl.col("layer").is_null(), stage="pixels")["value"]
        panel.axhline(pixels[0], color="0.3", ls=":", lw=1, label="Pixels")
        for embedder, value in references.filter(question=question)["model", "value"].rows():
            panel.axhline(value, color="0.3", ls="--", lw=1, label=embedder)
        panel.axhline(0.5, **GUIDE)
        lowest = min(0.4, *rows["value"], *rows.filter(stage="verdict")["ci_low"])
        panel.set(title=title, ylabel="AUC", ylim=(lowest - 0.02, 1.02))
    middles = [(start + end) / 2 for _, start, end in PLACES.values()]
    panel.set_xticks(middles, [label for label, *_ in PLACES.values()])
    panel.set(xlabel="Stage of the model")
    handles, labels = panel.get_legend_handles_labels()
    return with_legend(figure, dict(zip(labels, handles, strict=True)))


def _line(panel: Axes, rows: pl.DataFrame, model: str, style: Style) -> None:
    """Draws the cosine of the images' features, or else the trained readout."""
    across: list[float] = []
    values: list[float] = []
    for stage, (_, start, end) in PLACES.items():
        readout = {"answer": "trained", "verdict": None}.get(stage, "cosine")
        own = rows.filter(pl.col("readout").eq_missing(readout), stage=stage)
        if stage == "answer":  # It starts again at the first layer, so the line breaks.
            across, values = [*across, np.nan], [*values, np.nan]
        across += np.linspace(start, end, own.height).tolist()
        values += own["value"].to_list()
    panel.plot(across, values, markevery=[-1], label=model, **style)
    value, *ends = spans(verdict := rows.filter(stage="verdict"))
    panel.errorbar(
        [PLACES["verdict"][1]] * verdict.height, value, ends, fmt="none", color=style["color"]
    )
