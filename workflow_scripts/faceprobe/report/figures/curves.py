"""The figures that give each model a curve."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy.special import expit, ndtri

from faceprobe.analysis.answers.responses import BEYOND_ANY_ODDS
from faceprobe.analysis.comparisons.conditions import SHOWN_OF_VERDICTS
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.statistics.roc import curve
from faceprobe.embedding.vectors import Floats
from faceprobe.report.figures.drawing import GUIDE, WIDTH, spans, styles, with_legend
from faceprobe.report.scored import Pool, Scored
from faceprobe.report.tables.verification import is_of_a_benchmark

SQUARE = WIDTH, 2.9  # inches


def roc(scored: Scored) -> Figure | None:
    """A model without odds has only the point of its verdicts."""
    figure, marks = Figure(SQUARE), {}
    panel = figure.subplots()
    curves, metrics = _rates(scored.per_pair_of(Pool.MAIN)), scored.main("metrics")
    for model, style in styles(scored.models).items():
        own = dict(metrics.filter(model=model).drop_nulls("value")["metric", "value"].rows())
        if model in curves:
            [marks[model]] = panel.plot(*curves[model], color=style["color"], lw=1)
        if "false_alarm_rate" in own and "hit_rate" in own:
            [marks[model]] = panel.plot(own["false_alarm_rate"], own["hit_rate"], **style)
            marks[model].set(ms=5.5, mec="white", mew=0.5, zorder=3)
    panel.plot([0, 1], [0, 1], **GUIDE)
    panel.set(xlabel="False-alarm rate (FA)", ylabel="Hit rate (H)")
    return with_legend(figure, marks)


def det(scored: Scored) -> Figure | None:
    """Both axes are in normal deviates, on which a rate of 0 lies beyond the edge."""
    if not is_of_a_benchmark(scored):
        return None
    embedder = scored.pairs_of(Pool.SETUPS).select(
        "same_identity",
        model=pl.col("embedder").fill_null("Embedder"),
        evidence="cosine",
        verdict=pl.lit("unclear"),
    )
    curves = _rates(pl.concat([scored.per_pair_of(Pool.SETUPS)[embedder.columns], embedder]))
    figure, marks = Figure(SQUARE), {}
    panel = figure.subplots()
    for model, style in styles([*scored.models, *curves]).items():
        if model in curves:
            false_accepts, hits = ndtri(curves[model].clip(5e-4, 1 - 5e-4))
            [marks[model]] = panel.plot(false_accepts, -hits, markevery=0.3, **style)
    panel.plot([-4, 4], [4, -4], **GUIDE)
    ticks = np.array([0.1, 1, 10, 50, 90])
    for axis in panel.xaxis, panel.yaxis:
        axis.set_ticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    panel.set(xlabel="False accepts (%)", ylabel="Misses (%)", xlim=(-3.4, 2), ylim=(-3.4, 2))
    return with_legend(figure, marks)


def psychometric(scored: Scored) -> Figure | None:
    has_verdict = pl.col("verdict").is_in(["same", "different"])
    judged = scored["per_pair"].filter(has_verdict).drop_nulls("cosine")
    tenth = (pl.col("cosine").rank("ordinal") - 1) * 10 // pl.len()
    figure, marks = Figure((WIDTH, 2.2)), {}
    panel = figure.subplots()
    for model, style in styles(scored.models).items():
        if (rows := judged.filter(model=model)).is_empty():
            continue
        shares = rows.group_by(tenth=tenth).agg(
            pl.col("cosine").mean(), pl.col("verdict").eq("same").mean()
        )
        cosines, said_same = shares.sort("tenth")["cosine", "verdict"].to_numpy().T
        [marks[model]] = panel.plot(cosines, said_same, ls="", **style)
        fit = scored["psychometric"].filter(model=model).drop_nulls("value")
        if fit.height == 2:
            found = dict(fit["metric", "value"].rows())
            across = np.linspace(cosines.min(), cosines.max(), 200)
            fitted = expit(found["slope"] * (across - found["midpoint"]))
            panel.plot(across, fitted, color=style["color"], lw=1)
    panel.axhline(0.5, **GUIDE)
    panel.set(xlabel="The embedder's cosine", ylabel='Share of "same"', ylim=(-0.05, 1.05))
    return with_legend(figure, marks)


def calibration(scored: Scored) -> Figure | None:
    stated = scored["calibration"].with_columns(model=scored.model_and_condition)
    figure, marks = Figure(SQUARE), {}
    panel = figure.subplots()
    for name, style in styles(stated["model"]).items():
        rows = stated.filter(model=name)
        value, *ends = spans(rows, 100)
        marks[name] = panel.errorbar(100 * rows["confidence"], value, ends, **style)
    panel.plot([0, 100], [0, 100], **GUIDE)
    panel.set(xlabel="Stated confidence (%)", ylabel="Right verdicts (%)")
    return with_legend(figure, marks)


def series(scored: Scored) -> Figure | None:
    figure = Figure((WIDTH, 0.3 + 1.1 * len(SHOWN_OF_VERDICTS)))
    panels = figure.subplots(len(SHOWN_OF_VERDICTS), sharex=True)
    marks: dict[str, Any] = {}
    for panel, metric in zip(panels, map(METRICS.__getitem__, SHOWN_OF_VERDICTS), strict=True):
        for name, style in styles(scored.series["series"]).items():
            rows = scored.series.filter(series=name, metric=metric.name)
            value, *ends = spans(rows, 100 if metric.percent else 1)
            marks[name] = panel.errorbar(rows["step"], value, ends, **style)
        panel.set(ylabel=metric.heading)
    panels[-1].set(xlabel="Training step")
    panels[-1].locator_params(axis="x", nbins=5, integer=True)
    return with_legend(figure, marks)


def _rates(per_pair: pl.DataFrame) -> dict[str, Floats]:
    """Returns the false-alarm rates and the hit rates of each model that has odds."""
    extremes = {"same": BEYOND_ANY_ODDS, "different": -BEYOND_ANY_ODDS}
    extreme = pl.col("verdict").replace_strict(extremes, default=None)
    found: dict[str, Floats] = {}
    for (model,), rows in per_pair.partition_by("model", as_dict=True).items():
        known = rows.with_columns(pl.col("evidence").fill_null(extreme)).drop_nulls("evidence")
        if rows["evidence"].count() and known["same_identity"].n_unique() == 2:
            found[model] = curve(known["evidence"].to_numpy(), known["same_identity"].to_numpy())
    return found
