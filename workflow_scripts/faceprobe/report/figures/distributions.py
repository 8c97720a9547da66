"""The figures of how agreement, the questions' AUCs and the cosines are distributed."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from faceprobe.embedding.vectors import Floats
from faceprobe.report.figures.style import (
    BLUE,
    GUIDE,
    RED,
    WHOLE_LINE,
    WIDTH,
    name_lines,
    styles,
    text_height,
    with_legend,
    wrapped,
)
from faceprobe.report.scored import PairScope, Scored, in_paper_order
from faceprobe.report.text.phrases import spaced

BAR = 2  # The width of a bar, in points of agreement.
MOST_DOTS, MOST_QUESTIONS, MOST_PANELS = 5000, 50, 10


def agreement(scored: Scored) -> Figure | None:
    """Draws each model's histogram of agreement, with "same" above and "different" below."""
    judged = scored.per_pair_of(PairScope.SETUPS).drop_nulls("coherent")
    if not (models := judged["model"].unique(maintain_order=True).to_list()):
        return None
    label = "Attribute agreement (%)"
    if len(models) > MOST_PANELS:
        label += f"\nof the first {MOST_PANELS} of {len(models)} models"
        models = models[:MOST_PANELS]
    figure = Figure((WIDTH, 0.7 + (0.55 + text_height(models, WHOLE_LINE)) * len(models)))
    panels = figure.subplots(len(models), sharex=True, squeeze=False)[:, 0]
    for panel, model in zip(panels, models, strict=True):
        rows = judged.filter(model=model)
        _bars(panel, rows.filter(verdict="same"), scored.scoring.tau_same, 1, BLUE)
        _bars(panel, rows.filter(verdict="different"), scored.scoring.tau_different, -1, RED)
        tallest = max(map(abs, panel.get_ylim()))
        panel.axhline(0, color="black", lw=0.5)
        panel.set_title(wrapped(model, WHOLE_LINE), pad=2)
        panel.set(ylabel="Pairs", ylim=(-tallest, tallest))
        panel.yaxis.set_major_locator(MaxNLocator(3, integer=True, symmetric=True))
        panel.yaxis.set_major_formatter(lambda count, _: f"{abs(count):g}")
    panels[-1].set(xlabel=label)
    figure.align_ylabels()
    marks = {
        'Says "same"': Patch(color=BLUE),
        'Says "different"': Patch(color=RED),
        "Incoherent": Patch(facecolor="white", edgecolor="0.3"),
        "Threshold": Line2D([], [], color="black", ls="--", lw=0.7),
    }
    return with_legend(figure, marks)


def _bars(panel: Axes, rows: pl.DataFrame, threshold: float, side: int, colour: str) -> None:
    """Draws the half of a histogram that belongs to one verdict, with incoherent bars hollow.

    The bars start from the threshold, so each lies wholly on one side of it. `side` is 1 where more
    agreement is coherent, and -1 where less is.
    """
    distance = (side * 100 * (pl.col("agreement") - threshold) / BAR).round(6)
    counts = rows.group_by("coherent", bar=distance.floor()).len().sort("bar")
    middles = 100 * threshold + side * BAR * (counts["bar"].to_numpy() + 0.5)
    heights = side * counts["len"].to_numpy().astype(int)
    fills = [colour if is_coherent else "white" for is_coherent in counts["coherent"]]
    panel.bar(middles, heights, 0.75 * BAR, color=fills, edgecolor=colour, lw=0.6)
    half = (0.5, 1) if side > 0 else (0, 0.5)
    panel.axvline(100 * threshold, *half, color="black", ls="--", lw=0.7)


def questions(scored: Scored) -> Figure | None:
    """Draws the AUCs of the questions that tell people apart best, by their mean over models."""
    rows = scored["per_question"].filter(metric="auc").drop_nulls("value")
    # The last digit of a parallel sum varies, and would order tied questions anew in each run.
    means = rows.group_by("question", maintain_order=True).agg(pl.mean("value").round(10))
    ranked = means.sort("value", descending=True, maintain_order=True)
    if not (shown := ranked["question"].head(MOST_QUESTIONS).to_list()):
        return None
    names = list(map(spaced, shown))
    figure = Figure((WIDTH, 0.5 + 0.92 * text_height(names) * len(names)))
    marks = {}
    panel = figure.subplots()
    for model, style in styles(scored.models).items():
        if (model_rows := rows.filter(pl.col("question").is_in(shown), model=model)).height:
            down = [shown.index(question) for question in model_rows["question"]]
            [marks[model]] = panel.plot(model_rows["value"], down, ls="", **style)
            marks[model].set_markersize(2.8)
    panel.axvline(0.5, **GUIDE)
    panel.grid(axis="y", color="0.93", lw=0.5)
    part = f"\n(the best {len(shown)} of {ranked.height})" if ranked.height > len(shown) else ""
    panel.set(xlabel=f"AUC of agreement{part}")
    panel.locator_params(axis="x", nbins=4)
    name_lines(panel, names)
    return with_legend(figure, marks)


def cosines(pairs: pl.DataFrame, at_random: tuple[Floats, Floats] | None) -> Figure | None:
    """Draws each setup's cosines as dots, under histograms of the dataset's random pairs.

    `at_random` has the cosines of random pairs of one person, and of two.
    """
    setups = in_paper_order(pairs.drop_nulls("cosine")["setup"])
    if not setups or not at_random:
        return None
    figure = Figure((WIDTH, 1.3 + (0.07 + text_height(setups)) * len(setups)))
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[4, len(setups)])
    bins = np.histogram_bin_edges(np.concatenate([*at_random, pairs["cosine"].drop_nulls()]), 50)
    pairs = pairs.sample(min(pairs.height, MOST_DOTS), seed=0)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, pairs.height)
    placed = pairs.with_columns(
        y=pl.col("setup").replace_strict(setups, range(len(setups)), default=None) + jitter
    )
    marks: dict[str, Any] = {"One person": Patch(color=BLUE), "Two people": Patch(color=RED)}
    for same, values, colour in zip((True, False), at_random, (BLUE, RED), strict=True):
        if len(values):
            top.hist(values, bins.tolist(), density=True, color=colour, alpha=0.6)
        rows = placed.filter(pl.col("flags").is_null(), same_identity=same)
        bottom.plot(rows["cosine"], rows["y"], "o", ms=2, mew=0, alpha=0.6, color=colour)
    if (rows := placed.drop_nulls("flags")).height:
        [marks["Flagged pair"]] = bottom.plot(rows["cosine"], rows["y"], "kx", ms=3, mew=0.6)
    top.set(yticks=[], ylabel="Density")
    name_lines(bottom, setups)
    bottom.set(xlabel="The embedder's cosine")
    return with_legend(figure, marks)
