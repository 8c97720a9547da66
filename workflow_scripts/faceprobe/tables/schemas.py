"""The tables in which the stages meet. docs/outputs.md describes their columns."""

import re
from dataclasses import dataclass, field

import polars as pl

from faceprobe.tables.columns import (
    Column,
    count,
    flag,
    identity,
    image,
    item,
    lower_case,
    number,
    rating_scale,
    reading,
    responder,
    text,
    verbatim,
)

ALL = "All"  # The name under which metrics pool the setups.
PAPERS_SETUPS = ["SameDiff", "SameSim", "DiffSim", "DiffDiff"]
ORDINARY, ORDINARY_SETUPS = "Ordinary", ["OrdinarySame", "OrdinaryDifferent"]  # A pool, its setups.
# What `checks` and `flags` can hold.
CHECKS = ("copy", "misfit", "split_identity", "merged_identity", "few_images", "several_faces")
FACES = "faces_found"  # The manifest's column for how many faces an image shows.
LANDMARKS = "face_landmarks"  # Its column for the x and y of five landmarks, with spaces between.
MATCHED = "matched_"  # Starts the name of a column of pairs that holds what both images share.
UNFLAGGED = pl.col("checks").is_not_null() & pl.col("flags").is_null()  # Unchecked is not clean.
PLAIN = pl.col("condition").is_null()  # Selects the baseline answers or requests.
FILTERED = "content_filter"  # The `finish_reason` of an answer that a server's filter stopped.
FAILED = "failed"  # The `finish_reason` where a server could not answer. It is asked again.
# The columns of answers that say what gave them.
ORIGIN = [
    *("checkpoint", "revision", "adapter", "sampling"),
    *("layout", "packages", "device", "self_test", "self_test_tolerance"),
    *("served_as", "asked_on", "may_blur"),
]
# The columns that tell apart a responder's answers to one request. Mostly they are empty.
TRIAL: dict[str, Column] = {"observer": responder, "seed": count, "repeat": count}


def in_all(table: pl.DataFrame) -> pl.Series:
    """Marks the rows that `All` pools. Ordinary pairs stay out, unless there are no others."""
    ordinary = table["setup"].is_in(ORDINARY_SETUPS)
    return ordinary if ordinary.all() else ~ordinary


def main_setup(pairs: pl.DataFrame) -> str:
    """Returns the name of the pool that says most about a model: the ordinary pairs, if any."""
    return ORDINARY if pairs["setup"].is_in(ORDINARY_SETUPS).any() else ALL


def chosen_by_cosine(pairs: pl.DataFrame) -> pl.Series:
    """Marks the pairs that were chosen by their cosine, as the column `by_cosine` says.

    Where that is empty, a pair counts if it is in one of the paper's setups, or if one of
    faceprobe's strategies chose it for a setup that is not ordinary.
    """
    setup = pl.col("setup")
    by_a_strategy = (
        pl.col("strategy").is_in(["verified", "published", "extremes", "band"]).fill_null(False)
    )
    likely = setup.is_in(PAPERS_SETUPS) | (by_a_strategy & ~setup.is_in(ORDINARY_SETUPS))
    return pairs.select(pl.col("by_cosine").fill_null(likely)).to_series()


def scale_name(low: int, high: int) -> str:
    """Returns a scale as the column `rating_scale` has it. A spreadsheet takes 1-7 for a date."""
    return f"{low} to {high}"


def ends_of(scale: str) -> tuple[int, int]:
    """Returns the lowest and the highest rating of a scale such as "1 to 7"."""
    low, _, high = scale.partition(" to ")
    return int(low), int(high)


def column_name(header: str) -> str:
    """Returns a header in lower case, with underscores for its spaces and hyphens."""
    return re.sub(r"[\s-]+", "_", header.strip().lower())


@dataclass(frozen=True)
class Schema:
    name: str
    required: dict[str, Column]
    optional: dict[str, Column] = field(default_factory=dict)
    key: tuple[str, ...] = ()  # No two rows may agree on all of these.
    may_be_empty: tuple[str, ...] = ()  # Required columns whose cells may be empty.
    may_have_no_rows: bool = False
    aliases: dict[str, str] = field(default_factory=dict)  # Other headers for a column.

    @property
    def columns(self) -> dict[str, pl.DataType]:
        return {name: column.dtype for name, column in (self.required | self.optional).items()}


MANIFEST = Schema(
    "manifest",
    {"image": image, "identity": identity},
    key=("image",),
    aliases={"image_id": "image"},  # As in CelebA's files on Kaggle.
)

PAIRS = Schema(
    "pairs",
    {"pair_id": text, "setup": text, "image_a": image, "image_b": image, "same_identity": flag},
    {
        "identity_a": identity,
        "identity_b": identity,
        "cosine": number,
        "checks": text,
        "flags": text,
        "strategy": text,
        "embedder": text,
        "audit_embedder": text,
        "threshold": number,
        "by_cosine": flag,
    },
    key=("pair_id",),
)

READY_MADE = Schema(
    "ready-made pairs",
    {"image_a": image, "image_b": image, "same_identity": flag},
    dict.fromkeys(["pair_id", "setup"], text)
    | dict.fromkeys(["identity_a", "identity_b"], identity)
    | {"by_cosine": flag, "strategy": text},
)

GIVEN_PAIRS = Schema("pairs", READY_MADE.required, READY_MADE.optional | PAIRS.optional)

EXCLUSIONS = Schema(
    "exclusions",
    {},
    {"image": image, "pair_id": text, "image_a": image, "image_b": image, "identity": identity},
)

QUESTIONS = Schema(
    "questions",
    {"id": text, "region": text, "question": text},
    {"celeba_attribute": text},
    key=("id",),
)

ANSWERS = Schema(
    "answers",
    {"model": responder, "probe": lower_case, "item": item, "question": text, "text": verbatim},
    {
        "variant": text,
        "condition": text,
        "p_yes": number,
        "log_odds": number,
        "yes_no_mass": number,
        "finish_reason": text,
        "prompt": verbatim,
        "prompt_tokens": count,
        "cached_tokens": count,
        "checkpoint": text,
        "revision": text,
        "layout": text,
        "packages": text,
        "device": text,
        "self_test": text,
        "self_test_tolerance": number,
        "tied": flag,
        "adapter": text,
        "sampling": text,
        "served_as": text,
        "asked_on": text,
        "may_blur": flag,
        "rating_scale": rating_scale,
        "mean_rating": number,
        "with_confidence": flag,
        "confidence": number,
        "confidence_level": number,
        **TRIAL,
    },
    key=("model", "probe", "item", "question", "variant", "condition", *TRIAL),
    may_be_empty=("question", "text"),
)

OVERRIDES = Schema(
    "readings",
    {"text": verbatim, "reading": reading},
    {"probe": lower_case, "question": text},
    may_be_empty=("reading",),
    may_have_no_rows=True,
)
UNCLEAR = Schema(
    "unclear texts",
    {"text": verbatim, "count": count, "probe": lower_case, "question": text, "reading": reading},
)

COSINES = Schema(
    "edited cosines",
    {"condition": text, "pair_id": text} | dict.fromkeys(["cosine", "likeness", "seam"], number),
    key=("condition", "pair_id"),
    may_be_empty=("cosine", "likeness", "seam"),
    may_have_no_rows=True,
)

PER_PAIR = Schema(
    "per_pair",
    {"model": text, "pair_id": text, "verdict": text, "agreement": number, "coherent": flag},
    {
        "setup": text,
        "same_identity": flag,
        "asked": flag,
        "agreed": count,
        "compared": count,
        "log_odds": number,
        "cosine": number,
        "shown": flag,
        "evidence": number,
        **TRIAL,
        "image_a": image,
        "image_b": image,
    },
    key=("model", "pair_id", *TRIAL),
    may_be_empty=("agreement", "coherent"),
)

MEASURED = {"value": number, "ci_low": number, "ci_high": number, "n": count, "reason": text}
ESTIMATE = {"metric": text} | MEASURED
CODES = {"reason_code": text, "interval_method": text}
METRICS = Schema("metrics", {"model": text, "setup": text} | ESTIMATE, CODES)

# What `score` writes, by the file's name.
RESULTS = {
    "scorecard": Schema(
        "scorecard",
        dict.fromkeys(["model", "question", "answer"], text) | MEASURED | {"conclusion": text},
        dict.fromkeys(["rank_best", "rank_worst", "pairs_needed"], count)
        | CODES
        | dict.fromkeys(["span_low", "span_high"], number),
    ),
    "inside": Schema(
        "inside",
        dict.fromkeys(["model", "condition", "stage"], text)
        | {"layer": count, "readout": text}
        | MEASURED,
        CODES,
    ),
    "diagnosis": Schema("diagnosis", dict.fromkeys(["model", "diagnosis", "reason"], text)),
    "familiar": Schema(
        "familiar", dict.fromkeys(["model", "pairs", "question"], text) | MEASURED, CODES
    ),
    "calibration": Schema(
        "calibration", {"model": text, "condition": text, "confidence": number} | MEASURED, CODES
    ),
    "error_consistency": Schema(
        "error_consistency", dict.fromkeys(["panel", "model", "setup"], text) | MEASURED, CODES
    ),
    "psychometric": Schema("psychometric", {"model": text} | ESTIMATE, CODES),
    "group_differences": Schema(
        "group_differences",
        dict.fromkeys(["model", "column", "group_a", "group_b", "metric"], text)
        | dict.fromkeys(["value_a", "value_b", "difference", "ci_low", "ci_high"], number)
        | dict.fromkeys(["p_value", "p_holm"], number),
        {"setup": text},
    ),
    "conditions": Schema(
        "conditions",
        dict.fromkeys(["model", "condition", "setup"], text)
        | {name: column for name, column in ESTIMATE.items() if name != "reason"}
        | dict.fromkeys(["difference", "difference_low", "difference_high", "p_holm"], number)
        | {"reason": text},
        CODES,
    ),
    "transplants": Schema(
        "transplants",
        dict.fromkeys(["model", "part", "measure"], text) | MEASURED,
        CODES,
    ),
    "metrics": METRICS,
    "metrics_unflagged": METRICS,
    "baseline": METRICS,
    "per_pair": PER_PAIR,
    "per_question": Schema("per_question", {"model": text, "question": text} | ESTIMATE, CODES),
    "per_region": Schema("per_region", {"model": text, "region": text} | ESTIMATE, CODES),
    "groups": Schema(
        "groups",
        {"model": text, "column": text, "group": text, "setup": text} | ESTIMATE | {"small": flag},
        CODES,
    ),
    "comparisons": Schema(
        "comparisons",
        dict.fromkeys(["setup", "model_a", "model_b", "test"], text)
        | dict.fromkeys(["only_a_right", "only_b_right"], count)
        | dict.fromkeys(["difference", "p_value", "p_holm"], number)
        | {"n": count},
        {"ahead": text},
    ),
    "readings": Schema(
        "readings",
        {"model": text, "probe": lower_case}
        | dict.fromkeys(["answers", "yes", "no", "refusal", "unclear", "cut_off"], count),
    ),
    "unclear": UNCLEAR,
    "settled": UNCLEAR,
    "sweep": Schema(
        "sweep",
        {"model": text}
        | dict.fromkeys(["tau_same", "tau_different", "coherence", "coherence_null"], number),
    ),
}
