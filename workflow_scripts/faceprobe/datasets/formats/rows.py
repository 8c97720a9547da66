"""What the layouts share: lines of cells, and the people and folds that a list leaves unsaid."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.tables.columns import FLAG, TEXT
from faceprobe.tables.delimited import DELIMITERS, decoded

FOLDS = 10
# Where an image's path may name its person: in its folder, before its number, or two folders up.
NAMES = r"([^/]+)/[^/]+$", r"([^/]+)_\d+\.\w+$", r"([^/]+)/[^/]+/[^/]+$"


class Line(NamedTuple):
    path: Path
    number: int
    text: str

    def cells(self, widths: Collection[int], expected: str) -> list[str]:
        """By whichever separator gives one of these counts."""
        for cells in self.splits():
            if len(cells) in widths and all(cells):
                return cells
        raise self.error(expected)

    def splits(self) -> Iterator[list[str]]:
        text = self.text.rstrip(f" {DELIMITERS}")
        for delimiter in (each for each in DELIMITERS if each in text):
            yield [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter))]
        yield [cell.strip('"') for cell in text.split()]

    def error(self, expected: str) -> UserError:
        return UserError(
            f"{self.path}, row {self.number}: expected {expected}, and found {self.text[:80]!r}. "
            "Check that the file is whole, and that it has this layout."
        )


class Row(NamedTuple):
    image_a: str
    image_b: str
    same_identity: bool
    identity_a: str | None = None
    identity_b: str | None = None
    fold: str | None = None


def lines_of(path: Path) -> list[Line]:
    """Those that hold anything."""
    texts = decoded(path).splitlines()
    within("rows in a table", len(texts), path)
    lines = [Line(path, number, text.strip()) for number, text in enumerate(texts, 1)]
    for line in lines:
        within("characters in a line of a list", len(line.text), f"{path}, row {line.number},")
    return [line for line in lines if line.text.strip(f' "{DELIMITERS}')]


def table_of(rows: Sequence[Row], path: Path) -> pl.DataFrame:
    if not rows:
        raise UserError(f"{path} lists no pairs. Check that it is whole, and has this layout.")
    schema = dict.fromkeys(Row._fields, TEXT) | {"same_identity": FLAG}
    return pl.DataFrame(rows, schema, orient="row")


def with_named_people(table: pl.DataFrame, a: pl.Series, b: pl.Series) -> pl.DataFrame:
    """From the paths of either side, if the names in them bear out every label."""
    for pattern in NAMES:
        first, second = (side.str.replace_all(r"\\", "/").str.extract(pattern) for side in (a, b))
        if (first == second).eq_missing(table["same_identity"]).all():
            return table.with_columns(identity_a=first, identity_b=second)
    return table


def with_unstated_folds(table: pl.DataFrame) -> pl.DataFrame:
    """Where the order of the pairs shows them."""
    return table.with_columns(fold=pl.lit(_balanced_blocks(table), TEXT)).pipe(_or_disjoint_tenths)


def numbered_blocks(length: int, size: int) -> pl.Series:
    return (pl.int_range(length, eager=True) // size + 1).cast(TEXT)


def _balanced_blocks(table: pl.DataFrame) -> pl.Series | None:
    """Ten that are each half of one person, or fewer that each have those pairs first."""
    same = table["same_identity"]
    runs = [len(list(run)) for _, run in groupby(same)]
    count = len(runs) // 2 if len(set(runs)) == 1 and 4 <= len(runs) <= 2 * FOLDS else FOLDS
    if len(same) % count or not (same.to_numpy().reshape(count, -1).mean(1) == 0.5).all():
        return None
    return numbered_blocks(len(same), len(same) // count)


def _or_disjoint_tenths(table: pl.DataFrame) -> pl.DataFrame:
    """A list with each kind of pair together keeps its folds' order, and a person to one fold."""
    sizes = table["same_identity"].value_counts()["count"]
    if table["fold"].count() or table["identity_a"].has_nulls() or (sizes % FOLDS).sum():
        return table
    tenth = (pl.int_range(pl.len()) * FOLDS // pl.len() + 1).over("same_identity")
    folded = table.with_columns(fold=tenth.cast(TEXT))
    people = folded.unpivot(["identity_a", "identity_b"], index="fold")["value", "fold"].unique()
    return folded if people["value"].is_unique().all() else table


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,9}", cell))
