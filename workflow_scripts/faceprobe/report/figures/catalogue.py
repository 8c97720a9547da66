"""The report's figures."""

import io
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.scorecard.card import basis
from faceprobe.config.study import Scoring
from faceprobe.embedding.vectors import Floats
from faceprobe.report.figures import conditions as condition_figures
from faceprobe.report.figures import curves as curve_figures
from faceprobe.report.figures import dots as dot_figures
from faceprobe.report.figures.depth import depth
from faceprobe.report.figures.drawing import BLUE, RED, STYLE, WIDTH
from faceprobe.report.tables.cells import in_paper_order
from faceprobe.tables.schemas import in_all

MOST_DOTS = 5000


@dataclass(frozen=True)
class Drawn:
    name: str
    png: bytes
    pdf: bytes


def figures(
    results: Mapping[str, pl.DataFrame],
    pairs: pl.DataFrame,
    ordinary: tuple[Floats, Floats] | None,
    settings: Scoring,
) -> dict[str, Drawn | None]:
    """By name. None where there is nothing to draw."""
    metrics, per_pair = results["metrics"], results["per_pair"]
    main, of_a_list = per_pair.filter(in_all(per_pair)), "accuracy_by_folds" in metrics["metric"]
    some = basis(PairSet(pairs))[0].table
    of_the_scorecard = per_pair.filter(pl.col("pair_id").is_in(some["pair_id"].implode()))
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        made = {
            "accuracy": dot_figures.accuracy(metrics),
            "bias": dot_figures.bias(metrics),
            "roc": curve_figures.roc(of_the_scorecard),
            "depth": depth(results["inside"], results["scorecard"]),
            "det": curve_figures.det(main, pairs) if of_a_list else None,
            "psychometric": curve_figures.psychometric(per_pair, results["psychometric"]),
            "calibration": curve_figures.calibration(results["calibration"]),
            "series": curve_figures.series(results["series"]),
            "conditions": condition_figures.changes(results["conditions"]),
            "sweeps": condition_figures.sweeps(results["conditions"]),
            "controls": dot_figures.controls(metrics),
            "transplants": dot_figures.transplants(results["transplants"]),
            "groups": dot_figures.groups(results["groups"]),
            "agreement": _agreement(main, settings),
            "questions": _questions(results["per_question"]),
            "cosines": _cosines(pairs, ordinary),
        }
        return {
            name: Drawn(name, _saved(figure, "png"), _saved(figure, "pdf")) if figure else None
            for name, figure in made.items()
        }


def _saved(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(
        file, format=kind, dpi=250, metadata={"CreationDate": None} if kind == "pdf" else {}
    )
    return file.getvalue()


def _agreement(per_pair: pl.DataFrame, settings: Scoring) -> Figure | None:
    judged = per_pair.drop_nulls("coherent")
    if not (models := judged["model"].unique(maintain_order=True).to_list()):
        return None
    figure = Figure((WIDTH, 0.9 + 0.55 * len(models)))
    panel = figure.subplots()
    level = (pl.col("agreement") * 50).round() / 50
    counts = judged.group_by("model", "verdict", "coherent", level).len().sort(pl.all())
    largest = max(8, *counts["len"])
    for verdict, colour, shift, tau, sign in (
        ("same", BLUE, -0.2, settings.tau_same, "≥"),
        ("different", RED, 0.2, settings.tau_different, "≤"),
    ):
        rows = counts.filter(verdict=verdict)
        y = [models.index(model) + shift for model in rows["model"]]
        faces = [colour if coherent else "none" for coherent in rows["coherent"]]
        sizes = 150 * rows["len"].to_numpy() / largest
        panel.scatter(rows["agreement"], y, sizes, facecolors=faces, edgecolors=colour, lw=0.8)
        label = f"Says {verdict}: coherent at {sign} {tau:g}"
        panel.axvline(tau, color=colour, ls="--" if shift < 0 else ":", lw=1, label=label, zorder=0)
    for between in range(1, len(models)):
        panel.axhline(between - 0.5, color="0.88", linewidth=0.7, zorder=0)
    panel.set_yticks(range(len(models)), models)
    panel.set(xlabel="Attribute agreement", ylim=(len(models) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def _questions(per_question: pl.DataFrame) -> Figure | None:
    if per_question.is_empty():
        return None
    models, questions = (per_question[c].unique(maintain_order=True) for c in ("model", "question"))
    figure = Figure((WIDTH, 1.9 + 2 * max(0.35, 0.16 * len(models))))
    panels = figure.subplots(2, sharex=True)
    for panel, metric, title, colours in zip(
        panels,
        ["yes_rate", "auc"],
        ["Share of yes", "AUC of agreement, for one person against two"],
        ["cividis", "PuOr"],
        strict=True,
    ):
        found = per_question.filter(metric=metric)
        values = {(m, q): value for m, q, value in found["model", "question", "value"].rows()}
        grid = np.array([[values.get((m, q)) for q in questions] for m in models], dtype=float)
        mesh = panel.pcolormesh(
            grid, cmap=matplotlib.colormaps[colours].with_extremes(bad="0.6"), vmin=0, vmax=1
        )
        figure.colorbar(mesh, ax=panel, ticks=[0, 0.5, 1], aspect=4 + len(models), pad=0.01)
        panel.set_yticks(np.arange(len(models)) + 0.5, models)
        panel.set(title=title, ylim=(len(models), 0))
    if len(questions) <= 80:
        panels[1].set_xticks(np.arange(len(questions)) + 0.5, questions, rotation=90, fontsize=6)
    return figure


def _cosines(pairs: pl.DataFrame, ordinary: tuple[Floats, Floats] | None) -> Figure | None:
    if not (setups := in_paper_order(pairs.drop_nulls("cosine")["setup"])) or not ordinary:
        return None
    figure = Figure((WIDTH, 1.7 + 0.25 * len(setups)))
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
    bottom.set_yticks(range(len(setups)), setups)
    bottom.set(xlabel="Cosine similarity", ylim=(len(setups) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=3)
    return figure
