"""`faceprobe step gather-*`: joining the outputs of a step's shards."""

import io
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from typer import Option

from faceprobe.base.atomic import write_bytes
from faceprobe.base.errors import UserError
from faceprobe.base.progress import say
from faceprobe.base.schemas import ANSWERS, MANIFEST
from faceprobe.base.tables import from_parquet, read_table, write_table


def gather_vectors(
    shards: list[Path],
    manifest: Annotated[Path, Option()],
    embedded: Annotated[Path, Option(help="Where to write the manifest of the embedded images.")],
    vectors: Annotated[Path, Option(help="Where to write their vectors, as .npy.")],
    left_out: Annotated[Path, Option(help="Where to list the other images.")],
) -> None:
    """Split the images into those with a vector and those left out."""
    table = read_table(manifest, MANIFEST).join(_joined(shards), on="image", maintain_order="left")
    failed = table.filter(pl.col("problem").is_not_null()).select("image", "problem")
    good = table.filter(pl.col("problem").is_null())
    for problem, count in failed["problem"].value_counts(sort=True).head(5).rows():
        say(f"Left out {count:,} of {table.height:,} images, listed in {left_out}: {problem}.")
    if good.is_empty():
        raise UserError(
            "No image could be embedded. Check that the dataset holds pictures of faces."
        )
    array = io.BytesIO()
    np.save(array, good["vector"].list.to_array(len(good["vector"][0])).to_numpy())
    write_bytes(vectors, array.getvalue())
    write_table(good.drop("vector", "problem"), embedded)
    write_table(failed, left_out)


def gather_answers(shards: list[Path], out: Annotated[Path, Option()]) -> None:
    """Join a model's answers. An image that is in two shards keeps the first one's."""
    write_table(_joined(shards).unique(ANSWERS.key, keep="first", maintain_order=True), out)


def _joined(shards: list[Path]) -> pl.DataFrame:
    return pl.concat(from_parquet(shard.read_bytes(), shard) for shard in shards)
