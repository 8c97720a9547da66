"""From a manifest and each embedder's rows to the images that pairs can be made of."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.embedding.vectors import Floats
from faceprobe.tables.columns import COUNT, TEXT
from faceprobe.tables.schemas import FACES, LANDMARKS

NAME_COLUMNS = {"ranking": "embedder", "audit": "audit_embedder"}


@dataclass(frozen=True)
class Embedded:
    manifest: pl.DataFrame  # Of the images that have every vector.
    vectors: dict[str, Floats]  # By role, with a row for each of those.
    left_out: pl.DataFrame  # The other images, with the `problem` of each.


def embedded(manifest: pl.DataFrame, found: Mapping[str, pl.DataFrame]) -> Embedded:
    """`found` has, by role, an `embedder` and a `vector` or a `problem` for each manifest row."""
    problems = manifest.select("image", problem=pl.coalesce(t["problem"] for t in found.values()))
    good = problems["problem"].is_null()
    if not good.any():
        raise UserError(
            f"No image could be embedded, such as {problems['image'][0]}: "
            f"{problems['problem'][0]}. Check that the dataset holds pictures of faces."
        )
    names = [table["embedder"].alias(NAME_COLUMNS[role]) for role, table in found.items()]
    points = pl.col("landmarks").cast(pl.List(COUNT)).cast(pl.List(TEXT)).list.join(" ")
    detected = (
        table.select(FACES, points.alias(LANDMARKS))
        for table in found.values()
        if FACES in table and table[FACES].is_not_null().any()
    )
    vectors = {role: table["vector"].filter(good) for role, table in found.items()}
    return Embedded(
        manifest.with_columns(*names, *next(detected, [])).filter(good),
        {role: each.list.to_array(len(each[0])).to_numpy() for role, each in vectors.items()},
        problems.filter(~good),
    )
