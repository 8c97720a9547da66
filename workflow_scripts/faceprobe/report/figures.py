"""The report's figures."""

import io
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy.special import expit, ndtri
from sklearn.metrics import roc_curve

from faceprobe.analysis.responses import BEYOND_ANY_ODDS
from faceprobe.config.study import Scoring
from faceprobe.embedding.vectors import Floats
from faceprobe.report.cells import in_paper_order, main_setups
from faceprobe.report.condition_figures import changes, sweeps
from faceprobe.report.drawing import (
    BLUE,
    COLOURS,
    DASHES,
    GUIDE,
    MARKERS,
    RED,
    STYLE,
    WIDTH,
    spans,
    with_legend,
)
from faceprobe.tables.schemas import ALL, in_all


@dataclass(frozen=True)
class Drawn:
    name: str
    caption: str
    png: bytes
    pdf: bytes


def figures(
    results: Mapping[str, pl.DataFrame],
    pairs: pl.DataFrame,
    ordinary: tuple[Floats, Floats] | None,
    settings: Scoring,
) -> dict[str, Drawn | None]:
    """By name. None where there is nothing to draw."""
    main = results["per_pair"].filter(in_all(results["per_pair"]))
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        made = {
            "accuracy": (
                _accuracy(results["metrics"]),
                "Accuracy in each setup, with 95% intervals.",
            ),
            "bias": (
                _bias(results["metrics"]),
                "Sensitivity against criterion, with 95% intervals. Higher sees more.",
            ),
            "roc": (
                _roc(main),
                "Hits against false alarms as the threshold on the odds of yes moves.",
            ),
            "det": (
                _det(main, pairs) if "accuracy_by_folds" in results["metrics"]["metric"] else None,
                "Misses against false accepts as the threshold moves. Lower is better.",
            ),
            "psychometric": (
                _psychometric(results["per_pair"], results["psychometric"]),
                'The share of "same" in each tenth of the pairs, by cosine, with the fitted curve.',
            ),
            "conditions": (
                changes(results["conditions"]),
                "What each condition changes, with 95% intervals.",
            ),
            "sweeps": (sweeps(results["conditions"]), "Each sweep, with 95% intervals."),
            "agreement": (
                _agreement(main, settings),
                "Agreement by verdict. Area counts pairs, and hollow circles are incoherent.",
            ),
            "questions": (
                _questions(results["per_question"]),
                "How often each question gets a yes, and how well it tells people apart.",
            ),
            "cosines": (
                _cosines(pairs, ordinary),
                "Each setup's cosines, under those of random pairs from the whole dataset.",
            ),
        }
        return {
            name: Drawn(name, caption, _saved(figure, "png"), _saved(figure, "pdf"))
            if figure
            else None
            for name, (figure, caption) in made.items()
        }


def _saved(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(
        file, format=kind, dpi=250, metadata={"CreationDate": None} if kind == "pdf" else {}
    )
    return file.getvalue()


def _accuracy(metrics: pl.DataFrame) -> Figure:
    rows = metrics.filter(metric="accuracy")
    models, setups = (
        rows["model"].unique(maintain_order=True),
        [*main_setups(rows["setup"]), ALL],
    )
    lines = -(-len(setups) // 5)
    figure = Figure((WIDTH, 0.3 + lines * (0.6 + 0.22 * len(models))))
    panels = figure.subplots(
        lines, min(len(setups), 5), sharex=True, sharey=True, squeeze=False
    ).ravel()
    for panel, setup in zip(panels, setups, strict=False):
        value, *ends = spans(rows.filter(setup=setup), 100)
        colour = "black" if setup == ALL else BLUE
        panel.errorbar(value, range(len(models)), xerr=ends, fmt="o", ms=4, lw=1, color=colour)
        panel.axvline(50, **GUIDE)
        panel.set(title=setup, xlim=(-8, 108), xticks=[0, 50, 100], ylim=(len(models) - 0.5, -0.5))
    for panel in panels[len(setups) :]:
        panel.set_axis_off()
    panels[0].set_yticks(range(len(models)), models)
    figure.supxlabel("Accuracy (%)", fontsize=8)
    return figure


def _bias(metrics: pl.DataFrame) -> Figure | None:
    figure = Figure((5, 3))
    panel, marks = figure.subplots(), {}
    parts = metrics.filter(setup=ALL).partition_by("model", as_dict=True).items()
    for ((model,), rows), colour, marker in zip(parts, cycle(COLOURS), cycle(MARKERS)):
        (x, *across), (y, *up) = (spans(rows.filter(metric=m)) for m in ("criterion", "d_prime"))
        if not np.isnan(x).any():
            marks[model] = panel.errorbar(x, y, up, across, fmt=marker, ms=5, lw=0.8, color=colour)
    panel.axhline(0, **GUIDE)
    panel.axvline(0, **GUIDE)
    reach = max(map(abs, panel.get_xlim()))
    panel.set(xlabel="← says same          Criterion c          says different →")
    panel.set(ylabel="Sensitivity d′", xlim=(-reach, reach))
    return with_legend(figure, marks)


def _curves(per_pair: pl.DataFrame) -> Iterator[tuple[str, Floats, Floats]]:
    """Each model's false-alarm rates and hit rates, if it has odds."""
    extremes = {"same": BEYOND_ANY_ODDS, "different": -BEYOND_ANY_ODDS}
    extreme = pl.col("verdict").replace_strict(extremes, default=None)
    for (model,), rows in per_pair.partition_by("model", as_dict=True).items():
        known = rows.with_columns(pl.col("log_odds").fill_null(extreme)).drop_nulls("log_odds")
        if rows["log_odds"].count() and known["same_identity"].n_unique() == 2:
            alarms, hits, _ = roc_curve(known["same_identity"], known["log_odds"])
            yield model, alarms, hits


def _roc(per_pair: pl.DataFrame) -> Figure | None:
    figure = Figure((5, 3))
    panel, marks = figure.subplots(), {}
    for (model, x, y), colour, dash in zip(_curves(per_pair), cycle(COLOURS), cycle(DASHES)):
        [marks[model]] = panel.plot(x, y, dash, color=colour, lw=1.3)
    panel.plot([0, 1], [0, 1], **GUIDE)
    panel.set(xlabel="False-alarm rate", ylabel="Hit rate", aspect="equal")
    return with_legend(figure, marks)


def _det(per_pair: pl.DataFrame, pairs: pl.DataFrame) -> Figure | None:
    """Both axes are in normal deviates, on which a rate of 0 lies beyond the edge."""
    figure = Figure((5, 3))
    panel, marks = figure.subplots(), {}
    embedder = pairs.select(
        "same_identity",
        model=pl.col("embedder").fill_null("Embedder"),
        log_odds="cosine",
        verdict=pl.lit("unclear"),
    )
    curves = _curves(pl.concat([per_pair.select(embedder.columns), embedder]))
    for (model, *rates), colour, dash in zip(curves, cycle(COLOURS), cycle(DASHES)):
        x, y = ndtri(np.clip(rates, 5e-4, 1 - 5e-4))
        [marks[model]] = panel.plot(x, -y, dash, color=colour, lw=1.3)
    ticks = np.array([0.1, 1, 5, 20, 50, 80, 95])
    for axis in panel.xaxis, panel.yaxis:
        axis.set_ticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    panel.plot([-4, 4], [4, -4], **GUIDE)
    panel.set(xlabel="False accepts (%)", ylabel="Misses (%)", aspect="equal")
    panel.set(xlim=(-3.4, 2), ylim=(-3.4, 2))
    return with_legend(figure, marks)


def _psychometric(per_pair: pl.DataFrame, fits: pl.DataFrame) -> Figure | None:
    figure = Figure((5, 3))
    panel, marks = figure.subplots(), {}
    judged = per_pair.filter(pl.col("verdict").is_in(["same", "different"])).drop_nulls("cosine")
    parts = judged.partition_by("model", as_dict=True).items()
    tenth = (pl.col("cosine").rank("ordinal") - 1) * 10 // pl.len()
    for ((model,), rows), colour, marker in zip(parts, cycle(COLOURS), cycle(MARKERS)):
        shares = rows.group_by(tenth=tenth).agg(
            pl.col("cosine").mean(), pl.col("verdict").eq("same").mean()
        )
        x, y = shares.sort("tenth")["cosine", "verdict"].to_numpy().T
        [marks[model]] = panel.plot(x, y, marker, ms=3.5, color=colour)
        fit = dict(fits.filter(model=model).drop_nulls("value")["metric", "value"].rows())
        if len(fit) == 2:
            across = np.linspace(x.min(), x.max(), 200)
            panel.plot(across, expit(fit["slope"] * (across - fit["midpoint"])), lw=1, color=colour)
    panel.axhline(0.5, **GUIDE)
    panel.set(xlabel="Cosine similarity", ylabel='Share of "same"', ylim=(-0.04, 1.04))
    return with_legend(figure, marks)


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
