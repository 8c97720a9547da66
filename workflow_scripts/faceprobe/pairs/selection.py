"""From a manifest and its vectors to the table of pairs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.base.config import Pairs
from faceprobe.base.delimited import column_name
from faceprobe.base.digests import digest
from faceprobe.base.errors import UserError, suggestion
from faceprobe.base.schemas import PAIRS
from faceprobe.pairs.extremes import extremes
from faceprobe.pairs.scan import Floats, Indices, Pool


def pair_id(image_a: str, image_b: str) -> str:
    """The letter keeps a spreadsheet from reading an id such as 12e345 as a number."""
    return "p" + digest(*sorted((image_a, image_b)))[:14]


def select_pairs(manifest: pl.DataFrame, vectors: Floats, settings: Pairs) -> pl.DataFrame:
    pool = Pool(
        vectors,
        identity=_codes(manifest, ["identity"]),
        stratum=_codes(manifest, matched_columns(manifest, settings.match)),
    )
    rows = []
    for pick in extremes(pool, settings.per_setup):
        a, b = (manifest.row(row, named=True) for row in (pick.first, pick.second))
        rows.append(
            {
                "pair_id": pair_id(a["image"], b["image"]),
                "setup": pick.setup,
                "image_a": a["image"],
                "image_b": b["image"],
                "same_identity": a["identity"] == b["identity"],
                "identity_a": a["identity"],
                "identity_b": b["identity"],
                "cosine": pick.cosine,
                "embedder": a.get("embedder"),
            }
        )
    return pl.DataFrame(rows, schema=PAIRS.columns)


def matched_columns(manifest: pl.DataFrame, match: Sequence[str]) -> list[str]:
    columns = list(dict.fromkeys(map(column_name, match)))
    for column in columns:
        if column not in manifest.columns:
            raise UserError(
                f"Cannot match on {column!r}: the manifest has no such column. "
                f"{suggestion(column, manifest.columns)} To match on nothing, leave out --match "
                "or set `pairs.match: []`."
            )
        for image in manifest.filter(pl.col(column).is_null())["image"]:
            raise UserError(
                f"Cannot match on {column!r}: it is empty for {image} in the manifest. "
                "Fill it in, or do not match on it."
            )
    return columns


def read_vectors(path: Path, manifest: pl.DataFrame) -> Floats:
    """The array of a .npy file, once it is known to hold a direction for each manifest row."""
    try:
        vectors: Floats = np.lib.format.open_memmap(path, mode="r").view(np.ndarray)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}. Write it with numpy.save.") from error
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or len(vectors) != manifest.height:
        raise UserError(
            f"{path} holds {vectors.dtype} in the shape {vectors.shape}. It needs one row of "
            f"numbers for each of the manifest's {manifest.height:,} images, in the same order."
        )
    for row in np.flatnonzero(~(np.isfinite(vectors).all(axis=1) & vectors.any(axis=1))):
        raise UserError(
            f"{path}, row {row + 1}: the vector of {manifest['image'][int(row)]} is zero or not "
            "finite. Embed the image again, or remove it from both files."
        )
    return vectors


def _codes(manifest: pl.DataFrame, columns: list[str]) -> Indices:
    """A number per row, from 0, that is equal where the columns are."""
    if not columns:
        return np.zeros(manifest.height, dtype=np.intp)
    ranks = manifest.select(pl.struct(columns).rank("dense")).to_series()
    return ranks.to_numpy().astype(np.intp) - 1
