"""Delimited text, JSON Lines and workbooks, as people save them, read into tables of text."""

import csv
import io
import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.core.texts import whole_characters
from faceprobe.tables.schemas import column_name
from faceprobe.tables.writer import FORMULA

ROW = "__row__"  # Where a row stood in its file, for error messages.
DELIMITERS = ",;\t|"
HEADER_WITHIN_ROWS = 20
ROWS_AT_ONCE = 5000

NumberedRow = tuple[int, list[str]]


class Header(NamedTuple):
    delimiter: str = ","
    above: Sequence[str] = ()  # The lines of any title.
    matches: int = 0  # How many expected columns it names.


def from_text(text: str, path: Path, expected: Collection[str]) -> pl.DataFrame:
    """Parses delimited text into a table whose cells are all text, with each row's number in ROW.

    The header is the early row that names the most of the `expected` columns.
    """
    within("rows in a table", text.count("\n") - 1, path)
    delimiter, titles, _ = find_header(text, expected)
    below_titles = text[len("".join(titles)) :]
    rows = _numbered_rows(below_titles, delimiter, len(titles) + 1, path)
    _, header_cells = next(rows, (0, []))
    header = _column_names(header_cells, path)
    if not header:
        return pl.DataFrame(schema={ROW: pl.Int64})
    # The columns go by their places at first, since some may have no name.
    schema = {ROW: pl.Int64} | {str(place): pl.String for place in range(len(header))}
    data_rows = _data_rows(rows, len(header), path)
    parts = [pl.DataFrame(schema=schema)]
    while part := list(islice(data_rows, ROWS_AT_ONCE)):
        parts.append(pl.DataFrame(list(zip(*part, strict=True)), schema, orient="col"))
    named = [pl.col(str(place)).alias(name) for place, name in enumerate(header) if name]
    table = pl.concat(parts, rechunk=True).select(*named, ROW)
    # `to_csv` puts an apostrophe before any text that a spreadsheet would run as a formula.
    return table.with_columns(pl.exclude(ROW).str.replace(f"^'({FORMULA})", "$1"))


def _numbered_rows(text: str, delimiter: str, number: int, path: Path) -> Iterator[NumberedRow]:
    """Yields each row's number and cells. The first row gets `number`."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    try:
        for cells in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True):
            yield number, cells
            number += 1
    except csv.Error:
        problem = "a cell opens with a double quote, and does not end with one"
        raise _malformed(path, number, problem) from None


def _data_rows(rows: Iterator[NumberedRow], width: int, path: Path) -> Iterator[tuple[object, ...]]:
    """Yields the number and the `width` cells of each row that is not blank.

    A row may have empty cells to spare. A short row is refused, since it may have been cut off.
    """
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


def _column_names(cells: list[str], path: Path) -> list[str]:
    """Returns a header's column names, without empty ones at its end. Refuses a repeated name."""
    names = list(map(column_name, cells))
    for name, count in Counter([*names, ROW]).items():
        if name and count > 1:
            raise UserError(f"{path} has two columns named {name!r}. Rename or remove one.")
    while names and not names[-1]:
        names.pop()
    return names


def decoded(path: Path) -> str:
    """Returns a file's text, in whichever Unicode encoding it was saved."""
    within("bytes in a text table", path.stat().st_size, path)
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))  # UTF-8, or else UTF-16.
    except UnicodeDecodeError as error:
        row = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, row {row}: this is not UTF-8. Save it as CSV UTF-8.") from error


def find_header(text: str, expected: Collection[str]) -> Header:
    """Finds the early line and the delimiter that give the most of the `expected` columns."""
    lines = io.StringIO(text[:1_000_000], newline="").readlines()[:HEADER_WITHIN_ROWS]
    best = Header()
    for number, line in enumerate(lines):
        for delimiter in DELIMITERS:
            names = {column_name(cell.strip().strip('"')) for cell in line.split(delimiter)}
            if (matches := len(names.intersection(expected))) > best.matches:
                best = Header(delimiter, lines[:number], matches)
    return best


def from_json_lines(path: Path) -> pl.DataFrame:
    """Reads JSON Lines into a table whose cells are all text, with each line's number in ROW.

    Python's parser is used, since it accepts the NaN that Python writes.
    """
    text = decoded(path)
    within("rows in a table", text.count("\n"), path)
    rows = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            rows[number] = {column_name(key): _as_text(value) for key, value in record.items()}
        except (AttributeError, RecursionError, ValueError) as error:
            raise UserError(
                f"{path}, row {number}: each line must be one JSON object, and this is "
                f"{line.strip()[:60]!r}."
            ) from error
    columns = {name: pl.String for row in rows.values() for name in row}
    numbers = pl.DataFrame({ROW: list(rows)}, {ROW: pl.Int64})
    return numbers.hstack(pl.DataFrame(list(rows.values()), columns))


def _as_text(value: object) -> str | None:
    if isinstance(value, str):
        return whole_characters(value)
    return None if value is None else json.dumps(value)


def from_workbook(path: Path, expected: Collection[str]) -> pl.DataFrame:
    """Reads the sheet that names the most of the `expected` columns, as its CSV would be read."""
    within("bytes in a workbook", path.stat().st_size, path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: _as_csv(book, name) for name in book.sheet_names}
    except CalamineError as error:
        raise UserError(f"{path} is not a readable workbook: {error}. Save it again.") from error
    matches = {name: find_header(text, expected).matches for name, text in sheets.items()}
    best, *others = [name for name in sheets if matches[name] == max(matches.values())]
    if others and matches[best]:
        raise UserError(
            f"{path} has such a table in both the sheets {best!r} and {others[0]!r}. "
            "Save the one that you mean as a file of its own."
        )
    return from_text(sheets[best], path, expected)


def _as_csv(book: CalamineWorkbook, sheet: str) -> str:
    """Returns a sheet as CSV text.

    A workbook keeps every number as a float, but shows a whole one without its point, as this does.
    """
    text = io.StringIO()
    csv.writer(text).writerows(
        [str(cell).removesuffix(".0") if isinstance(cell, float) else cell for cell in row]
        for row in book.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    )
    return text.getvalue()
