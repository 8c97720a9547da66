"""The kinds of column. Each knows its type, and how to clean cells as people write them."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

TEXT: pl.DataType = pl.String()
FLAG: pl.DataType = pl.Boolean()
NUMBER: pl.DataType = pl.Float64()
COUNT: pl.DataType = pl.Int64()

MISSING_NUMBER = ["na", "n/a", "nan", "null", "none"]
# What R, pandas, SQL and spreadsheets write for nothing. As an identity, it would join strangers.
NO_IDENTITY = ["NA", "N/A", "#N/A", "<NA>", "nan", "NaN", "None", "null", "NULL"]
FLAGS = dict.fromkeys(["true", "yes", "y", "1", "1.0"], True) | dict.fromkeys(
    ["false", "no", "n", "0", "0.0", "-1"], False
)


def trimmed(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars().replace("", None)


def plain_path(paths: pl.Expr) -> pl.Expr:
    """With forward slashes, unlike on Windows, and with composed accents, unlike on macOS."""
    return paths.str.replace_all(r"[\\/]+(\.[\\/]+)*", "/").str.strip_prefix("./").str.normalize()


@dataclass(frozen=True)
class Column:
    """Cells that mean the same must come out equal, since tables are joined on them."""

    dtype: pl.DataType
    clean: Callable[[pl.Expr], pl.Expr] = trimmed  # From text to text, with null for no value.
    parse: Callable[[pl.Expr], pl.Expr] | None = None  # From clean text, with null for a mistake.
    expected: str = ""  # What a cell that cannot be parsed should have been.


def _item(cells: pl.Expr) -> pl.Expr:
    about_a_pair = trimmed(pl.col("question").cast(TEXT)).is_null()
    return pl.when(about_a_pair).then(trimmed(cells)).otherwise(plain_path(trimmed(cells)))


def _numeric(dtype: pl.DataType, expected: str) -> Column:
    return Column(
        dtype,
        lambda cells: trimmed(cells).str.to_lowercase().replace(MISSING_NUMBER, None),
        lambda cells: (
            cells.str.replace(",", ".").cast(NUMBER, strict=False).cast(dtype, strict=False)
        ),
        expected,
    )


text = Column(TEXT)
verbatim = Column(TEXT, lambda cells: cells.fill_null(""))
lower_case = Column(TEXT, lambda cells: trimmed(cells).str.to_lowercase())
image = Column(TEXT, lambda cells: plain_path(trimmed(cells)))
identity = Column(TEXT, lambda cells: trimmed(cells).replace(NO_IDENTITY, None).str.normalize())
item = Column(TEXT, _item)  # An image where the row has a question, and else a pair's id.
number = _numeric(NUMBER, "a number")
count = _numeric(COUNT, "a whole number")
flag = Column(
    FLAG,
    lower_case.clean,
    lambda cells: cells.replace_strict(FLAGS, default=None, return_dtype=FLAG),
    "true or false",
)
