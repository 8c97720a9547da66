"""Celebrities in Frontal-Profile (Sengupta et al., 2016)."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.datasets.formats.rows import Row, is_number, lines_of, table_of

INDEXED = "`1 ../Data/Images/001/frontal/01.jpg`"


def read_cfp(path: Path, split: str) -> pl.DataFrame:
    """`split` is FP or FF, by the views of a pair's two images. `path` is in or above Protocol/."""
    places = [path / "Protocol", path, *path.parents[:3]]
    if not (protocol := next((p for p in places if (p / "Pair_list_F.txt").is_file()), None)):
        raise UserError(f"{path} is not CFP's folder Protocol, which holds Pair_list_F.txt.")
    first, second = (_images(protocol / f"Pair_list_{view}.txt") for view in split)
    folds = sorted(each for each in (protocol / "Split" / split).glob("*") if is_number(each.name))
    rows = [row for fold in folds for row in _rows(fold, first, second)]
    return table_of(rows, protocol / "Split" / split)


def _images(path: Path) -> dict[str, str]:
    """By its number, each path from the person's folder down."""
    images = {}
    for line in lines_of(path):
        number, image = line.cells([2], INDEXED)
        parts = image.replace("\\", "/").split("/")[-3:]
        if not is_number(number) or number in images or len(parts) < 3:
            raise line.error(f"a new number with its image, such as {INDEXED}")
        images[number] = "/".join(parts)
    return images


def _rows(fold: Path, first: dict[str, str], second: dict[str, str]) -> Iterator[Row]:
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
