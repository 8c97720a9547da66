"""Delimited text, as people and spreadsheets save it, to and from tables of text."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from operator import itemgetter
from pathlib import Path

import polars as pl

from faceprobe.base.errors import UserError
from faceprobe.base.limits import within

ROW = "__row__"  # Where a row stood in its file, for error messages.
DELIMITERS = ",;\t|"
HEADER_WITHIN_ROWS = 20
ROWS_AT_ONCE = 50_000  # Held as Python objects, which take ten times the memory.
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@\t\r]"
PLAIN_NUMBER = r"^-\d+(\.\d+)?$"


def column_name(header: str) -> str:
    return re.sub(r"[\s-]+", "_", header.strip().lower())


def to_csv(table: pl.DataFrame) -> bytes:
    """CSV in which no text can run as a formula. `from_csv` restores the exact text."""
    return (
        table.with_columns(
            pl.when(pl.col(name).str.contains(PLAIN_NUMBER))
            .then(pl.col(name))
            .otherwise(pl.col(name).str.replace(f"^({FORMULA})", "'$1"))
            for name, kind in table.schema.items()
            if kind == pl.String
        )
        .write_csv()
        .encode()
    )


def from_csv(path: Path, expected: Collection[str]) -> pl.DataFrame:
    """Every cell as text. The header is the early row that names the most expected columns."""
    text = decoded(path)
    within("rows in a table", text.count("\n") - 1, path)
    delimiter, header_line = _find_header(text, expected)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    # polars would pad a short row, and a cut-off file would then read as empty answers.
    reader = csv.reader(map(itemgetter(0), LINE.finditer(text)), delimiter=delimiter, strict=True)
    header: list[str] = []
    rows: list[list[str]] = []
    parts: list[pl.DataFrame] = []
    try:
        for row in reader:
            if reader.line_num == header_line:
                header = _header(row, path)
            elif header and "".join(row).strip():
                if len(row) < len(header) or "".join(row[len(header) :]).strip():
                    raise csv.Error(f"it has {len(row)} cells, and the header has {len(header)}")
                rows.append([*row[: len(header)], str(reader.line_num)])
                if len(rows) == ROWS_AT_ONCE:
                    parts.append(_frame(header, rows))
                    rows = []
    except csv.Error as error:
        raise UserError(
            f"{path}, row {reader.line_num}: {error}. Put double quotes around a cell that holds "
            f"{delimiter!r}, and check that the file is whole."
        ) from error
    return pl.concat([*parts, _frame(header, rows)])


def _header(row: list[str], path: Path) -> list[str]:
    names = [column_name(cell) for cell in row]
    while names and not names[-1]:
        names.pop()
    for name, count in Counter(names).items():
        if name and count > 1:
            raise UserError(f"{path} has two columns named {name!r}. Rename or remove one.")
    return names


def _frame(header: list[str], rows: list[list[str]]) -> pl.DataFrame:
    named = ((index, name) for index, name in enumerate([*header, ROW]) if name)
    table = pl.DataFrame(
        [pl.Series(name, [row[i] for row in rows], pl.String) for i, name in named]
    )
    return table.with_columns(
        pl.exclude(ROW).str.replace(f"^'({FORMULA})", "$1"), pl.col(ROW).cast(pl.Int64)
    )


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


def _find_header(text: str, expected: Collection[str]) -> tuple[str, int]:
    lines = io.StringIO(text[:1_000_000], newline="").readlines()[:HEADER_WITHIN_ROWS]
    best, found = 0, (",", 1)
    for number, line in enumerate(lines, 1):
        for delimiter in DELIMITERS:
            names = {column_name(cell.strip().strip('"')) for cell in line.split(delimiter)}
            if (matches := len(names.intersection(expected))) > best:
                best, found = matches, (delimiter, number)
    return found
