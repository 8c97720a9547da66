"""The vector store: vectors and landmarks by embedder and image content, shared by all studies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from faceprobe.core.digests import digest
from faceprobe.tables.chunks import Chunks
from faceprobe.tables.columns import COUNT, TEXT
from faceprobe.tables.schemas import FACES

# Raise this when a change to faceprobe alters an image's vector, its landmarks or its problem.
RECIPE = 1
LIBRARIES = ("insightface", "torch", "transformers")  # Those that turn an image into numbers.

VECTORS: dict[str, pl.DataType] = {
    "key": TEXT,  # The SHA-256 of the image's file.
    "embedder": TEXT,
    "vector": pl.List(pl.Float32()),
    "landmarks": pl.List(pl.Float32()),  # x and y of the eyes, the nose and the mouth's corners.
    FACES: COUNT,
    "problem": TEXT,
}


@dataclass(frozen=True)
class Weights:
    """What an embedder is known by, whether or not its files are on this machine."""

    model: Literal["arcface", "dinov2"]
    digest: str  # Of a folder's files, or else the Hub's commit.
    checkpoint: str | None = None  # DINOv2's, which is a part of its name.


def vector_store(
    work: Path, weights: Weights, pins: Mapping[str, str], aligned: bool = False
) -> Chunks:
    libraries = {name: pins[name] for name in LIBRARIES if name in pins}
    key = digest(RECIPE, weights.digest, weights.checkpoint, libraries, *["aligned"] * aligned)
    return Chunks(work / "vectors" / f"{weights.model}-{key[:16]}", VECTORS)


def edited_key(file: str, landmarks: list[float] | None) -> str:
    """Returns the key of an edited image's vector. Only ArcFace takes the landmarks."""
    return digest(file, landmarks)


def lacking(store: Chunks, images: Mapping[str, str | None]) -> dict[str, str]:
    """From each image's digest: by digest, one image for each vector that is yet to be made."""
    held = set(store.find(_keys(images.values()), ["key"])["key"])
    return {key: image for image, key in images.items() if key and key not in held}


def stored_vectors(store: Chunks, images: Mapping[str, str | None]) -> pl.DataFrame:
    """A row for each image, with its vector or else its problem."""
    table = pl.DataFrame({"image": list(images), "key": _keys(images.values())})
    found = table.join(store.find(table["key"]), on="key", how="left", maintain_order="left")
    unopened = pl.when(pl.col("key").is_null()).then(pl.lit("unreadable: it cannot be opened"))
    return found.with_columns(problem=pl.coalesce("problem", unopened))


def _keys(digests: Iterable[str | None]) -> pl.Series:
    return pl.Series(list(digests), dtype=TEXT)
