"""Delimited text, as people and spreadsheets save it, to and from tables of text."""

import codecs
import csv
import io
import re
from collections.abc import Collection
from pathlib import Path

import polars as pl

from faceprobe.base.errors import UserError

ROW = "__row__"  # Where a row stood in its file, for error messages.
DELIMITERS = ",;\t|"
HEADER_WITHIN_ROWS = 20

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
    delimiter, header_line = _find_header(text, expected)
    # polars would pad a short row, and a cut-off file would then read as empty answers.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    header: list[str] = []
    rows: list[list[str]] = []
    lines: list[int] = []
    try:
        for row in reader:
            if reader.line_num == header_line:
                header = [column_name(cell) for cell in row]
            elif header and "".join(row).strip():
                named = max(i for i, name in enumerate(header, 1) if name)
                if len(row) < named or "".join(row[len(header) :]).strip():
                    raise csv.Error(f"it has {len(row)} cells, and the header has {named}")
                rows.append(row[:named])
                lines.append(reader.line_num)
    except csv.Error as error:
        raise UserError(
            f"{path}, row {reader.line_num}: {error}. Put double quotes around a cell that holds "
            f"{delimiter!r}, and check that the file is whole."
        ) from error
    named_columns = [(name, index) for index, name in enumerate(header) if name]
    for name, index in named_columns:
        if header.index(name) != index:
            raise UserError(f"{path} has two columns named {name!r}. Rename or remove one.")
    columns = [pl.Series(name, [row[i] for row in rows], pl.String) for name, i in named_columns]
    return (
        pl.DataFrame(columns)
        .with_columns(pl.all().str.replace(f"^'({FORMULA})", "$1"))
        .with_columns(pl.Series(ROW, lines, pl.Int64))
    )


def decoded(path: Path) -> str:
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
