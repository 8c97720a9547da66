"""The figures of how agreement, the questions' answers and the cosines are distributed."""

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from faceprobe.config.study import Scoring
from faceprobe.embedding.vectors import Floats
from faceprobe.report.figures.drawing import BLUE, RED, WIDTH, name_lines, row_height
from faceprobe.report.setups import in_paper_order
from faceprobe.report.text.phrases import spaced

MOST_DOTS = 5000
LONGEST_QUESTION = 28  # characters of its id


def agreement(per_pair: pl.DataFrame, settings: Scoring) -> Figure | None:
    judged = per_pair.drop_nulls("coherent")
    if not (models := judged["model"].unique(maintain_order=True).to_list()):
        return None
    figure = Figure((WIDTH, 0.9 + max(0.55, row_height(models)) * len(models)))
    panel = figure.subplots()
    level = (pl.col("agreement") * 50).round() * 2
    counts = judged.group_by("model", "verdict", "coherent", level).len().sort(pl.all())
    largest = max(8, *counts["len"])
    for verdict, colour, shift, tau, sign in (
        ("same", BLUE, -0.2, 100 * settings.tau_same, "≥"),
        ("different", RED, 0.2, 100 * settings.tau_different, "≤"),
    ):
        rows = counts.filter(verdict=verdict)
        y = [models.index(model) + shift for model in rows["model"]]
        faces = [colour if coherent else "none" for coherent in rows["coherent"]]
        sizes = 150 * rows["len"].to_numpy() / largest
        panel.scatter(rows["agreement"], y, sizes, facecolors=faces, edgecolors=colour, lw=0.8)
        label = f"Says {verdict}: coherent at {sign} {tau:g}%"
        panel.axvline(tau, color=colour, ls="--" if shift < 0 else ":", lw=1, label=label, zorder=0)
    for between in range(1, len(models)):
        panel.axhline(between - 0.5, color="0.88", linewidth=0.7, zorder=0)
    name_lines(panel, models)
    panel.set(xlabel="Agreement (%)", ylim=(len(models) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def questions(per_question: pl.DataFrame) -> Figure | None:
    if per_question.is_empty():
        return None
    models, questions = (
        per_question[c].unique(maintain_order=True).to_list() for c in ("model", "question")
    )
    figure = Figure((WIDTH, 1.9 + 2 * max(0.35, row_height(models) * len(models))))
    panels = figure.subplots(2, sharex=True)
    for panel, metric, title, colours, top in zip(
        panels,
        ["yes_rate", "auc"],
        ["Yes (%)", "AUC of agreement, for one person against two"],
        ["cividis", "PuOr"],
        [100, 1],
        strict=True,
    ):
        found = per_question.filter(metric=metric)
        values = {(m, q): value for m, q, value in found["model", "question", "value"].rows()}
        grid = np.array([[values.get((m, q)) for q in questions] for m in models], dtype=float)
        mesh = panel.pcolormesh(
            top * grid,
            cmap=matplotlib.colormaps[colours].with_extremes(bad="0.6"),
            vmin=0,
            vmax=top,
        )
        figure.colorbar(mesh, ax=panel, ticks=[0, top / 2, top], aspect=4 + len(models), pad=0.01)
        name_lines(panel, models, 0.5)
        panel.set(title=title, ylim=(len(models), 0))
    if len(questions) <= 60:
        labels = [spaced(each)[:LONGEST_QUESTION] for each in questions]
        size = min(6, 270 / len(questions))
        panels[1].set_xticks(np.arange(len(labels)) + 0.5, labels, rotation=90, fontsize=size)
    return figure


def cosines(pairs: pl.DataFrame, ordinary: tuple[Floats, Floats] | None) -> Figure | None:
    if not (setups := in_paper_order(pairs.drop_nulls("cosine")["setup"])) or not ordinary:
        return None
    figure = Figure((WIDTH, 1.7 + (0.05 + row_height(setups)) * len(setups)))
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[4.5, len(setups)])
    bins = np.histogram_bin_edges(np.concatenate([*ordinary, pairs["cosine"].drop_nulls()]), 50)
    pairs = pairs.sample(min(pairs.height, MOST_DOTS), seed=0)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, pairs.height)
    placed = pairs.with_columns(
        y=pl.col("setup").replace_strict(setups, range(len(setups)), default=None) + jitter
    )
    for same, cosines, label, colour in zip(
        (True, False), ordinary, ("One person", "Two people"), (BLUE, RED), strict=False
    ):
        if len(cosines):
            top.hist(cosines, bins.tolist(), density=True, color=colour, alpha=0.55, label=label)
        for flagged, marker in (False, "o"), (True, "x"):
            rows = placed.filter(pl.col("flags").is_not_null() == flagged, same_identity=same)
            bottom.plot(rows["cosine"], rows["y"], marker, ms=3, mew=0.7, alpha=0.7, color=colour)
    top.plot([], [], "x", ms=3, mew=0.7, color="black", label="Flagged pair")
    top.set(yticks=[], ylabel="Density")
    name_lines(bottom, setups)
    bottom.set(xlabel="Cosine similarity", ylim=(len(setups) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=3)
    return figure
