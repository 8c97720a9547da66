"""What an embedder is, and running one over a list of images."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image

from faceprobe.base.images import UnreadableImage, load_image
from faceprobe.base.progress import Progress
from faceprobe.base.schemas import VECTORS
from faceprobe.base.vectors import NO_DIRECTION, directionless

Array = NDArray[np.float32]

BATCH = 16


class Embedder(Protocol):
    name: str

    def prepare(self, image: Image.Image) -> Array | None:
        """The network's input for one image, or None if it shows no face."""

    def embed(self, inputs: list[Array]) -> Array:
        """One vector per input, of any length."""


def embed_images(
    embedder: Embedder, root: Path, images: Sequence[str], workers: int
) -> pl.DataFrame:
    """One row per image, with its vector or else its problem."""

    def embed_batch(batch: Sequence[str]) -> pl.DataFrame:
        inputs, problems = {}, {}
        for image in batch:
            try:
                prepared = embedder.prepare(load_image(root / image))
            except UnreadableImage as error:
                problems[image] = f"unreadable: {error.cause}"
                continue
            if prepared is None:
                problems[image] = "no face found"
            else:
                inputs[image] = prepared
        vectors = {}
        if inputs:
            raw = embedder.embed(list(inputs.values()))
            for image, vector, lost in zip(inputs, raw, directionless(raw), strict=True):
                if lost:
                    problems[image] = NO_DIRECTION
                else:
                    vectors[image] = (vector / np.linalg.norm(vector)).tolist()
        rows = [(image, embedder.name, vectors.get(image), problems.get(image)) for image in batch]
        return pl.DataFrame(rows, schema=VECTORS.columns, orient="row")

    progress = Progress(f"Embedding with {embedder.name}", len(images))
    tables = [pl.DataFrame(schema=VECTORS.columns)]
    batches = [images[start : start + BATCH] for start in range(0, len(images), BATCH)]
    with ThreadPoolExecutor(workers) as pool:
        for table in pool.map(embed_batch, batches):
            tables.append(table)
            progress.advance(table.height)
    return pl.concat(tables)
