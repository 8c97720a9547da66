"""Each responder under each condition, against its plain answers on the same pairs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from faceprobe.analysis.answers.pair_sets import by_setup, is_pooled
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.cautions import Caution
from faceprobe.analysis.comparisons.models import holm
from faceprobe.analysis.metrics.baseline import embedder_readings
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.analysis.metrics.paper import why_empty
from faceprobe.analysis.statistics.paired import paired_difference
from faceprobe.tables.schemas import ALL, ORDINARY

Row = dict[str, Any]
Conditioned = Mapping[tuple[str, str], pl.DataFrame]  # Readings, by model and condition.
# The metrics of the report's two tables.
SHOWN_OF_VERDICTS, SHOWN_OF_ATTRIBUTES = ["accuracy", "auc", "criterion"], ["auc_agreement", "gap"]


def embedder_under_edits(pairs: pl.DataFrame, cosines: pl.DataFrame | None) -> Conditioned:
    """From its `cosine` for each `condition` and `pair_id`. Its threshold stays as it was."""
    if cosines is None:
        return {}
    cosines = cosines.filter(pl.col("seam").is_null())["condition", "pair_id", "cosine"]
    embedded = pairs.drop_nulls("cosine").drop("cosine")
    return {
        (embedder, name): readings
        for (name,), own in cosines.drop_nulls().partition_by("condition", as_dict=True).items()
        for embedder, readings in embedder_readings(embedded.join(own, on="pair_id")).items()
    }


def against_plain(under: Responses, plain: Responses, metrics: list[Metric]) -> Iterator[Row]:
    """A pair that either was not asked about leaves both. `p_holm` is yet to be `corrected`."""
    shared = plain.pairs.where(under.identity.asked & plain.identity.asked)
    plain, setups = replace(plain, pair_controls={}, image_controls={}), by_setup(shared)
    for setup, part in setups.items():
        pooled = under.on(setups[ALL if part.main.rows.size else ORDINARY])
        ours, theirs = under.on(part), plain.on(part)
        found = [(metric, estimate) for metric in metrics if (estimate := metric.measure(ours))]
        for metric, estimate in found:
            before = metric.measure(theirs)
            most = 1 if metric.unit == "percent" else math.inf
            difference = paired_difference(estimate, before, part.people, most) if before else {}
            marked = estimate.marked(why_empty(metric.name, estimate, pooled))
            row = {"setup": setup, "metric": metric.name, "p_holm": difference.pop("p_value", None)}
            yield row | marked.row() | difference


def corrected(table: pl.DataFrame, main_setup: str) -> pl.DataFrame:
    """By Holm's rule. A test that the report shows is corrected for those in its table.

    Any other can only be found by searching the whole file, and is corrected for all of it.
    """
    is_main, p_values = pl.col("setup") == main_setup, table["p_holm"].clone()
    shown = (is_main & pl.col("metric").is_in(m) for m in (SHOWN_OF_VERDICTS, SHOWN_OF_ATTRIBUTES))
    for family in pl.lit(True), *shown:
        tests = table.with_row_index().filter(family).drop_nulls("p_holm")
        p_values.scatter(tests["index"], holm(tests["p_holm"].to_list()))
    return table.with_columns(p_values)


def condition_notes(pairs: pl.DataFrame, conditioned: Conditioned) -> Iterator[Caution]:
    """A sentence on absent, unread or rushed verdicts, for all the models that share it."""
    models: dict[tuple[str, str], list[str]] = {}
    for (model, name), readings in conditioned.items():
        asked = readings.filter(probe="identity")
        verdicts = asked["reading"]
        counts = {
            "are left out of the comparison": pairs.height - asked["item"].n_unique(),
            "were refused": (verdicts == "refusal").sum(),
            "got an unclear answer": (verdicts == "unclear").sum(),
            "had their reasoning cut off": readings.filter(probe="reasoning")["cut_off"].sum(),
        }
        if listed := ", ".join(f"{count:,} {what}" for what, count in counts.items() if count):
            trials = f" in {len(verdicts):,} trials" * is_pooled(asked)
            told = f"of {pairs.height:,} pairs{trials}, {listed}."
            models.setdefault((name, told), []).append(model)
    for (name, told), alike in models.items():
        yield Caution.on_answers("unread", told, alike, name)
