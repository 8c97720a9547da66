"""What produced a set of results."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from typing import Any

import polars as pl

from faceprobe.analysis.answers.loading import Answers
from faceprobe.analysis.cautions import Caution, by_model
from faceprobe.config.study import Scoring
from faceprobe.core.digests import digest, source_digest
from faceprobe.core.version import VERSION
from faceprobe.tables.schemas import PAIRS

PACKAGES = ("numpy", "polars", "pyarrow", "scipy", "snakemake")


@dataclass(frozen=True)
class Made:
    """What the workflow knows of how it made the tables, and they do not show."""

    config: dict[str, Any]
    images: str  # The digest of the pairs' images.
    embedder_weights: dict[str, str]  # Their digests, by role.
    cautions: Sequence[Caution] = ()


def provenance(
    pairs: pl.DataFrame,
    answers: Answers,
    questions: pl.DataFrame,
    scoring: Scoring,
    made: Made | None,
    cautions: Sequence[Caution],
) -> dict[str, Any]:
    return {
        "format": 1,
        "faceprobe": VERSION,
        "source_digest": source_digest(),
        "packages": {name: version(name) for name in PACKAGES},
        "embedders": _embedders(pairs),
        "models": answers.origins.to_dicts(),
        "digests": {
            "pairs": pairs_digest(pairs),
            "images": made and made.images,
            "questions": questions_digest(questions, answers),
            "embedder_weights": made and made.embedder_weights,
            "answers": answers.digests,
        },
        "warnings": [each.sentence({}) for each in cautions],
        "warnings_by_model": by_model(cautions, {}),
        "cautions": [each._asdict() | {"models": list(each.models)} for each in cautions],
        "config": made.config if made else {"scoring": scoring.model_dump(mode="json")},
    }


def pairs_digest(pairs: pl.DataFrame) -> str:
    """Of each pair's id, setup, images and truth, in order."""
    return sha256(pairs.select(*PAIRS.required).write_csv().encode()).hexdigest()


def questions_digest(questions: pl.DataFrame, answers: Answers) -> str | None:
    """Of those that were answered, if the config has the text of them all."""
    attributes = (each.filter(probe="attribute") for each in answers.readings.values())
    asked = {id_ for each in attributes for id_ in each["question"].unique()}
    texts = {id_: text for id_, text in questions["id", "question"].rows() if id_ in asked}
    return digest(texts) if asked and len(texts) == len(asked) else None


def _embedders(pairs: pl.DataFrame) -> list[str]:
    names = pl.concat([pairs["embedder"], pairs["audit_embedder"]])
    return names.drop_nulls().unique(maintain_order=True).to_list()
