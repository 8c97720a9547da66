"""The figures that give each model a curve."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import expit, ndtri

from faceprobe.analysis.answers.responses import BEYOND_ANY_ODDS
from faceprobe.analysis.comparisons.conditions import SHOWN_OF_VERDICTS
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.reasons import Reason, has_reason
from faceprobe.analysis.statistics.roc import curve
from faceprobe.config.conditions import FACE_ONLY
from faceprobe.embedding.vectors import Floats
from faceprobe.report.figures.style import GUIDE, WIDTH, Style, spans, styles, with_legend
from faceprobe.report.scored import PairScope, Scored
from faceprobe.report.tables.verification import is_of_a_benchmark

SQUARE = WIDTH, 2.9  # inches

# Each stage's label, and where it starts and ends. Its layers are spread evenly between.
STAGE_PLACES = {
    "vision": ("Vision\ntower", 0.0, 2.6),
    "projector": ("Pro-\njector", 3.5, 3.5),
    "language": ("Image's\ntokens", 4.4, 7.0),
    "answer": ("Answer's\nposition", 7.5, 10.1),
    "verdict": ("Verdict", 11.6, 11.6),
}
DEPTH_PANELS = {FACE_ONLY: ("The face alone", "sees_face"), None: ("Whole images", "sees")}


def roc(scored: Scored) -> Figure | None:
    """Draws each model's ROC curve, and marks its verdicts. One without odds has only the mark."""
    figure = Figure(SQUARE)
    marks = {}
    panel = figure.subplots()
    curves = _rates(scored.per_pair_of(PairScope.MAIN))
    metrics = scored.main_rows("metrics")
    points: list[tuple[float, float]] = []
    for model, style in styles(scored.models).items():
        values = dict(metrics.filter(model=model).drop_nulls("value")["metric", "value"].rows())
        if model in curves:
            [marks[model]] = panel.plot(*curves[model], color=style["color"], lw=1)
        if "false_alarm_rate" in values and "hit_rate" in values:
            point = values["false_alarm_rate"], values["hit_rate"]
            # A marker is hollow, and larger than those already at its point, so tied models show.
            size = 5.5 + 4 * min(points.count(point), 3)
            [marker] = panel.plot(*point, **style)
            marker.set(ms=size, mfc="none", mew=1.1, zorder=3, clip_on=False)
            marks[model] = Line2D([], [], mfc="none", **style)
            points.append(point)
    panel.plot([0, 1], [0, 1], **GUIDE)
    panel.set(xlabel="False-alarm rate (FA)", ylabel="Hit rate (H)")
    return with_legend(figure, marks)


def det(scored: Scored) -> Figure | None:
    """Draws a benchmark's DET curves, for each model and for the embedder.

    Both axes are in normal deviates, on which a rate of 0 lies beyond the edge.
    """
    if not is_of_a_benchmark(scored):
        return None
    embedder = scored.pairs_of(PairScope.SETUPS).select(
        "same_identity",
        model=pl.col("embedder").fill_null("Embedder"),
        evidence="cosine",
        verdict=pl.lit("unclear"),
    )
    curves = _rates(pl.concat([scored.per_pair_of(PairScope.SETUPS)[embedder.columns], embedder]))
    figure = Figure(SQUARE)
    marks = {}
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
    """Draws the share of "same" in each tenth of the pairs by cosine, with any fitted curve."""
    has_verdict = pl.col("verdict").is_in(["same", "different"])
    judged = scored["per_pair"].filter(has_verdict).drop_nulls("cosine")
    tenth = (pl.col("cosine").rank("ordinal") - 1) * 10 // pl.len()
    figure = Figure((WIDTH, 2.2))
    marks = {}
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
            parameters = dict(fit["metric", "value"].rows())
            across = np.linspace(cosines.min(), cosines.max(), 200)
            fitted = expit(parameters["slope"] * (across - parameters["midpoint"]))
            panel.plot(across, fitted, color=style["color"], lw=1)
    panel.axhline(0.5, **GUIDE)
    panel.set(xlabel="The embedder's cosine", ylabel='Share of "same"', ylim=(-0.05, 1.05))
    return with_legend(figure, marks)


def calibration(scored: Scored) -> Figure | None:
    """Draws how often verdicts are right against the confidence that came with them."""
    stated = scored["calibration"].with_columns(model=scored.model_and_condition)
    figure = Figure(SQUARE)
    marks = {}
    panel = figure.subplots()
    for name, style in styles(stated["model"]).items():
        rows = stated.filter(model=name)
        value, *ends = spans(rows, 100)
        marks[name] = panel.errorbar(100 * rows["confidence"], value, ends, **style)
    panel.plot([0, 100], [0, 100], **GUIDE)
    panel.set(xlabel="Stated confidence (%)", ylabel="Right verdicts (%)")
    return with_legend(figure, marks)


def series(scored: Scored) -> Figure | None:
    """Draws each series of checkpoints over its steps, with a panel for each measured metric."""
    measured = scored.series.drop_nulls("value")["metric"]
    metrics = [METRICS[name] for name in SHOWN_OF_VERDICTS if name in measured]
    if not metrics:
        return None
    figure = Figure((WIDTH, 0.3 + 1.1 * len(metrics)))
    panels = figure.subplots(len(metrics), sharex=True, squeeze=False)[:, 0]
    marks: dict[str, Any] = {}
    for panel, metric in zip(panels, metrics, strict=True):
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
    curves: dict[str, Floats] = {}
    for (model,), rows in per_pair.partition_by("model", as_dict=True).items():
        known = rows.with_columns(pl.col("evidence").fill_null(extreme)).drop_nulls("evidence")
        if rows["evidence"].count() and known["same_identity"].n_unique() == 2:
            curves[model] = curve(known["evidence"].to_numpy(), known["same_identity"].to_numpy())
    return curves


def depth(scored: Scored) -> Figure | None:
    """Draws how well identity can be read at each layer, from the pixels to the verdict."""
    inside, scorecard = scored["inside"], scored["scorecard"]
    parts = inside.drop_nulls("value").partition_by("condition", as_dict=True)
    shown = [name for name in DEPTH_PANELS if (name,) in parts]
    if not shown:
        return None
    by_model = styles(scored.models)
    figure = Figure((WIDTH, 0.7 + 1.6 * len(shown)))
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    references = scorecard.filter(has_reason(Reason.REFERENCE)).drop_nulls("value")
    for panel, name in zip(panels, shown, strict=True):
        title, question = DEPTH_PANELS[name]
        rows = parts[name,]
        for (model,), model_rows in rows.partition_by("model", as_dict=True).items():
            _depth_line(panel, model_rows, model, by_model[model])
        pixels = rows.filter(pl.col("layer").is_null(), stage="pixels")["value"]
        panel.axhline(pixels[0], color="0.3", ls=":", lw=1, label="Pixels")
        for embedder, value in references.filter(question=question)["model", "value"].rows():
            panel.axhline(value, color="0.3", ls="--", lw=1, label=embedder)
        panel.axhline(0.5, **GUIDE)
        lowest = min(0.4, *rows["value"], *rows.filter(stage="verdict")["ci_low"])
        panel.set(title=title, ylabel="AUC", ylim=(lowest - 0.02, 1.02))
    middles = [(start + end) / 2 for _, start, end in STAGE_PLACES.values()]
    panel.set_xticks(middles, [label for label, *_ in STAGE_PLACES.values()])
    panel.set(xlabel="Stage of the model")
    handles, labels = panel.get_legend_handles_labels()
    return with_legend(figure, dict(zip(labels, handles, strict=True)))


def _depth_line(panel: Axes, rows: pl.DataFrame, model: str, style: Style) -> None:
    """Draws one model's AUC across its stages, and its verdict with an error bar.

    The answer's position shows the trained readout, and the stages before it show the cosine.
    """
    across: list[float] = []
    values: list[float] = []
    for stage, (_, start, end) in STAGE_PLACES.items():
        readout = {"answer": "trained", "verdict": None}.get(stage, "cosine")
        layers = rows.filter(pl.col("readout").eq_missing(readout), stage=stage)
        if stage == "answer":  # It starts again at the first layer, so the line breaks.
            across, values = [*across, np.nan], [*values, np.nan]
        across += np.linspace(start, end, layers.height).tolist()
        values += layers["value"].to_list()
    panel.plot(across, values, markevery=[-1], label=model, **style)
    verdict = rows.filter(stage="verdict")
    value, *ends = spans(verdict)
    panel.errorbar(
        [STAGE_PLACES["verdict"][1]] * verdict.height, value, ends, fmt="none", color=style["color"]
    )
