"""The benchmarks with a protocol of their own: LFW, RFW, CFP and BFW."""

from collections.abc import Iterator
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
    with_named_people,
    with_unstated_folds,
)
from faceprobe.tables.columns import MIXED, TEXT, count, flag, image, lower_case
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import Schema
from faceprobe.tables.text_formats import HEADER_WITHIN_ROWS

# The two forms of a line of LFW, by their number of cells.
LFW_FORMS = {3: "`name 1 2` for one person", 4: "`name 1 other_name 2` for two"}
RFW_FOLD = 600  # A fold has this many lines.

CFP_LINE = "`1 ../Data/Images/001/frontal/01.jpg`"

BFW_TABLE = Schema(
    "BFW's pairs",
    {"fold": count, "p1": image, "p2": image, "label": flag}
    | {"att1": lower_case, "att2": lower_case},
)
# What each column takes from a subgroup such as asian_females.
BFW_GROUPS = {"group": "(.*)", "ethnicity": "(.*)_", "gender": "_(.*)"}


def read_lfw(path: Path) -> pl.DataFrame:
    """Reads a list of LFW (Huang et al., 2007).

    After a first line of `FOLDS N` or `N`, each fold has N pairs of one person and then N of two.
    """
    lines = lines_of(path)
    counts = announced_counts(lines[0]) if lines else None
    if not counts:
        return with_unstated_folds(_lfw_table(lines, path))
    table = _lfw_table(lines[1:], path)
    folds = counts[0] if len(counts) == 2 else 1
    fold_size = 2 * counts[-1]
    if table.height != folds * fold_size:
        raise UserError(
            f"{path} lists {table.height:,} pairs, but its first line announces "
            f"{folds * fold_size:,}. Check that the file is whole, or correct that line."
        )
    if folds > 1:
        return table.with_columns(fold=numbered_blocks(table.height, fold_size))
    return table


def announced_counts(line: Line) -> list[int] | None:
    """Returns the one or two numbers of LFW's first line, or None if this is no such line."""
    cells = next(line.splits())
    return list(map(int, cells)) if 0 < len(cells) <= 2 and all(map(is_number, cells)) else None


def read_kaggle(path: Path) -> pl.DataFrame:
    """Reads Kaggle's copy of LFW.

    `path` is pairs.csv or its folder, or else either of matchpairs… and mismatchpairs…, which
    make one list together.
    """
    if path.is_dir():
        path = path / "pairs.csv"
    name = path.name.removeprefix("mis")
    if not name.startswith("matchpairs"):
        return with_unstated_folds(_lfw_table(lines_of(path), path))
    cells_per_line = {path.with_name(name): 3, path.with_name(f"mis{name}"): 4}
    if absent := [file.name for file in cells_per_line if not file.is_file()]:
        raise UserError(f"{path} holds pairs of one kind. Put {absent[0]} beside it for the other.")
    halves = []
    for file, width in cells_per_line.items():
        halves.append(_lfw_table(lines_of(file), file, {width: LFW_FORMS[width]}))
    return pl.concat(halves)


def read_rfw(path: Path) -> pl.DataFrame:
    """Reads RFW (Wang et al., 2019): one group's list, or all the lists under a folder."""
    files = sorted(path.glob("**/[!.]*_pairs.txt")) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} holds no list such as African_pairs.txt. Name RFW's test/txts.")
    return pl.concat(map(_rfw_group, files))


def _rfw_group(path: Path) -> pl.DataFrame:
    """Reads a list such as African_pairs.txt, whose images are in a folder named for the group."""
    table = _lfw_table(lines_of(path), path)
    group = path.stem.partition("_")[0]
    return table.with_columns(
        (f"{group}/" + pl.col(side)).alias(side) for side in ("image_a", "image_b")
    ).with_columns(fold=numbered_blocks(table.height, RFW_FOLD), group=pl.lit(group))


def _lfw_table(lines: list[Line], path: Path, forms: dict[int, str] = LFW_FORMS) -> pl.DataFrame:
    """Returns the pairs on lines in LFW's forms, after any header whose first cell is `name`."""
    start = 0
    for number, line in enumerate(lines[:HEADER_WITHIN_ROWS], 1):
        if next(line.splits())[0].lower() == "name":
            start = number
            break
    return table_of([_lfw_row(line, forms) for line in lines[start:]], path)


def _lfw_row(line: Line, forms: dict[int, str]) -> Row:
    """Returns the pair on a line of LFW. `forms` describes each allowed line, by its cell count."""
    expected = ", or ".join(forms.values())
    cells = line.cells(forms, expected)
    same = len(cells) == 3
    if same:
        a, i, j = cells
        b = a
    else:
        a, i, b, j = cells
    i, j = (number.removesuffix(".0") for number in (i, j))  # As pandas saves a ragged column.
    if not (is_number(i) and is_number(j)) or (a == b) != same:
        raise line.error(expected)
    return Row(f"{a}/{a}_{int(i):04}.jpg", f"{b}/{b}_{int(j):04}.jpg", same, a, b)


def read_cfp(path: Path, split: str) -> pl.DataFrame:
    """Reads the folds of Celebrities in Frontal-Profile (Sengupta et al., 2016).

    `split` is FP or FF, for the views of a pair's two images. `path` is the folder Protocol, its
    parent, or something inside it.
    """
    places = [path / "Protocol", path, *path.parents[:3]]
    protocol = next((place for place in places if (place / "Pair_list_F.txt").is_file()), None)
    if protocol is None:
        raise UserError(f"{path} is not CFP's folder Protocol, which holds Pair_list_F.txt.")
    first, second = (_cfp_images(protocol / f"Pair_list_{view}.txt") for view in split)
    folds = sorted(fold for fold in (protocol / "Split" / split).glob("*") if is_number(fold.name))
    rows = [row for fold in folds for row in _cfp_fold(fold, first, second)]
    return table_of(rows, protocol / "Split" / split)


def _cfp_images(path: Path) -> dict[str, str]:
    """Returns the images of a Pair_list file of CFP, as paths from the person's folder down.

    The paths are keyed by the numbers that CFP's folds refer to.
    """
    images = {}
    for line in lines_of(path):
        number, image = line.cells([2], CFP_LINE)
        parts = image.replace("\\", "/").split("/")[-3:]
        if not is_number(number) or number in images or len(parts) < 3:
            raise line.error(f"a new number with its image, such as {CFP_LINE}")
        images[number] = "/".join(parts)
    return images


def _cfp_fold(fold: Path, first: dict[str, str], second: dict[str, str]) -> Iterator[Row]:
    """Yields the pairs of a CFP fold. `first` and `second` give each side's images by number."""
    for name, same in ("same.txt", True), ("diff.txt", False):
        expected = f"`i,j`, the numbers of two listed images of {'one person' if same else 'two'}"
        if not (lines := lines_of(fold / name)):
            raise UserError(f"{fold / name} lists no pairs. Unpack CFP again.")
        for line in lines:
            i, j = line.cells([2], expected)
            if i not in first or j not in second:
                raise line.error(expected)
            a, b = (image.partition("/")[0] for image in (first[i], second[j]))
            if (a == b) != same:
                raise line.error(expected)
            yield Row(first[i], second[j], same, a, b, str(int(fold.name)))


def read_bfw(path: Path) -> pl.DataFrame:
    """Reads the table of Balanced Faces in the Wild (Robinson et al., 2020), with its subgroups."""
    listed = read_table(path, BFW_TABLE)
    table = listed.select(
        image_a="p1",
        image_b="p2",
        same_identity="label",
        fold=pl.col("fold").cast(TEXT),
        **{name: _shared_subgroup(pattern) for name, pattern in BFW_GROUPS.items()},
    )
    return with_named_people(table, listed["p1"], listed["p2"])


def _shared_subgroup(pattern: str) -> pl.Expr:
    """Selects the part of a subgroup's name that both images share, or "mixed" if they differ."""
    a, b = (pl.col(side).str.extract(pattern) for side in ("att1", "att2"))
    return pl.when(a == b).then(a).when(a != b).then(pl.lit(MIXED))
