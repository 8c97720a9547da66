"""A table as plain text, Markdown and CSV. In each of them, users' text stays text."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from textwrap import wrap

import polars as pl

from faceprobe.core.grids import aligned, printable
from faceprobe.report.tables.cells import MISSING, Cell, Number, Table
from faceprobe.tables.writer import to_csv

WIDTH = 100  # The characters to a line of a terminal.


def plain_text(table: Table) -> str:
    grid = aligned([table.header, *([*map(str, row)] for row in table.rows)])
    if len(grid.partition("\n")[0]) > WIDTH:
        grid = aligned(list(_narrow_lines(table)), heading_width=10)
    return "\n".join(
        [*map(printable, [table.heading, table.pairs]), "", grid, *map(printable, table.all_notes)]
    )


def _narrow_lines(table: Table) -> Iterator[Sequence[str]]:
    """Yields the rows of a table that is too wide, with each interval under its value.

    Where several columns name a row, the first becomes a line above each group of rows.
    """
    start = 1 if table.labels > 1 else 0
    yield table.header[start:]
    for group, rows in groupby(table.rows, lambda row: row[0]):
        if start:
            yield [f"{group}:"]
        for row in rows:
            cells = (
                cell.lines if isinstance(cell, Number) else wrap(cell, 26) for cell in row[start:]
            )
            yield from zip_longest(*cells, fillvalue="")


def markdown(table: Table) -> str:
    def escaped(text: Cell) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(str(text)))

    def line(cells: Sequence[Cell]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    rule = line([":--"] * table.labels + ["--:"] * (len(table.header) - table.labels))
    grid = "\n".join([line(table.header), rule, *map(line, table.rows)])
    notes = escaped(" ".join(table.all_notes).replace("`", ""))
    return f"**{escaped(table.heading)}.** {escaped(table.pairs)}\n\n{grid}\n\n{notes}\n"


def csv(table: Table, notes: Sequence[str] = ()) -> str:
    """Returns a table as CSV, with a column for each number and empty cells for missing ones.

    Any `notes` stand in the first row of a last column.
    """
    columns: list[list[str | None]] = []
    for name, *cells in zip(table.header, *table.rows, strict=True):
        parts = [_parts(cell) for cell in cells]
        for suffix in dict.fromkeys(suffix for cell_parts in parts for suffix in cell_parts):
            values = [cell_parts.get(suffix) or None for cell_parts in parts]
            if not suffix or any(values):
                columns.append([f"{name} {suffix}".strip(), *values])
    if notes:
        text = printable(" ".join(notes).replace("`", ""))
        columns.append(["Notes", text, *[None] * (len(table.rows) - 1)])
    # As a row, the header is kept from running as a formula too.
    grid = pl.DataFrame(columns, {str(n): pl.String for n in range(len(columns))}, orient="col")
    return to_csv(grid).decode().partition("\n")[2]


def _parts(cell: Cell) -> dict[str, str]:
    """Splits a cell into its parts, by the suffix that each part's column gets in a CSV file."""
    if isinstance(cell, str):
        return {"": cell}
    low, high = cell.interval or ("", "")
    value = "" if cell.value == MISSING else cell.value
    parts = {"answer": cell.answer, "": value, "low": low, "high": high}
    return {**parts, **cell.numbers, "mark": cell.mark}
