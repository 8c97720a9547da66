"""`faceprobe step gather-*`: joining the outputs of a step's shards."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import polars as pl
from typer import Option

from faceprobe.base.errors import UserError
from faceprobe.base.manifests import IMAGES
from faceprobe.base.progress import say
from faceprobe.base.schemas import ANSWERS
from faceprobe.base.tables import from_parquet, read_table, write_table
from faceprobe.base.vectors import write_vectors


def gather_vectors(
    shards: list[Path],
    manifest: Annotated[Path, Option()],
    embedded: Annotated[Path, Option(help="Where to write the manifest of the embedded images.")],
    vectors: Annotated[list[Path], Option(help="Where to write each role's vectors, as .npy.")],
    left_out: Annotated[Path, Option(help="Where to list the other images.")],
) -> None:
    """Split the images into those with every vector and those left out.

    A shard's folder is named for its role. The ranking embedder's come first.
    """
    images = read_table(manifest, IMAGES)
    roles = [
        images.select("image").join(_joined(list(group)), on="image", maintain_order="left")
        for _, group in groupby(shards, key=lambda shard: shard.parent)
    ]
    problems = images.select("image", problem=pl.coalesce(role["problem"] for role in roles))
    good = problems["problem"].is_null()
    failed = problems.filter(~good)
    for problem, count in failed["problem"].value_counts(sort=True).head(5).rows():
        say(f"Left out {count:,} of {images.height:,} images, listed in {left_out}: {problem}.")
    if not good.any():
        raise UserError(
            "No image could be embedded. Check that the dataset holds pictures of faces."
        )
    for role, path, column in zip(roles, vectors, ["embedder", "audit_embedder"], strict=False):
        found = role["vector"].filter(good)
        write_vectors(found.list.to_array(len(found[0])).to_numpy(), path)
        images = images.with_columns(role["embedder"].alias(column))
    write_table(images.filter(good), embedded)
    write_table(failed, left_out)


def gather_answers(shards: list[Path], out: Annotated[Path, Option()]) -> None:
    """Join a model's answers. An image that is in two shards keeps the first one's."""
    write_table(_joined(shards).unique(ANSWERS.key, keep="first", maintain_order=True), out)


def _joined(shards: list[Path]) -> pl.DataFrame:
    return pl.concat(from_parquet(shard.read_bytes(), shard) for shard in shards)
