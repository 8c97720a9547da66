"""Rows of cells as aligned plain text."""

import io
import textwrap
from collections.abc import Sequence

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def aligned(rows: Sequence[Sequence[str]], heading_width: int = 1000) -> str:
    """Returns the rows as a table in plain text.

    The first row is the header, whose cells are wrapped at `heading_width`.
    """
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(rows[0]):
        heading = textwrap.fill(printable(name), heading_width, break_long_words=False)
        grid.add_column(Text(heading), justify="right" if index else "left")
    for row in rows[1:]:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    drawn = io.StringIO()
    Console(file=drawn, width=10_000, color_system=None).print(grid)
    return drawn.getvalue()
