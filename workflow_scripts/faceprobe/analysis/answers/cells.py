"""Cells of an imported file that hold a list or a record. Only its entry can say what they are."""

import ast
import json
import warnings

import polars as pl

from faceprobe.analysis.answers.codes import NOTHING
from faceprobe.analysis.answers.headers import unsettled
from faceprobe.core.errors import UserError
from faceprobe.core.texts import whole_characters
from faceprobe.tables.columns import TEXT
from faceprobe.tables.delimited import ROW
from faceprobe.tables.reader import Source

A_LIST, A_RECORD = r"(?s)^\s*\[.+\]\s*$", r"(?s)^\s*\{.*\}\s*$"


def with_plain_cells(table: pl.DataFrame, meaning: str | None, source: Source) -> pl.DataFrame:
    """Returns a row for each trial, with text in its cells. `meaning` is the entry's `cells`."""
    names = [name for name in ("text", "observer", "confidence") if name in table]
    table = table.with_columns(_as_text(table[name]) for name in names)
    if meaning != "text":
        lists = [name for name in names if _holds_lists(table, name, meaning, source)]
        table = table.with_columns(_items(table, name, source) for name in lists)
        if lists and meaning == "trials":
            table = _exploded(table, lists, source)
        elif lists:
            table = table.with_columns(pl.col(lists).list.get(0 if meaning == "first" else -1))
    given = ~pl.col("text").str.contains(NOTHING)
    return table.with_columns(text=pl.when(given).then("text").otherwise(pl.lit("")))


def _as_text(column: pl.Series) -> pl.Series:
    if not column.dtype.is_nested():
        return column.cast(TEXT)
    cells = (None if cell is None else json.dumps(cell, default=str) for cell in column.to_list())
    return pl.Series(column.name, list(cells), TEXT)


def _holds_lists(table: pl.DataFrame, name: str, meaning: str | None, source: Source) -> bool:
    if (records := table.filter(pl.col(name).str.contains(A_RECORD))).height:
        row, cell = records[ROW, name].row(0)
        raise UserError(
            f"{source}, row {row}: {cell[:40]!r} is a record. Put the response alone in a column "
            "of its own. Only if a model wrote the record as its answer, give the entry "
            "`cells: text`."
        )
    lists = table.filter(pl.col(name).str.contains(A_LIST))
    if lists.height and not meaning:
        row, cell = lists[ROW, name].row(0)
        problem = (
            f"has a list in row {row}: {cell[:40]!r}. `cells` is `trials` if each item is a trial, "
            "`first` or `last` if only that item counts, and `text` if a model wrote the brackets"
        )
        raise unsettled(source, problem, {"cells": "MEANING"})
    return lists.height > 0


def _items(table: pl.DataFrame, name: str, source: Source) -> pl.Series:
    """Returns each cell as a list of texts. A cell that is no list is its only item."""
    is_a_list, cells = table[name].str.contains(A_LIST), []
    for row, cell, listed in zip(table[ROW], table[name], is_a_list, strict=True):
        try:
            cells.append(_parsed(cell) if listed else [cell])
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise UserError(
                f"{source}, row {row}: {cell[:40]!r} is not a list of plain values, such as "
                "[0, 4, 3]. Correct it."
            ) from error
    return pl.Series(name, cells, pl.List(TEXT))


def _parsed(cell: str) -> list[str]:
    """Python's syntax covers JSON's lists too, and bare words such as nan. Nothing is run."""
    with warnings.catch_warnings(action="ignore"):
        parsed = ast.parse(cell.strip(), mode="eval").body
    plain = ast.Constant | ast.Name | ast.UnaryOp
    if not isinstance(parsed, ast.List) or not all(isinstance(n, plain) for n in parsed.elts):
        raise ValueError(cell)
    items = (str(n.value) if isinstance(n, ast.Constant) else ast.unparse(n) for n in parsed.elts)
    return list(map(whole_characters, items)) or [""]


def _exploded(table: pl.DataFrame, lists: list[str], source: Source) -> pl.DataFrame:
    lengths = pl.concat_list(pl.col(lists).list.len())
    if (uneven := table.filter(lengths.list.n_unique() > 1)).height:
        raise UserError(f"{source}, row {uneven[ROW][0]}: its lists differ in length. Correct it.")
    return table.explode(lists)
