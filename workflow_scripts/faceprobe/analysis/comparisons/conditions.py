"""Each responder under each condition, against its baseline answers on the same pairs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from faceprobe.analysis.answers.pair_sets import by_setup, is_pooled
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.comparisons.models import holm
from faceprobe.analysis.metrics.baseline import embedder_readings
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.analysis.metrics.paper import why_uninformative
from faceprobe.analysis.reasons import Caution
from faceprobe.analysis.statistics.intervals import paired_difference
from faceprobe.tables.schemas import ALL, ORDINARY

Row = dict[str, Any]
Conditioned = Mapping[tuple[str, str], pl.DataFrame]  # It holds readings by model and condition.
# The report's two tables of conditions show these metrics.
SHOWN_OF_VERDICTS, SHOWN_OF_ATTRIBUTES = ["accuracy", "auc", "criterion"], ["auc_agreement", "gap"]


def embedder_under_edits(pairs: pl.DataFrame, cosines: pl.DataFrame | None) -> Conditioned:
    """Returns the embedder's verdicts on the edited pairs, by embedder and condition.

    They come from the edited pairs' `cosines`, at the threshold of the unedited pairs.
    """
    if cosines is None:
        return {}
    # Only a transplant has a seam, and transplants are scored apart.
    cosines = cosines.filter(pl.col("seam").is_null())["condition", "pair_id", "cosine"]
    embedded = pairs.drop_nulls("cosine").drop("cosine")
    result = {}
    for (name,), edited in cosines.drop_nulls().partition_by("condition", as_dict=True).items():
        for embedder, readings in embedder_readings(embedded.join(edited, on="pair_id")).items():
            result[embedder, name] = readings
    return result


def against_baseline(under: Responses, baseline: Responses, metrics: list[Metric]) -> Iterator[Row]:
    """Yields each metric `under` a condition, by setup, with its difference from the `baseline`.

    Only the pairs that were asked both ways count. `p_holm` holds the uncorrected p-value, until
    `with_holm_correction` has seen all models' rows.
    """
    setups = by_setup(baseline.pairs.where(under.identity.asked & baseline.identity.asked))
    baseline = replace(baseline, pair_controls={}, image_controls={})
    for setup, pairs in setups.items():
        pooled = under.on(setups[ALL if pairs.main.rows.size else ORDINARY])
        with_condition, without_condition = under.on(pairs), baseline.on(pairs)
        # One side is measured in full first, since some metrics cache only their last responses.
        estimates = [metric.measure(with_condition) for metric in metrics]
        for metric, estimate in zip(metrics, estimates, strict=True):
            if estimate is None:
                continue
            before = metric.measure(without_condition)
            limit = 1 if metric.unit == "percent" else math.inf
            difference = paired_difference(estimate, before, pairs.people, limit) if before else {}
            marked = estimate.marked(why_uninformative(metric.name, estimate, pooled))
            row = {"setup": setup, "metric": metric.name, "p_holm": difference.pop("p_value", None)}
            yield row | marked.row() | difference


def with_holm_correction(table: pl.DataFrame, main_setup: str) -> pl.DataFrame:
    """Corrects the p-values in the column `p_holm` of the table of conditions, by Holm's rule.

    A test that the report shows is corrected for the others in its table there. Any other test can
    only be found by searching the whole file, and is corrected for all of it.
    """
    families = [pl.lit(True)]  # A later family overwrites what an earlier one gave its tests.
    for shown in SHOWN_OF_VERDICTS, SHOWN_OF_ATTRIBUTES:
        families.append((pl.col("setup") == main_setup) & pl.col("metric").is_in(shown))
    p_values = table["p_holm"].clone()
    for family in families:
        tests = table.with_row_index().filter(family).drop_nulls("p_holm")
        p_values.scatter(tests["index"], holm(tests["p_holm"].to_list()))
    return table.with_columns(p_values)


def condition_notes(pairs: pl.DataFrame, conditioned: Conditioned) -> Iterator[Caution]:
    """Yields warnings of absent, refused, unclear or cut-off verdicts under each condition.

    Models with the same counts share one warning.
    """
    models_by_note: dict[tuple[str, str], list[str]] = {}
    for (model, condition), readings in conditioned.items():
        asked = readings.filter(probe="identity")
        verdicts = asked["reading"]
        counts = {
            "are left out of the comparison": pairs.height - asked["item"].n_unique(),
            "were refused": (verdicts == "refusal").sum(),
            "got an unclear answer": (verdicts == "unclear").sum(),
            "had their reasoning cut off": readings.filter(probe="reasoning")["cut_off"].sum(),
        }
        listed = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        if listed:
            trials = f" in {len(verdicts):,} trials" if is_pooled(asked) else ""
            note = f"of {pairs.height:,} pairs{trials}, {listed}."
            models_by_note.setdefault((condition, note), []).append(model)
    for (condition, note), models in models_by_note.items():
        yield Caution.on_answers("unread", note, models, condition)
