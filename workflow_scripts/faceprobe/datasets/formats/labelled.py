"""Lists that give each image's path, with a label: a pair to a line, or to two lines."""

import re
from collections.abc import Mapping
from itertools import dropwhile, takewhile
from pathlib import Path

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.core.images import EXTENSIONS
from faceprobe.datasets.formats.rows import (
    FOLDS,
    Line,
    Row,
    lines_of,
    table_of,
    with_named_people,
    with_unstated_folds,
)
from faceprobe.tables.columns import FLAGS

LABELS = FLAGS | {"same": True, "different": False}
LABELS_HEADER = r"label|target|decision|match|(?:is_?)?same(?:_identity|_person)?"
AN_IMAGE = re.compile(rf"(?:{'|'.join(map(re.escape, EXTENSIONS))})\b", re.IGNORECASE)


def read_label_first(path: Path) -> pl.DataFrame:
    return with_unstated_folds(_one_line_each(path, 0, "`label path path`"))


def read_label_last(path: Path) -> pl.DataFrame:
    return with_unstated_folds(_one_line_each(path, 2, "`path path label`"))


def read_deepface(path: Path) -> pl.DataFrame:
    return _one_line_each(path, 2, "`file_x,file_y,Decision`")


def read_calfw(path: Path) -> pl.DataFrame:
    """CALFW (Zheng, Deng and Hu, 2017). A pair of one person is labelled with its fold."""
    labels = {"0": Row("", "", False)}
    labels |= {str(fold): Row("", "", True, fold=str(fold)) for fold in range(1, FOLDS + 1)}
    return _two_lines_each(path, labels, f"a fold from 1 to {FOLDS}, or 0 for two people")


def read_cplfw(path: Path) -> pl.DataFrame:
    """CPLFW (Zheng and Deng, 2018)."""
    labels = {"0": Row("", "", False), "1": Row("", "", True)}
    return with_unstated_folds(_two_lines_each(path, labels, "1 for one person, or 0 for two"))


def _one_line_each(path: Path, place: int, layout: str) -> pl.DataFrame:
    expected = f"{layout}, with a label of 1 or yes for one person, and 0, -1 or no for two"
    rows, noes, further = [], set(), []
    for line in _after_any_header(path):
        label, cells, rest = _first_three(line, place, expected)
        further.append(rest)
        noes.add(label)
        if noes >= {"0", "-1"}:  # Beside 0, a -1 mostly stands for unknown.
            raise line.error("one label for two people, 0 or -1, throughout")
        rows.append(Row(cells[0], cells[1], LABELS[label]))
    _require_one_label(further, path, place)
    table = table_of(rows, path)
    return with_named_people(table, table["image_a"], table["image_b"])


def _first_three(line: Line, place: int, expected: str) -> tuple[str, list[str], list[str]]:
    """Its label, its two images, and any further cells."""
    for cells in (each for each in line.splits() if len(each) >= 3):
        images, rest = cells[:3], cells[3:]
        label = images.pop(place).lower()
        if (
            label in LABELS
            and all(map(AN_IMAGE.search, images))
            and not any(map(AN_IMAGE.search, rest))
        ):
            return label, images, rest
    raise line.error(expected)


def _require_one_label(further: list[list[str]], path: Path, place: int) -> None:
    """A further column of 0 and 1 may be the label, unless a header says which is."""
    columns = zip(*further, strict=False)
    if not any(all(cell.lower() in LABELS for cell in column) for column in columns):
        return
    above = takewhile(lambda line: not AN_IMAGE.search(line.text), lines_of(path))
    headers = (cells[place] for line in above for cells in line.splits() if len(cells) > 3)
    if not any(re.fullmatch(LABELS_HEADER, header, re.IGNORECASE) for header in headers):
        raise UserError(
            f"{path} has a further column that could be the label too. Remove it, or give the "
            f"file a header that calls column {place + 1} `label`."
        )


def _two_lines_each(path: Path, labels: Mapping[str, Row], meaning: str) -> pl.DataFrame:
    """`labels` gives what each says of its pair."""
    expected, lines, rows = f"`file label`, with {meaning}", _after_any_header(path), []
    cells = [line.cells([2], expected) for line in lines]
    for line, (image, label) in zip(lines, cells, strict=True):
        if label not in labels or not AN_IMAGE.search(image):
            raise line.error(expected)
    for line, (a, label), (b, again) in zip(lines[1::2], cells[::2], cells[1::2], strict=False):
        row = labels[label]._replace(image_a=a, image_b=b)
        # A lost line pairs every later image with the wrong one, which only the names show.
        named = [re.fullmatch(r"(.+)_\d+\.\w+", image) for image in (a, b)]
        if again != label or (named[0] and named[1] and _contradict(row, named[0][1], named[1][1])):
            raise line.error(f"the second image of the pair `{a} {label}`")
        rows.append(row)
    if len(lines) % 2:
        raise lines[-1].error("two lines for the last pair")
    table = table_of(rows, path)
    return with_named_people(table, table["image_a"], table["image_b"])


def _contradict(row: Row, first: str, second: str) -> bool:
    return (first == second) != row.same_identity


def _after_any_header(path: Path) -> list[Line]:
    return list(dropwhile(lambda line: not AN_IMAGE.search(line.text), lines_of(path)))
