"""The tables in which the stages meet. docs/outputs.md describes their columns."""

from dataclasses import dataclass, field

import polars as pl

Columns = dict[str, pl.DataType]

TEXT: pl.DataType = pl.String()
FLAG: pl.DataType = pl.Boolean()
NUMBER: pl.DataType = pl.Float64()
COUNT: pl.DataType = pl.Int64()

ALL = "All"  # The name under which metrics pool every setup.
CHECKS = ("copy", "misfit", "split_identity", "few_images")  # What `checks` and `flags` can hold.
MATCHED = "matched_"  # Starts the name of a column of pairs that holds what both images share.
UNFLAGGED = pl.col("checks").is_not_null() & pl.col("flags").is_null()  # Unchecked is not clean.

PAPERS_PROBES = ["identity", "attribute"]  # The others are controls.
# The probes, by what their `item` is.
ABOUT_AN_IMAGE = ["attribute", "blank"]
ABOUT_A_PAIR = [
    "identity",
    "swapped",
    "inverted",
    "paraphrase",
    "itself",
    "own_comparison",
    "intervention",
]
# The columns of answers that say what gave them.
ORIGIN = ["checkpoint", "revision", "layout", "packages", "device", "self_test"]


@dataclass(frozen=True)
class Schema:
    name: str
    required: Columns
    optional: Columns = field(default_factory=dict)
    key: tuple[str, ...] = ()  # No two rows may agree on all of these.
    may_be_empty: tuple[str, ...] = ()  # Required columns whose cells may be empty.
    aliases: dict[str, str] = field(default_factory=dict)  # Other headers for a column.

    @property
    def columns(self) -> Columns:
        return self.required | self.optional


MANIFEST = Schema(
    "manifest",
    {"image": TEXT, "identity": TEXT},
    key=("image",),
    aliases={"image_id": "image"},  # As in CelebA's files on Kaggle.
)

VECTORS = Schema(
    "vectors",
    {"image": TEXT, "embedder": TEXT},
    {"vector": pl.List(pl.Float32()), "problem": TEXT},
    key=("image",),
)

PAIRS = Schema(
    "pairs",
    {"pair_id": TEXT, "setup": TEXT, "image_a": TEXT, "image_b": TEXT, "same_identity": FLAG},
    {
        "identity_a": TEXT,
        "identity_b": TEXT,
        "cosine": NUMBER,
        "checks": TEXT,
        "flags": TEXT,
        "strategy": TEXT,
        "embedder": TEXT,
        "audit_embedder": TEXT,
        "threshold": NUMBER,
    },
    key=("pair_id",),
)

READY_MADE = Schema(
    "ready-made pairs",
    {"image_a": TEXT, "image_b": TEXT, "same_identity": FLAG},
    {"pair_id": TEXT, "setup": TEXT, "identity_a": TEXT, "identity_b": TEXT},
)

EXCLUSIONS = Schema(
    "exclusions", {}, {"image": TEXT, "pair_id": TEXT, "image_a": TEXT, "image_b": TEXT}
)

QUESTIONS = Schema(
    "questions",
    {"id": TEXT, "region": TEXT, "question": TEXT},
    {"celeba_attribute": TEXT},
    key=("id",),
)

REQUESTS = Schema(
    "requests",
    {"probe": TEXT, "item": TEXT, "images": pl.List(TEXT), "request": TEXT},
    {"question": TEXT, "variant": TEXT},
)

ANSWERS = Schema(
    "answers",
    {"model": TEXT, "probe": TEXT, "item": TEXT, "question": TEXT, "text": TEXT},
    {
        "variant": TEXT,
        "p_yes": NUMBER,
        "log_odds": NUMBER,
        "yes_no_mass": NUMBER,
        "finish_reason": TEXT,
        "prompt": TEXT,
        "prompt_tokens": COUNT,
        "cached_tokens": COUNT,
        "checkpoint": TEXT,
        "revision": TEXT,
        "layout": TEXT,
        "packages": TEXT,
        "device": TEXT,
        "self_test": TEXT,
        "tied": FLAG,
    },
    key=("model", "probe", "item", "question", "variant"),
    may_be_empty=("question", "text"),
)

PER_PAIR = Schema(
    "per_pair",
    {"model": TEXT, "pair_id": TEXT, "verdict": TEXT, "agreement": NUMBER, "coherent": FLAG},
    {
        "setup": TEXT,
        "same_identity": FLAG,
        "asked": FLAG,
        "agreed": COUNT,
        "compared": COUNT,
        "log_odds": NUMBER,
    },
    key=("model", "pair_id"),
    may_be_empty=("agreement", "coherent"),
)

ESTIMATE = {
    "metric": TEXT,
    "value": NUMBER,
    "ci_low": NUMBER,
    "ci_high": NUMBER,
    "n": COUNT,
    "reason": TEXT,
}
METRICS = Schema("metrics", {"model": TEXT, "setup": TEXT} | ESTIMATE)

# What `score` writes, by the file's name.
RESULTS = {
    "metrics": METRICS,
    "metrics_unflagged": METRICS,
    "baseline": METRICS,
    "per_pair": PER_PAIR,
    "per_question": Schema("per_question", {"model": TEXT, "question": TEXT} | ESTIMATE),
    "per_region": Schema("per_region", {"model": TEXT, "region": TEXT} | ESTIMATE),
    "groups": Schema(
        "groups",
        {"model": TEXT, "column": TEXT, "group": TEXT, "setup": TEXT} | ESTIMATE | {"small": FLAG},
    ),
    "comparisons": Schema(
        "comparisons",
        dict.fromkeys(["setup", "model_a", "model_b", "test"], TEXT)
        | dict.fromkeys(["only_a_right", "only_b_right"], COUNT)
        | dict.fromkeys(["difference", "p_value", "p_holm"], NUMBER),
    ),
    "readings": Schema(
        "readings",
        {"model": TEXT, "probe": TEXT}
        | dict.fromkeys(["answers", "yes", "no", "refusal", "unclear", "cut_off"], COUNT),
    ),
    "sweep": Schema(
        "sweep",
        {"model": TEXT}
        | dict.fromkeys(["tau_same", "tau_different", "coherence", "coherence_null"], NUMBER),
    ),
}
