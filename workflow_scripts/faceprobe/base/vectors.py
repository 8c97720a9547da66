"""Arrays of embeddings, with a row for each image of a manifest."""

import io
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceprobe.base.atomic import write_bytes
from faceprobe.base.errors import UserError

Floats = NDArray[np.floating]

NO_DIRECTION = "its vector is zero or not finite"
ROWS_AT_ONCE = 1024


def open_vectors(path: Path, rows: int) -> Floats:
    try:
        vectors: Floats = np.lib.format.open_memmap(path, mode="r").view(np.ndarray)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}. Write it with numpy.save.") from error
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or len(vectors) != rows:
        raise UserError(
            f"{path} holds {vectors.dtype} in the shape {vectors.shape}. It needs one row of "
            f"numbers for each of the manifest's {rows:,} images, in the same order."
        )
    return vectors


def read_vectors(path: Path, manifest: pl.DataFrame) -> Floats:
    """The array of a .npy file, once it is known to hold a direction for each manifest row."""
    vectors = open_vectors(path, manifest.height)
    for row in np.flatnonzero(directionless(vectors)):
        raise UserError(
            f"{path}, row {row + 1}: the vector of {manifest['image'][int(row)]} is zero or not "
            "finite. Embed the image again, or remove it from both files."
        )
    return vectors


def write_vectors(vectors: Floats, path: Path) -> None:
    content = io.BytesIO()
    np.save(content, vectors)
    write_bytes(path, content.getvalue())


def directionless(vectors: Floats) -> NDArray[np.bool]:
    return np.asarray(~(np.isfinite(vectors).all(axis=1) & vectors.any(axis=1)))


def unit(vectors: Floats) -> Floats:
    """At length 1, in float32. A zero vector stays zero."""
    result = np.empty(vectors.shape, np.float32)
    for start in range(0, len(vectors), ROWS_AT_ONCE):
        wide = vectors[start : start + ROWS_AT_ONCE].astype(np.float64)
        lengths = np.sqrt(np.einsum("ij,ij->i", wide, wide))
        result[start : start + ROWS_AT_ONCE] = wide / np.where(lengths, lengths, 1)[:, None]
    return result
