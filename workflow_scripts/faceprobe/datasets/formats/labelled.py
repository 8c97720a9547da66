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
    """Reads CALFW (Zheng, Deng and Hu, 2017), which labels a pair of one person with its fold."""
    labels = {"0": Row("", "", False)}
    labels |= {str(fold): Row("", "", True, fold=str(fold)) for fold in range(1, FOLDS + 1)}
    return _two_lines_each(path, labels, f"a fold from 1 to {FOLDS}, or 0 for two people")


def read_cplfw(path: Path) -> pl.DataFrame:
    """Reads CPLFW (Zheng and Deng, 2018)."""
    labels = {"0": Row("", "", False), "1": Row("", "", True)}
    return with_unstated_folds(_two_lines_each(path, labels, "1 for one person, or 0 for two"))


def _one_line_each(path: Path, place: int, layout: str) -> pl.DataFrame:
    """Reads a list with two images and a label on each line.

    `place` is the index of the label among those three cells. `layout` shows them, for errors.
    """
    expected = f"{layout}, with a label of 1 or yes for one person, and 0, -1 or no for two"
    rows = []
    further_cells = []
    labels_seen = set()
    for line in _after_any_header(path):
        label, images, rest = _split_pair_line(line, place, expected)
        further_cells.append(rest)
        labels_seen.add(label)
        if labels_seen >= {"0", "-1"}:  # Beside 0, a -1 mostly stands for unknown.
            raise line.error("one label for two people, 0 or -1, throughout")
        rows.append(Row(images[0], images[1], LABELS[label]))
    _require_one_label(further_cells, path, place)
    table = table_of(rows, path)
    return with_named_people(table, table["image_a"], table["image_b"])


def _split_pair_line(line: Line, place: int, expected: str) -> tuple[str, list[str], list[str]]:
    """Returns a line's label, its two images and any further cells, by the first split that fits.

    `place` is the index of the label among the first three cells.
    """
    for cells in line.splits():
        if len(cells) < 3:
            continue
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
    """Refuses a list in which a further column also looks like labels.

    `further` has each line's cells after the first three. The list passes if its header names the
    column at `place` as the label.
    """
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
    """Reads a list in which each pair takes two lines, each with an image and the pair's label.

    `labels` maps each label to a row without images. `meaning` explains the labels, for errors.
    """
    expected = f"`file label`, with {meaning}"
    lines = _after_any_header(path)
    cells = [line.cells([2], expected) for line in lines]
    for line, (image, label) in zip(lines, cells, strict=True):
        if label not in labels or not AN_IMAGE.search(image):
            raise line.error(expected)
    rows = []
    for second in range(1, len(lines), 2):
        image_a, label = cells[second - 1]
        image_b, second_label = cells[second]
        row = labels[label]._replace(image_a=image_a, image_b=image_b)
        # A lost line pairs every later image with the wrong one, which only the names show.
        if second_label != label or _names_contradict_label(row):
            raise lines[second].error(f"the second image of the pair `{image_a} {label}`")
        rows.append(row)
    if len(lines) % 2:
        raise lines[-1].error("two lines for the last pair")
    table = table_of(rows, path)
    return with_named_people(table, table["image_a"], table["image_b"])


def _names_contradict_label(row: Row) -> bool:
    """Tells whether both files are named as in Ann_Lee_0001.jpg, by names that belie the label."""
    first, second = (re.fullmatch(r"(.+)_\d+\.\w+", image) for image in (row.image_a, row.image_b))
    if not (first and second):
        return False
    return (first[1] == second[1]) != row.same_identity


def _after_any_header(path: Path) -> list[Line]:
    """Returns the file's lines from the first one that names an image."""
    return list(dropwhile(lambda line: not AN_IMAGE.search(line.text), lines_of(path)))
