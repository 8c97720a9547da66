"""What produced a set of results."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from typing import Any

import polars as pl

from faceprobe.analysis.answers.reader import Answers
from faceprobe.analysis.reasons import Caution, by_model
from faceprobe.config.scoring import Scoring
from faceprobe.core.digests import digest, source_digest
from faceprobe.core.version import VERSION
from faceprobe.tables.schemas import PAIRS

PACKAGES = ("numpy", "polars", "pyarrow", "scipy", "snakemake")


@dataclass(frozen=True)
class RunMetadata:
    """What the workflow knows about a run, and the pairs and answers do not show."""

    config: dict[str, Any]
    images: str  # The digest of the pairs' images.
    embedder_weights: dict[str, str]  # The digest of each embedder's weights, by its role.
    cautions: Sequence[Caution] = ()


def provenance(
    pairs: pl.DataFrame,
    answers: Answers,
    questions: pl.DataFrame,
    scoring: Scoring,
    metadata: RunMetadata | None,
    cautions: Sequence[Caution],
) -> dict[str, Any]:
    """Returns the content of provenance.json: the versions, digests, warnings and config."""
    return {
        "format": 1,
        "faceprobe": VERSION,
        "source_digest": source_digest(),
        "packages": {name: version(name) for name in PACKAGES},
        "embedders": _embedders(pairs),
        "models": answers.origins.to_dicts(),
        "digests": {
            "pairs": pairs_digest(pairs),
            "images": metadata.images if metadata else None,
            "questions": questions_digest(questions, answers),
            "embedder_weights": metadata.embedder_weights if metadata else None,
            "answers": answers.digests,
        },
        "warnings": [caution.sentence({}) for caution in cautions],
        "warnings_by_model": by_model(cautions, {}),
        "cautions": [caution._asdict() | {"models": list(caution.models)} for caution in cautions],
        "config": metadata.config if metadata else {"scoring": scoring.model_dump(mode="json")},
    }


def pairs_digest(pairs: pl.DataFrame) -> str:
    """Returns a digest of each pair's id, setup, images and truth, in order."""
    return sha256(pairs.select(*PAIRS.required).write_csv().encode()).hexdigest()


def questions_digest(questions: pl.DataFrame, answers: Answers) -> str | None:
    """Returns a digest of the texts of the attribute questions that were answered.

    Returns None if none was answered, or if `questions` lacks one that was.
    """
    asked: set[str] = set()
    for readings in answers.readings.values():
        asked.update(readings.filter(probe="attribute")["question"].unique())
    texts = {id_: text for id_, text in questions["id", "question"].rows() if id_ in asked}
    return digest(texts) if asked and len(texts) == len(asked) else None


def _embedders(pairs: pl.DataFrame) -> list[str]:
    """Returns the names of the embedders that chose or audited the pairs."""
    names = pl.concat([pairs["embedder"], pairs["audit_embedder"]])
    return names.drop_nulls().unique(maintain_order=True).to_list()
