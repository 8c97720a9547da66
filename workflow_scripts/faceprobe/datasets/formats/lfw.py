"""LFW (Huang et al., 2007), its copy on Kaggle, and RFW (Wang et al., 2019), which has its rows."""

from pathlib import Path

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.datasets.formats.rows import (
    Line,
    Row,
    is_number,
    lines_of,
    numbered_blocks,
    table_of,
    with_unstated_folds,
)
from faceprobe.tables.delimited import HEADER_WITHIN_ROWS

SAME, DIFFERENT = "`name 1 2` for one person", "`name 1 other_name 2` for two"
EITHER = {3: SAME, 4: DIFFERENT}  # By the count of cells.
RFW_FOLD = 600  # lines


def read_lfw(path: Path) -> pl.DataFrame:
    """After `FOLDS N` or `N`, each fold has N pairs of one person, and then N of two."""
    lines = lines_of(path)
    if not (counts := announced(lines[0]) if lines else None):
        return with_unstated_folds(_table(lines, path))
    table, (folds, size) = _table(lines[1:], path), [1, *counts][-2:]
    if table.height != 2 * folds * size:
        raise UserError(
            f"{path} lists {table.height:,} pairs, but its first line announces "
            f"{2 * folds * size:,}. Check that the file is whole, or correct that line."
        )
    return table.with_columns(fold=numbered_blocks(table.height, 2 * size)) if folds > 1 else table


def announced(line: Line) -> list[int] | None:
    cells = next(line.splits())
    return list(map(int, cells)) if 0 < len(cells) <= 2 and all(map(is_number, cells)) else None


def read_kaggle(path: Path) -> pl.DataFrame:
    """pairs.csv, or either of matchpairs… and mismatchpairs…, which make one list together."""
    path = path / "pairs.csv" if path.is_dir() else path
    if not (name := path.name.removeprefix("mis")).startswith("matchpairs"):
        return with_unstated_folds(_table(lines_of(path), path))
    halves = {path.with_name(name): 3, path.with_name(f"mis{name}"): 4}
    if absent := [half.name for half in halves if not half.is_file()]:
        raise UserError(f"{path} holds pairs of one kind. Put {absent[0]} beside it for the other.")
    return pl.concat(_table(lines_of(f), f, {n: EITHER[n]}) for f, n in halves.items())


def read_rfw(path: Path) -> pl.DataFrame:
    """One group's list, or all those under a folder."""
    if not (files := sorted(path.glob("**/[!.]*_pairs.txt")) if path.is_dir() else [path]):
        raise UserError(f"{path} holds no list such as African_pairs.txt. Name RFW's test/txts.")
    return pl.concat(map(_group, files))


def _group(path: Path) -> pl.DataFrame:
    table, group = _table(lines_of(path), path), path.stem.partition("_")[0]
    return table.with_columns(
        (f"{group}/" + pl.col(side)).alias(side) for side in ("image_a", "image_b")
    ).with_columns(fold=numbered_blocks(table.height, RFW_FOLD), group=pl.lit(group))


def _table(lines: list[Line], path: Path, kinds: dict[int, str] = EITHER) -> pl.DataFrame:
    early = enumerate(lines[:HEADER_WITHIN_ROWS], 1)
    start = next((n for n, line in early if next(line.splits())[0].lower() == "name"), 0)
    return table_of([_row(line, kinds) for line in lines[start:]], path)


def _row(line: Line, kinds: dict[int, str]) -> Row:
    cells = line.cells(kinds, expected := ", or ".join(kinds.values()))
    same = len(cells) == 3
    a, i, b, j = [*cells[:2], cells[0], cells[2]] if same else cells
    i, j = (number.removesuffix(".0") for number in (i, j))  # As pandas saves a ragged column.
    if not (is_number(i) and is_number(j)) or (a == b) != same:
        raise line.error(expected)
    return Row(f"{a}/{a}_{int(i):04}.jpg", f"{b}/{b}_{int(j):04}.jpg", same, a, b)
