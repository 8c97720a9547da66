"""Arrays of embeddings, with a row for each image of a manifest."""

import io
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceprobe.core.atomic import write_bytes
from faceprobe.core.errors import UserError

Floats = NDArray[np.floating]

NO_DIRECTION = "its vector is zero or not finite"
ROWS_AT_ONCE = 1024


def open_vectors(source: Path | Floats, rows: int) -> Floats:
    vectors = _mapped(source) if isinstance(source, Path) else source
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or len(vectors) != rows:
        raise UserError(
            f"{_name(source)} holds {vectors.dtype} in the shape {vectors.shape}. It needs one row "
            f"of numbers for each of the manifest's {rows:,} images, in the same order."
        )
    return vectors


def read_vectors(source: Path | Floats, manifest: pl.DataFrame) -> Floats:
    """An array or a .npy file's, once it is known to hold a direction for each manifest row."""
    vectors = open_vectors(source, manifest.height)
    if (lost := directionless(vectors)).any():
        row = int(lost.argmax())
        raise UserError(
            f"{_name(source)}, row {row + 1}: the vector of {manifest['image'][row]} is zero or "
            "not finite. Embed the image again, or remove it from both files."
        )
    return vectors


def _mapped(path: Path) -> Floats:
    try:
        vectors: Floats = np.lib.format.open_memmap(path, mode="r").view(np.ndarray)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}. Write it with numpy.save.") from error
    return vectors


def _name(source: Path | Floats) -> str:
    return str(source) if isinstance(source, Path) else "The array of embeddings"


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
