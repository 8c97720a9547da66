"""Rows of cells as aligned plain text."""

import io
from collections.abc import Sequence

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(rows[0]):
        grid.add_column(Text(printable(name)), justify="right" if index else "left")
    for row in rows[1:]:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    drawn = io.StringIO()
    Console(file=drawn, width=10_000, color_system=None).print(grid)
    return drawn.getvalue()
