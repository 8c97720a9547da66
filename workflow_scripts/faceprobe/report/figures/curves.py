"""The figures of curves. Each model has a panel, with the others in grey behind it."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.special import expit, ndtri

from faceprobe.analysis.answers.responses import BEYOND_ANY_ODDS
from faceprobe.analysis.comparisons.conditions import SHOWN_OF_VERDICTS
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.statistics.roc import curve
from faceprobe.embedding.vectors import Floats
from faceprobe.report.figures.drawing import (
    ACROSS,
    BLUE,
    COLOURS,
    GUIDE,
    MARKERS,
    panels,
    spans,
    with_legend,
)


def roc(per_pair: pl.DataFrame) -> Figure | None:
    if not (curves := _rates(per_pair)):
        return None
    axes = {"xticks": [0, 0.5, 1], "yticks": [0, 0.5, 1]}
    figure, made = _side_by_side(curves, "False-alarm rate (FA)", "Hit rate (H)", **axes)
    for panel in made:
        panel.plot([0, 1], [0, 1], **GUIDE)
    return figure


def det(per_pair: pl.DataFrame, pairs: pl.DataFrame) -> Figure | None:
    """Both axes are in normal deviates, on which a rate of 0 lies beyond the edge."""
    embedder = pairs.select(
        "same_identity",
        model=pl.col("embedder").fill_null("Embedder"),
        evidence="cosine",
        verdict=pl.lit("unclear"),
    )
    rates = _rates(pl.concat([per_pair.select(embedder.columns), embedder]))
    if not rates:
        return None
    curves = {m: ndtri(each.clip(5e-4, 1 - 5e-4)) * [[1], [-1]] for m, each in rates.items()}
    axes = {"xlim": (-3.4, 2), "ylim": (-3.4, 2)}
    figure, made = _side_by_side(curves, "False accepts (%)", "Misses (%)", **axes)
    ticks = np.array([0.1, 1, 10, 50, 90])
    for panel in made:
        panel.plot([-4, 4], [4, -4], **GUIDE)
        for axis in panel.xaxis, panel.yaxis:
            axis.set_ticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    return figure


def psychometric(per_pair: pl.DataFrame, fits: pl.DataFrame) -> Figure | None:
    judged = per_pair.filter(pl.col("verdict").is_in(["same", "different"])).drop_nulls("cosine")
    tenth = (pl.col("cosine").rank("ordinal") - 1) * 10 // pl.len()
    points, curves = [], {}
    for (model,), rows in judged.partition_by("model", as_dict=True).items():
        shares = rows.group_by(tenth=tenth).agg(
            pl.col("cosine").mean(), pl.col("verdict").eq("same").mean()
        )
        x, y = shares.sort("tenth")["cosine", "verdict"].to_numpy().T
        points.append((x, y))
        across, curves[model] = np.linspace(x.min(), x.max(), 200), np.empty((2, 0))
        fit = dict(fits.filter(model=model).drop_nulls("value")["metric", "value"].rows())
        if len(fit) == 2:
            curves[model] = np.array([across, expit(fit["slope"] * (across - fit["midpoint"]))])
    if not curves:
        return None
    figure, made = _side_by_side(curves, "Cosine similarity", 'Share of "same"', ylim=(-0.05, 1.05))
    for panel, (x, y) in zip(made, points, strict=True):
        panel.plot(x, y, "o", ms=2.5, color=BLUE)
        panel.axhline(0.5, **GUIDE)
    return figure


def calibration(rows: pl.DataFrame) -> Figure | None:
    if not (parts := rows.partition_by("model", as_dict=True)):
        return None
    curves = {
        name: 100 * each["confidence", "value"].to_numpy().T for (name,), each in parts.items()
    }
    axes = {"xlim": (-3, 103), "ylim": (-3, 103)}
    figure, made = _side_by_side(curves, "Stated confidence (%)", "Right (%)", **axes)
    for panel, each in zip(made, parts.values(), strict=True):
        value, *ends = spans(each, 100)
        panel.errorbar(100 * each["confidence"], value, ends, fmt="o", ms=3, lw=0.8, color=BLUE)
        panel.plot([0, 100], [0, 100], **GUIDE)
    return figure


def series(rows: pl.DataFrame) -> Figure | None:
    if rows.is_empty():
        return None
    figure, made = panels([METRICS[name].heading for name in SHOWN_OF_VERDICTS], 1.9)
    marks: dict[str, Any] = {}
    for panel, metric in zip(made, SHOWN_OF_VERDICTS, strict=True):
        lines = rows.filter(metric=metric).partition_by("series", as_dict=True)
        for colour, marker, ((name,), each) in zip(cycle(COLOURS), cycle(MARKERS), lines.items()):
            value, *ends = spans(each, 100 if METRICS[metric].percent else 1)
            style: dict[str, Any] = {"color": colour, "marker": marker, "ms": 3, "lw": 1}
            marks[name] = panel.errorbar(each["step"], value, ends, **style)
        panel.set(xlabel="Training step")
    return with_legend(figure, marks)


def _side_by_side(
    curves: Mapping[str, Floats], across: str, up: str, **axes: Any
) -> tuple[Figure, list[Axes]]:
    figure, made = panels(list(curves), 1.45 if len(curves) > 3 else 2, sharex=True, sharey=True)
    # The panels stay about square. A fixed aspect would push their titles off the figure.
    share = min(1, len(curves) / 2.6)
    figure.set_layout_engine("constrained", rect=((1 - share) / 2, 0, share, 1))
    behind = [each.T for each in curves.values()] if len(curves) <= 2 * ACROSS else []
    for panel, (x, y) in zip(made, curves.values(), strict=True):
        panel.add_collection(LineCollection(behind, colors="0.85", linewidths=0.7, zorder=0))
        panel.plot(x, y, color=BLUE, lw=1.4)
        panel.set(**axes)
    figure.supxlabel(across, fontsize=8)
    made[0].set_ylabel(up)
    return figure, made


def _rates(per_pair: pl.DataFrame) -> dict[str, Floats]:
    """Each model's false-alarm rates and hit rates, if it has odds."""
    extremes = {"same": BEYOND_ANY_ODDS, "different": -BEYOND_ANY_ODDS}
    extreme = pl.col("verdict").replace_strict(extremes, default=None)
    found: dict[str, Floats] = {}
    for (model,), rows in per_pair.partition_by("model", as_dict=True).items():
        known = rows.with_columns(pl.col("evidence").fill_null(extreme)).drop_nulls("evidence")
        if rows["evidence"].count() and known["same_identity"].n_unique() == 2:
            found[model] = curve(known["evidence"].to_numpy(), known["same_identity"].to_numpy())
    return found
