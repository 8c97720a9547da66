"""Balanced Faces in the Wild (Robinson et al., 2020)."""

from pathlib import Path

import polars as pl

from faceprobe.datasets.formats.rows import with_named_people
from faceprobe.tables.columns import MIXED, TEXT, count, flag, image, lower_case
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import Schema

DATATABLE = Schema(
    "BFW's pairs",
    {"fold": count, "p1": image, "p2": image, "label": flag}
    | {"att1": lower_case, "att2": lower_case},
)
# What each column takes from a subgroup such as asian_females.
GROUPS = {"group": "(.*)", "ethnicity": "(.*)_", "gender": "_(.*)"}


def read_bfw(path: Path) -> pl.DataFrame:
    given = read_table(path, DATATABLE)
    table = given.select(
        image_a="p1",
        image_b="p2",
        same_identity="label",
        fold=pl.col("fold").cast(TEXT),
        **{name: _shared(pattern) for name, pattern in GROUPS.items()},
    )
    return with_named_people(table, given["p1"], given["p2"])


def _shared(pattern: str) -> pl.Expr:
    a, b = (pl.col(side).str.extract(pattern) for side in ("att1", "att2"))
    return pl.when(a == b).then(a).when(a != b).then(pl.lit(MIXED))
