"""Arrays of embeddings with a row for each image of a manifest, from a file or an embedder."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceprobe.core.errors import UserError
from faceprobe.core.files import write_bytes
from faceprobe.core.images import on_disk
from faceprobe.embedding.store import VECTORS
from faceprobe.tables.columns import COUNT, TEXT
from faceprobe.tables.schemas import FACES, LANDMARKS

Floats = NDArray[np.floating]

NO_DIRECTION = "its vector is zero or not finite"
ROWS_AT_ONCE = 1024


NAME_COLUMNS = {"ranking": "embedder", "audit": "audit_embedder"}


def open_vectors(source: Path | Floats, rows: int) -> Floats:
    """Returns an array, or a .npy file mapped into memory, if it has `rows` rows of numbers."""
    vectors = _memory_map(source) if isinstance(source, Path) else source
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or len(vectors) != rows:
        raise UserError(
            f"{_source_name(source)} holds {vectors.dtype} in the shape {vectors.shape}. "
            f"It needs one row of numbers for each of the manifest's {rows:,} images, in the same "
            "order."
        )
    return vectors


def read_vectors(source: Path | Floats, manifest: pl.DataFrame) -> Floats:
    """Returns the vectors of an array or a .npy file, if each manifest row has a usable one."""
    vectors = open_vectors(source, manifest.height)
    is_directionless = directionless(vectors)
    if is_directionless.any():
        row = int(is_directionless.argmax())
        raise UserError(
            f"{_source_name(source)}, row {row + 1}: the vector of {manifest['image'][row]} is "
            "zero or not finite. Embed the image again, or remove it from both files."
        )
    return vectors


def _memory_map(path: Path) -> Floats:
    try:
        vectors: Floats = np.lib.format.open_memmap(path, mode="r").view(np.ndarray)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}. Write it with numpy.save.") from error
    return vectors


def _source_name(source: Path | Floats) -> str:
    return str(source) if isinstance(source, Path) else "The array of embeddings"


def write_vectors(vectors: Floats, path: Path) -> None:
    content = io.BytesIO()
    np.save(content, vectors)
    write_bytes(path, content.getvalue())


def directionless(vectors: Floats) -> NDArray[np.bool]:
    """Tells for each vector whether it is zero or not finite."""
    return np.asarray(~(np.isfinite(vectors).all(axis=1) & vectors.any(axis=1)))


def unit(vectors: Floats) -> Floats:
    """Returns the vectors scaled to length 1, in float32. A zero vector stays zero."""
    result = np.empty(vectors.shape, np.float32)
    for start in range(0, len(vectors), ROWS_AT_ONCE):
        wide = vectors[start : start + ROWS_AT_ONCE].astype(np.float64)
        lengths = np.sqrt(np.einsum("ij,ij->i", wide, wide))
        result[start : start + ROWS_AT_ONCE] = wide / np.where(lengths, lengths, 1)[:, None]
    return result


def vectors_from_file(path: Path, root: Path, images: pl.Series) -> pl.DataFrame:
    """Returns a user's .npy file as a table like an embedder's, with each image's problem."""
    vectors = open_vectors(path, len(images)).astype(np.float32)
    problems: list[str | None] = []
    for image, is_directionless in zip(images, directionless(vectors), strict=True):
        if is_directionless:
            problems.append(NO_DIRECTION)
        elif not on_disk(root / image).is_file():
            problems.append("no such file")
        else:
            problems.append(None)
    table = pl.DataFrame({"vector": vectors, "problem": problems})
    table = table.with_columns(embedder=pl.lit(f"the vectors of {path.name}"))
    return table.select(pl.col(name).cast(VECTORS[name]) for name in table.columns)


@dataclass(frozen=True)
class EmbeddedImages:
    manifest: pl.DataFrame  # It lists only the images that have every vector.
    vectors: dict[str, Floats]  # Each role's array has a row for each row of that manifest.
    left_out: pl.DataFrame  # The other images, with the `problem` of each.


def join_embeddings(
    manifest: pl.DataFrame, rows_by_role: Mapping[str, pl.DataFrame]
) -> EmbeddedImages:
    """Joins the embedders' results to the manifest, and leaves out each image that lacks a vector.

    A role is `ranking` or `audit`. Its table has an `embedder`, and a `vector` or a `problem`, for
    each manifest row. The first table that counted faces also gives the counts and the landmarks.
    """
    first_problem = pl.coalesce(table["problem"] for table in rows_by_role.values())
    problems = manifest.select("image", problem=first_problem)
    is_embedded = problems["problem"].is_null()
    if not is_embedded.any():
        raise UserError(
            f"No image could be embedded, such as {problems['image'][0]}: "
            f"{problems['problem'][0]}. Check that the dataset holds pictures of faces."
        )

    columns = [table["embedder"].alias(NAME_COLUMNS[role]) for role, table in rows_by_role.items()]
    for table in rows_by_role.values():
        if FACES in table and table[FACES].is_not_null().any():
            points = pl.col("landmarks").cast(pl.List(COUNT)).cast(pl.List(TEXT)).list.join(" ")
            columns.extend(table.select(FACES, points.alias(LANDMARKS)).get_columns())
            break

    vectors = {}
    for role, table in rows_by_role.items():
        lists = table["vector"].filter(is_embedded)
        vectors[role] = lists.list.to_array(len(lists[0])).to_numpy()
    return EmbeddedImages(
        manifest=manifest.with_columns(columns).filter(is_embedded),
        vectors=vectors,
        left_out=problems.filter(~is_embedded),
    )
