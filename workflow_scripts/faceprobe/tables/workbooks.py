"""A spreadsheet's workbook, to a table of text."""

import csv
import io
from collections.abc import Collection
from pathlib import Path

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.tables.delimited import find_header, from_text


def from_workbook(path: Path, expected: Collection[str]) -> pl.DataFrame:
    """Of the sheet that names the most expected columns, read as its CSV would be."""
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
    """A workbook keeps every number as a float, and shows a whole one without its point."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [str(cell).removesuffix(".0") if isinstance(cell, float) else cell for cell in row]
        for row in book.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    )
    return text.getvalue()
