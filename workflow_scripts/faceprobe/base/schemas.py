"""The tables in which the stages meet. docs/outputs.md describes their columns."""

from dataclasses import dataclass, field

import polars as pl

Columns = dict[str, pl.DataType]

TEXT, FLAG, NUMBER, COUNT = pl.String(), pl.Boolean(), pl.Float64(), pl.Int64()

ALL = "All"  # The name under which metrics pool every setup.
CHECKS = ("copy", "misfit", "split_identity", "few_images")  # What `checks` and `flags` can hold.
MATCHED = "matched_"  # Starts the name of a column of pairs that holds what both images share.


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
    {"probe": TEXT, "item": TEXT, "question": TEXT, "images": pl.List(TEXT), "request": TEXT},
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
    },
    key=("model", "probe", "item", "question", "variant"),
    may_be_empty=("question", "text"),
)

PER_PAIR = Schema(
    "per_pair",
    {"model": TEXT, "pair_id": TEXT, "verdict": TEXT, "agreement": NUMBER, "coherent": FLAG},
    {"setup": TEXT, "same_identity": FLAG, "asked": FLAG, "agreed": COUNT, "compared": COUNT},
    key=("model", "pair_id"),
    may_be_empty=("agreement", "coherent"),
)

METRICS = Schema(
    "metrics",
    {
        "model": TEXT,
        "setup": TEXT,
        "metric": TEXT,
        "value": NUMBER,
        "ci_low": NUMBER,
        "ci_high": NUMBER,
        "n": COUNT,
        "reason": TEXT,
    },
    key=("model", "setup", "metric"),
    may_be_empty=("value", "ci_low", "ci_high", "reason"),
)
