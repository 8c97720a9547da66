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
from faceprobe.tables.text_formats import DELIMITERS, decoded

FOLDS = 10
# Where an image's path may name its person: in its folder, before its number, or two folders up.
NAMES = r"([^/]+)/[^/]+$", r"([^/]+)_\d+\.\w+$", r"([^/]+)/[^/]+/[^/]+$"


class Line(NamedTuple):
    path: Path
    number: int
    text: str

    def cells(self, widths: Collection[int], expected: str) -> list[str]:
        """Splits the line by the first separator that gives one of these numbers of filled cells.

        If none does, the error says that the line was to be `expected`.
        """
        for cells in self.splits():
            if len(cells) in widths and all(cells):
                return cells
        raise self.error(expected)

    def splits(self) -> Iterator[list[str]]:
        """Yields the line's cells as split by each delimiter that it holds, and last by spaces."""
        text = self.text.rstrip(f" {DELIMITERS}")
        for delimiter in DELIMITERS:
            if delimiter in text:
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
    """Returns the file's lines that hold more than spaces, quotes and delimiters."""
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
    """Adds the identities that the images' paths name, if those names agree with every label.

    `a` and `b` hold the paths of each pair's first and second image.
    """
    for pattern in NAMES:
        first, second = (side.str.replace_all(r"\\", "/").str.extract(pattern) for side in (a, b))
        if (first == second).eq_missing(table["same_identity"]).all():
            return table.with_columns(identity_a=first, identity_b=second)
    return table


def with_unstated_folds(table: pl.DataFrame) -> pl.DataFrame:
    """Adds the column `fold`, which is empty unless the order of the pairs shows their folds."""
    table = table.with_columns(fold=pl.lit(_balanced_blocks(table), TEXT))
    return _with_disjoint_folds(table)


def numbered_blocks(length: int, size: int) -> pl.Series:
    """Numbers `length` rows in blocks of `size`, as text from "1"."""
    return (pl.int_range(length, eager=True) // size + 1).cast(TEXT)


def _balanced_blocks(table: pl.DataFrame) -> pl.Series | None:
    """Returns each pair's fold, if the list divides into blocks that are each half of one person.

    Ten blocks are tried, unless the labels alternate in equal runs. Then each two runs are a block.
    """
    same = table["same_identity"]
    runs = [len(list(run)) for _, run in groupby(same)]
    alternates = len(set(runs)) == 1 and 4 <= len(runs) <= 2 * FOLDS
    count = len(runs) // 2 if alternates else FOLDS
    if len(same) % count or not (same.to_numpy().reshape(count, -1).mean(1) == 0.5).all():
        return None
    return numbered_blocks(len(same), len(same) // count)


def _with_disjoint_folds(table: pl.DataFrame) -> pl.DataFrame:
    """Gives a table without folds ten of them, if that puts each person into only one fold.

    Fold k is the kth tenth of the pairs of one person, with the kth tenth of the pairs of two. That
    restores the folds of a list that was sorted by label.
    """
    sizes = table["same_identity"].value_counts()["count"]
    if table["fold"].count() or table["identity_a"].has_nulls() or (sizes % FOLDS).sum():
        return table
    tenth = (pl.int_range(pl.len()) * FOLDS // pl.len() + 1).over("same_identity")
    folded = table.with_columns(fold=tenth.cast(TEXT))
    people = folded.unpivot(["identity_a", "identity_b"], index="fold")["value", "fold"].unique()
    return folded if people["value"].is_unique().all() else table


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,9}", cell))
