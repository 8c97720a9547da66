"""The report's figures."""

import io
import warnings
from dataclasses import dataclass

import matplotlib
import polars as pl
from matplotlib.figure import Figure

from faceprobe.embedding.vectors import Floats
from faceprobe.report.figures import conditions, curves, distributions, dots
from faceprobe.report.figures.depth import depth
from faceprobe.report.figures.drawing import STYLE
from faceprobe.report.scored import Scored
from faceprobe.report.tables import transplants
from faceprobe.report.tables.inside import inside_pairs
from faceprobe.tables.schemas import ALL, in_all


@dataclass(frozen=True)
class Drawn:
    name: str
    pairs: str  # A sentence on which pairs it is from.
    png: bytes
    pdf: bytes


def figures(
    scored: Scored, ordinary: tuple[Floats, Floats] | None, verdict: str
) -> dict[str, Drawn | None]:
    """Returns each by name, or None for nothing to draw. Its files record the `verdict`."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return {
            name: Drawn(name, pairs, *_saved(each, f"{pairs} {verdict}")) if each else None
            for name, (each, pairs) in _made(scored, ordinary).items()
        }


def _made(
    scored: Scored, ordinary: tuple[Floats, Floats] | None
) -> dict[str, tuple[Figure | None, str]]:
    metrics, per_pair, pairs = scored["metrics"], scored["per_pair"], scored.pairs
    pooled, of_a_list = per_pair.filter(in_all(per_pair)), "accuracy_by_folds" in metrics["metric"]
    some = per_pair.filter(pl.col("pair_id").is_in(scored.scorecard_pairs["pair_id"].implode()))
    on_pooled, on_main, on_some = scored.on(ALL), scored.on(scored.main_setup), scored.on()
    stated = scored["calibration"].with_columns(model=scored.model_and_condition)
    return {
        "accuracy": (dots.accuracy(metrics), on_pooled),
        "bias": (dots.bias(scored.main("metrics")), on_main),
        "roc": (curves.roc(some), on_some),
        "depth": (depth(scored["inside"], scored["scorecard"]), inside_pairs(scored)),
        "det": (curves.det(pooled, pairs) if of_a_list else None, on_pooled),
        "psychometric": (curves.psychometric(per_pair, scored["psychometric"]), scored.on_all),
        "calibration": (curves.calibration(stated), on_some),
        "series": (curves.series(scored.series), on_main),
        "conditions": (conditions.changes(scored), on_main),
        "sweeps": (conditions.sweeps(scored), on_main),
        "controls": (dots.controls(metrics), on_pooled),
        "transplants": (dots.transplants(scored["transplants"]), transplants.PAIRS),
        "groups": (dots.groups(scored), on_main),
        "agreement": (distributions.agreement(pooled, scored.scoring), on_pooled),
        "questions": (distributions.questions(scored["per_question"]), on_some),
        "cosines": (distributions.cosines(pairs, ordinary), scored.on_all),
    }


def _saved(figure: Figure, about: str) -> tuple[bytes, bytes]:
    """As PNG and as PDF. It is laid out once, which each file would otherwise do anew."""
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    with matplotlib.rc_context({"figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
        figure.savefig(png := io.BytesIO(), format="png", dpi=250, metadata={"Description": about})
        figure.savefig(
            pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None, "Subject": about}
        )
    return png.getvalue(), pdf.getvalue()
