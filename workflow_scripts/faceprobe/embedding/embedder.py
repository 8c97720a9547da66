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
# Maps each edited image to its key in the store, and to any landmarks to align it by.
EditedImages = Mapping[str, tuple[str, list[float] | None]]
BATCH = 16
PART = 32 * BATCH  # So many images are stored together, and a killed job does them again.
OUTLINES_ARE_FOR = (
    "`controls.face_only`, `controls.transplant` and the edits `hide`, `keep` and `crop` need it. "
    "So does an edit of your own that takes landmarks. "
    "To do without `face_only`, set `controls: {face_only: false}`."
)


class Prepared(NamedTuple):
    pixels: Array  # The network's input.
    landmarks: list[float] | None = None
    faces: int | None = None  # How many the image shows.


class Embedder(Protocol):
    name: str

    def prepare(self, image: Image.Image) -> Prepared | None:
        """Returns the network's input for an image, or None if the image shows no face."""

    def aligned(self, image: Image.Image, landmarks: list[float]) -> Prepared:
        """Returns the input by known landmarks, since an edit may hide the face from a detector."""

    def embed(self, inputs: list[Array]) -> Array:
        """Returns one vector for each input, not yet scaled to length 1."""


def embed_in_parts(
    embedder: Embedder,
    root: Path,
    images: Sequence[str],
    workers: int,
    edited: EditedImages | None = None,
) -> Iterator[pl.DataFrame]:
    """Yields a table for each part of the images, with each image's vector or else its problem."""
    progress = Progress(f"Embedding with {embedder.name}", len(images))
    with ThreadPoolExecutor(workers) as pool:
        for part in _split(images, PART):
            tables = pool.map(
                partial(_embed_batch, embedder, root, edited or {}), _split(part, BATCH)
            )
            yield pl.concat(tables)
            progress.advance(len(part))


def _split(images: Sequence[str], size: int) -> list[Sequence[str]]:
    return [images[start : start + size] for start in range(0, len(images), size)]


def _embed_batch(
    embedder: Embedder, root: Path, edited: EditedImages, images: Sequence[str]
) -> pl.DataFrame:
    """Returns a row for each image, with its store key and its unit vector or else its problem."""
    rows: list[dict[str, Any]] = [{"image": image, "embedder": embedder.name} for image in images]
    faces: list[tuple[dict[str, Any], Prepared]] = []
    for row in rows:
        try:
            path = root / row["image"]
            content = read_image_bytes(path)
            if row["image"] in edited:
                row["key"], points = edited[row["image"]]
            else:
                row["key"], points = sha256(content).hexdigest(), None
            image = decode_image(content, path)
            prepared = embedder.aligned(image, points) if points else embedder.prepare(image)
            if prepared:
                faces.append((row, prepared))
            else:
                row["problem"] = "no face found"
        except UnreadableImage as error:
            # An edited image's key does not come from what was read, so no failure may be stored.
            if row["image"] in edited:
                raise
            row["problem"] = f"unreadable: {error.cause}"
    if faces:
        vectors = embedder.embed([prepared.pixels for _, prepared in faces])
        for (row, prepared), vector, is_directionless in zip(
            faces, vectors, directionless(vectors), strict=True
        ):
            row["landmarks"], row[FACES] = prepared.landmarks, prepared.faces
            if is_directionless:
                row["problem"] = NO_DIRECTION
            else:
                row["vector"] = (vector / np.linalg.norm(vector)).tolist()
    return pl.DataFrame(rows, schema={"image": TEXT} | VECTORS)
