"""The stores of vectors and of landmarks, keyed by weights and image content for all studies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from faceprobe.core.digests import digest
from faceprobe.tables.chunks import Chunks
from faceprobe.tables.columns import COUNT, FLAG, TEXT
from faceprobe.tables.schemas import FACES

# Raise this when a change to faceprobe alters an image's vector, its landmarks or its problem.
RECIPE = 1
LIBRARIES = ("insightface", "torch", "transformers")  # Their versions can alter a vector.

VECTORS: dict[str, pl.DataType] = {
    "key": TEXT,  # The SHA-256 of the image's file.
    "embedder": TEXT,
    "vector": pl.List(pl.Float32()),
    "landmarks": pl.List(pl.Float32()),  # x and y of the eyes, the nose and the mouth's corners.
    FACES: COUNT,
    "problem": TEXT,
}

LANDMARK_RECIPE = 1  # Raise this when a change to faceprobe alters an image's landmarks.
LANDMARK_COLUMNS: dict[str, pl.DataType] = {
    "key": TEXT,  # The SHA-256 of the image's file.
    "landmarks": pl.List(pl.Float32()),  # x and y of ArcFace's five. Null without a face.
    "outline": pl.List(pl.Float32()),  # x and y of 106 landmarks, if the study needs outlines.
    "was_read": FLAG,  # Null in a row that may stand for a failed read.
}


@dataclass(frozen=True)
class Weights:
    """Identifies an embedder, whether or not its files are on this machine."""

    model: Literal["arcface", "dinov2"]
    digest: str  # The digest of a folder's files, or else the Hub's commit.
    checkpoint: str | None = None  # Only DINOv2 has one, which is a part of its name.


def vector_store(
    work: Path, weights: Weights, pins: Mapping[str, str], aligned: bool = False
) -> Chunks:
    """Returns the store of the vectors that these weights give with the pinned libraries."""
    libraries = {name: pins[name] for name in LIBRARIES if name in pins}
    key_parts = [RECIPE, weights.digest, weights.checkpoint, libraries]
    if aligned:
        key_parts.append("aligned")
    key = digest(*key_parts)
    return Chunks(work / "vectors" / f"{weights.model}-{key[:16]}", VECTORS)


def edited_key(file: str, landmarks: list[float] | None) -> str:
    """Returns the key of an edited image's vector. Only ArcFace takes the landmarks."""
    return digest(file, landmarks)


def cache_misses(store: Chunks, images: Mapping[str, str | None]) -> dict[str, str]:
    """Returns one image for each key that the store lacks, by that key.

    `images` maps each image to its key, or to None if its file cannot be opened.
    """
    held = set(store.find(_keys(images.values()), ["key"])["key"])
    return {key: image for image, key in images.items() if key and key not in held}


def stored_vectors(store: Chunks, images: Mapping[str, str | None]) -> pl.DataFrame:
    """Returns each image's stored vector or else its problem. `images` maps images to keys."""
    table = pl.DataFrame({"image": list(images), "key": _keys(images.values())})
    rows = table.join(store.find(table["key"]), on="key", how="left", maintain_order="left")
    unopened = pl.when(pl.col("key").is_null()).then(pl.lit("unreadable: it cannot be opened"))
    return rows.with_columns(problem=pl.coalesce("problem", unopened))


def _keys(digests: Iterable[str | None]) -> pl.Series:
    return pl.Series(list(digests), dtype=TEXT)
