"""Delimited text, as people and spreadsheets save it, to a table of text."""

import csv
import io
import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.tables.schemas import column_name
from faceprobe.tables.writer import FORMULA

ROW = "__row__"  # Where a row stood in its file, for error messages.
DELIMITERS = ",;\t|"
HEADER_WITHIN_ROWS = 20
ROWS_AT_ONCE = 5000

Row = tuple[int, list[str]]


class Header(NamedTuple):
    delimiter: str = ","
    above: Sequence[str] = ()  # The lines of any title.
    matches: int = 0  # How many expected columns it names.


def from_text(text: str, path: Path, expected: Collection[str]) -> pl.DataFrame:
    """Every cell as text. The header is the early row that names the most expected columns."""
    within("rows in a table", text.count("\n") - 1, path)
    delimiter, titles, _ = find_header(text, expected)
    rows = _rows(text[len("".join(titles)) :], delimiter, len(titles) + 1, path)
    if not (header := _header(next(rows, (0, []))[1], path)):
        return pl.DataFrame(schema={ROW: pl.Int64})
    schema = {ROW: pl.Int64} | {str(place): pl.String for place in range(len(header))}
    filled = _filled(rows, len(header), path)
    parts = [pl.DataFrame(schema=schema)]
    while part := list(islice(filled, ROWS_AT_ONCE)):
        parts.append(pl.DataFrame(list(zip(*part, strict=True)), schema, orient="col"))
    named = [pl.col(str(place)).alias(name) for place, name in enumerate(header) if name]
    table = pl.concat(parts, rechunk=True).select(*named, ROW)
    return table.with_columns(pl.exclude(ROW).str.replace(f"^'({FORMULA})", "$1"))


def _rows(text: str, delimiter: str, number: int, path: Path) -> Iterator[Row]:
    """Yields each row's cells with its number, which starts as given."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    try:
        for cells in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True):
            yield number, cells
            number += 1
    except csv.Error:
        problem = "a cell opens with a double quote, and does not end with one"
        raise _malformed(path, number, problem) from None


def _filled(rows: Iterator[Row], width: int, path: Path) -> Iterator[tuple[object, ...]]:
    """A row may be blank, or have empty cells to spare. Padding a short one would hide a cut."""
    for number, cells in rows:
        if not any(map(str.strip, cells)):
            continue
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise _malformed(path, number, f"it has {len(cells)} cells, and the header has {width}")
        yield number, *cells[:width]


def _malformed(path: Path, row: int, problem: str) -> UserError:
    return UserError(
        f"{path}, row {row}: {problem}. Put double quotes around a cell that holds the separator, "
        "double any within it, and check that the file is whole."
    )


def _header(cells: list[str], path: Path) -> list[str]:
    names = list(map(column_name, cells))
    for name, count in Counter([*names, ROW]).items():
        if name and count > 1:
            raise UserError(f"{path} has two columns named {name!r}. Rename or remove one.")
    while names and not names[-1]:
        names.pop()
    return names


def decoded(path: Path) -> str:
    within("bytes in a text table", path.stat().st_size, path)
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))  # UTF-8, or else UTF-16.
    except UnicodeDecodeError as error:
        row = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, row {row}: this is not UTF-8. Save it as CSV UTF-8.") from error


def find_header(text: str, expected: Collection[str]) -> Header:
    lines = io.StringIO(text[:1_000_000], newline="").readlines()[:HEADER_WITHIN_ROWS]
    best = Header()
    for number, line in enumerate(lines):
        for delimiter in DELIMITERS:
            names = {column_name(cell.strip().strip('"')) for cell in line.split(delimiter)}
            if (matches := len(names.intersection(expected))) > best.matches:
                best = Header(delimiter, lines[:number], matches)
    return best
