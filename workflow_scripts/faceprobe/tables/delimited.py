"""Delimited text, as people and spreadsheets save it, to a table of text."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.tables.schemas import column_name
from faceprobe.tables.writer import FORMULA

ROW = "__row__"  # Where a row stood in its file, for error messages.
DELIMITERS = ",;\t|"
HEADER_WITHIN_ROWS = 20
LARGEST_BLOCK = 2**30  # pyarrow parses block by block, and no cell may be longer than one.


class Header(NamedTuple):
    delimiter: str = ","
    above: Sequence[str] = ()  # The lines of any title.
    matches: int = 0  # How many expected columns it names.


def from_text(text: str, path: Path, expected: Collection[str]) -> pl.DataFrame:
    """Every cell as text. The header is the early row that names the most expected columns."""
    within("rows in a table", text.count("\n") - 1, path)
    delimiter, titles, _ = find_header(text, expected)
    body, first_row = text[len("".join(titles)) :], len(titles) + 1
    if '"' in body:
        _require_closed_quotes(body, delimiter, first_row, path)
    header = _header(body, delimiter, path)
    if not header:
        return pl.DataFrame(schema={ROW: pl.Int64})
    cells = _cells(body, delimiter, len(header), first_row, path).slice(1)
    filled = pl.any_horizontal(pl.exclude(ROW).str.contains(r"\S"))
    named = [pl.nth(index).alias(name) for index, name in enumerate(header) if name]
    table = cells.filter(filled).select(*named, ROW)
    return table.with_columns(pl.exclude(ROW).str.replace(f"^'({FORMULA})", "$1"))


def _cells(body: str, delimiter: str, width: int, first_row: int, path: Path) -> pl.DataFrame:
    """Every row, from the header on, with its number."""
    uneven: list[tuple[int, str]] = []

    def set_aside(row: InvalidRow) -> str:
        uneven.append((row.number - 1 + first_row, row.text))
        return "skip"

    names, content = list(map(str, range(width))), body.encode()
    parsed = read_csv(
        pa.BufferReader(content),
        # With threads, pyarrow cannot number the rows that it sets aside.
        ReadOptions(
            use_threads=False, block_size=min(len(content) + 1, LARGEST_BLOCK), column_names=names
        ),
        ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    rows = pl.int_range(first_row, first_row + len(parsed) + len(uneven), eager=True)
    table = pl.DataFrame(parsed).with_columns(
        rows.filter(~rows.is_in([row for row, _ in uneven])).alias(ROW)
    )
    evened = [[*_evened(text, delimiter, width, row, path), row] for row, text in uneven]
    return table.merge_sorted(pl.DataFrame(evened, table.schema, orient="row"), ROW)


def _evened(text: str, delimiter: str, width: int, row: int, path: Path) -> list[str]:
    """A row may be blank, or have empty cells to spare. Padding a short one would hide a cut."""
    cells = _first_row(text, delimiter)
    if not "".join(cells).strip():
        return [""] * width
    if len(cells) < width or "".join(cells[width:]).strip():
        raise _malformed(path, row, f"it has {len(cells)} cells, and the header has {width}")
    return cells[:width]


def _require_closed_quotes(body: str, delimiter: str, first_row: int, path: Path) -> None:
    """pyarrow lets a quote that is never closed take in the rows after it."""
    row = first_row
    try:
        for _ in _rows(body, delimiter, strict=True):
            row += 1
    except csv.Error:
        problem = "a cell opens with a double quote, and does not end with one"
        raise _malformed(path, row, problem) from None


def _malformed(path: Path, row: int, problem: str) -> UserError:
    return UserError(
        f"{path}, row {row}: {problem}. Put double quotes around a cell that holds the separator, "
        "double any within it, and check that the file is whole."
    )


def _rows(text: str, delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict)


def _first_row(text: str, delimiter: str) -> list[str]:
    return next(_rows(text, delimiter), [])


def _header(body: str, delimiter: str, path: Path) -> list[str]:
    names = [column_name(cell) for cell in _first_row(body[:1_000_000], delimiter)]
    for name, count in Counter([*names, ROW]).items():
        if name and count > 1:
            raise UserError(f"{path} has two columns named {name!r}. Rename or remove one.")
    while names and not names[-1]:
        names.pop()
    return names


def decoded(path: Path) -> str:
    within("bytes in a text table", path.stat().st_size, path)
    content = path.read_bytes()
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        row = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, row {row}: this is not UTF-8. Save it as CSV UTF-8.") from error
    if "\0" in text[:2]:  # UTF-16 without its byte order mark.
        raise UserError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")
    return text


def find_header(text: str, expected: Collection[str]) -> Header:
    lines = io.StringIO(text[:1_000_000], newline="").readlines()[:HEADER_WITHIN_ROWS]
    best = Header()
    for number, line in enumerate(lines):
        for delimiter in DELIMITERS:
            names = {column_name(cell.strip().strip('"')) for cell in line.split(delimiter)}
            if (matches := len(names.intersection(expected))) > best.matches:
                best = Header(delimiter, lines[:number], matches)
    return best
