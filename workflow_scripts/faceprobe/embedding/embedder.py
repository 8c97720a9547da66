"""What an embedder is, and running one over a list of images."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image

from faceprobe.core.images import UnreadableImage, decode_image, read_image_bytes
from faceprobe.core.progress import Progress
from faceprobe.embedding.store import VECTORS
from faceprobe.embedding.vectors import NO_DIRECTION, directionless
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import FACES

Array = NDArray[np.float32]
# For edited images: each one's key in the store, and any landmarks to align it by.
Given = Mapping[str, tuple[str, list[float] | None]]
BATCH = 16
PART = 32 * BATCH  # Images that are stored together, and that a killed job does again.


class Prepared(NamedTuple):
    pixels: Array  # The network's input.
    landmarks: list[float] | None = None
    faces: int | None = None  # How many the image shows.


class Embedder(Protocol):
    name: str

    def prepare(self, image: Image.Image) -> Prepared | None:
        """None if the image shows no face."""

    def aligned(self, image: Image.Image, landmarks: list[float]) -> Prepared:
        """For an edited image, whose face may no longer be found."""

    def embed(self, inputs: list[Array]) -> Array:
        """One vector per input, of any length."""


def embed_in_parts(
    embedder: Embedder,
    root: Path,
    images: Sequence[str],
    workers: int,
    given: Given | None = None,
) -> Iterator[pl.DataFrame]:
    """One row per image, with its vector or else its problem."""
    progress = Progress(f"Embedding with {embedder.name}", len(images))
    with ThreadPoolExecutor(workers) as pool:
        for part in _split(images, PART):
            tables = pool.map(
                partial(_embed_batch, embedder, root, given or {}), _split(part, BATCH)
            )
            yield pl.concat(tables)
            progress.advance(len(part))


def _split(images: Sequence[str], size: int) -> list[Sequence[str]]:
    return [images[start : start + size] for start in range(0, len(images), size)]


def _embed_batch(
    embedder: Embedder, root: Path, given: Given, images: Sequence[str]
) -> pl.DataFrame:
    rows: list[dict[str, Any]] = [{"image": image, "embedder": embedder.name} for image in images]
    faces: list[tuple[dict[str, Any], Prepared]] = []
    for row in rows:
        try:
            content = read_image_bytes(path := root / row["image"])
            row["key"], points = given.get(row["image"]) or (sha256(content).hexdigest(), None)
            image = decode_image(content, path)
            if prepared := embedder.aligned(image, points) if points else embedder.prepare(image):
                faces.append((row, prepared))
            else:
                row["problem"] = "no face found"
        except UnreadableImage as error:
            if row["image"] in given:  # Its key is not of what was read, so this must not be kept.
                raise
            row["problem"] = f"unreadable: {error.cause}"
    if faces:
        raw = embedder.embed([prepared.pixels for _, prepared in faces])
        for (row, prepared), vector, lost in zip(faces, raw, directionless(raw), strict=True):
            row["landmarks"], row[FACES] = prepared.landmarks, prepared.faces
            if lost:
                row["problem"] = NO_DIRECTION
            else:
                row["vector"] = (vector / np.linalg.norm(vector)).tolist()
    return pl.DataFrame(rows, schema={"image": TEXT} | VECTORS)
