"""Vectors that the user already has, in the form that an embedder gives."""

from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.core.images import on_disk
from faceprobe.embedding.store import VECTORS
from faceprobe.embedding.vectors import NO_DIRECTION, directionless, open_vectors


def vectors_from_file(path: Path, root: Path, images: pl.Series) -> pl.DataFrame:
    vectors = open_vectors(path, len(images)).astype(np.float32)
    problems = [
        NO_DIRECTION if lost else None if on_disk(root / image).is_file() else "no such file"
        for image, lost in zip(images, directionless(vectors), strict=True)
    ]
    table = pl.DataFrame({"vector": vectors, "problem": problems})
    table = table.with_columns(embedder=pl.lit(f"the vectors of {path.name}"))
    return table.select(pl.col(name).cast(VECTORS[name]) for name in table.columns)
