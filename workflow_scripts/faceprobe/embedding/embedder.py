"""What an embedder is, and running one over a list of images."""

from collections.abc import Iterator, Sequence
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

    def embed(self, inputs: list[Array]) -> Array:
        """One vector per input, of any length."""


def embed_in_parts(
    embedder: Embedder, root: Path, images: Sequence[str], workers: int
) -> Iterator[pl.DataFrame]:
    """One row per image, with its vector or else its problem."""
    progress = Progress(f"Embedding with {embedder.name}", len(images))
    with ThreadPoolExecutor(workers) as pool:
        for part in _split(images, PART):
            tables = pool.map(partial(_embed_batch, embedder, root), _split(part, BATCH))
            yield pl.concat(tables)
            progress.advance(len(part))


def _split(images: Sequence[str], size: int) -> list[Sequence[str]]:
    return [images[start : start + size] for start in range(0, len(images), size)]


def _embed_batch(embedder: Embedder, root: Path, images: Sequence[str]) -> pl.DataFrame:
    rows: list[dict[str, Any]] = [{"image": image, "embedder": embedder.name} for image in images]
    faces: list[tuple[dict[str, Any], Prepared]] = []
    for row in rows:
        try:
            content = read_image_bytes(path := root / row["image"])
            row["key"] = sha256(content).hexdigest()
            if prepared := embedder.prepare(decode_image(content, path)):
                faces.append((row, prepared))
            else:
                row["problem"] = "no face found"
        except UnreadableImage as error:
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
