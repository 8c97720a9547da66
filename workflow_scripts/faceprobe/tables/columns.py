"""The kinds of column, and how their cells are cleaned and compared as people write them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from unicodedata import normalize

import polars as pl

from faceprobe.core.errors import UserError

TEXT: pl.DataType = pl.String()
FLAG: pl.DataType = pl.Boolean()
NUMBER: pl.DataType = pl.Float64()
COUNT: pl.DataType = pl.Int64()

MIXED = "(mixed)"  # The label of a pair whose images have different ones.
MISSING_NUMBER = ["na", "n/a", "nan", "null", "none"]
# What R, pandas, SQL, spreadsheets and people write for nothing. It would join strangers.
NO_VALUE = r"NA|na|nan|NaN|NaT|\\N|[?.]|--+|(?i:n/a|n\.a\.|<na>|null|#n/a|#[a-z/0]+[!?])"
NO_IDENTITY = rf"{NO_VALUE}|-|(?i:none|unknown)"  # As labels, these may mean something.
FLAGS = dict.fromkeys(["true", "yes", "y", "1", "1.0"], True) | dict.fromkeys(
    ["false", "no", "n", "0", "0.0", "-1"], False
)
READINGS = {word: "yes" if value else "no" for word, value in FLAGS.items()} | {
    word: word for word in ("refusal", "unclear", "same", "different")
}


def trimmed(cells: pl.Expr) -> pl.Expr:
    """Strips the spaces around each cell, and makes an empty cell null."""
    return cells.str.strip_chars().replace("", None)


def spaced(cells: pl.Expr) -> pl.Expr:
    """Makes a plain space of a no-break space, and drops those that have no width."""
    return cells.str.replace_all(r"\p{Zs}", " ").str.replace_all("[\u200b\u2060\ufeff]", "")


def plain_path(paths: pl.Expr) -> pl.Expr:
    """Gives paths forward slashes, unlike on Windows, and composed accents, unlike on macOS."""
    return paths.str.replace_all(r"[\\/]+(\.[\\/]+)*", "/").str.strip_prefix("./").str.normalize()


@dataclass(frozen=True)
class Column:
    """A kind of column: its type, and how its cells are cleaned and parsed.

    Cells that mean the same must come out equal, since tables are joined on them.
    """

    dtype: pl.DataType
    clean: Callable[[pl.Expr], pl.Expr] = trimmed  # From text to text, with null for no value.
    parse: Callable[[pl.Expr], pl.Expr] | None = None  # From clean text, with null for a mistake.
    expected: str = ""  # What a cell that cannot be parsed should have been.


def _item(cells: pl.Expr) -> pl.Expr:
    """Cleans an answer's `item`: an image's path where the row has a question, else a pair's id."""
    about_a_pair = trimmed(pl.col("question").cast(TEXT)).is_null()
    return pl.when(about_a_pair).then(trimmed(cells)).otherwise(plain_path(trimmed(cells)))


def _name(cells: pl.Expr, no_value: str) -> pl.Expr:
    """Cleans names, and makes null those that match the pattern `no_value`.

    7.0 becomes 7, since a column of numbers gains the point when one of them is missing.
    """
    names = trimmed(spaced(cells)).str.normalize().str.replace(r"^(-?\d+)\.0{1,2}$", "$1")
    return pl.when(~names.str.contains(f"^(?:{no_value})$")).then(names)


def _numeric(dtype: pl.DataType, expected: str) -> Column:
    """Returns a kind of numeric column that also accepts decimal commas, and words such as NA."""
    return Column(
        dtype,
        lambda cells: trimmed(cells).str.to_lowercase().replace(MISSING_NUMBER, None),
        lambda cells: (
            cells.str.replace(",", ".").cast(NUMBER, strict=False).cast(dtype, strict=False)
        ),
        expected,
    )


text = Column(TEXT)
responder = Column(TEXT, lambda cells: trimmed(spaced(cells)))
verbatim = Column(TEXT, lambda cells: cells.fill_null(""))
lower_case = Column(TEXT, lambda cells: trimmed(cells).str.to_lowercase())
image = Column(TEXT, lambda cells: plain_path(trimmed(cells)))
identity = Column(TEXT, lambda cells: _name(cells, NO_IDENTITY))
label = Column(TEXT, lambda cells: _name(cells.str.replace(r"^(-?\d+),(\d+)$", "$1.$2"), NO_VALUE))
item = Column(TEXT, _item)  # An image where the row has a question, and else a pair's id.
number = _numeric(NUMBER, "a number")
count = _numeric(COUNT, "a whole number")
reading = Column(
    TEXT,
    lower_case.clean,
    lambda cells: cells.replace_strict(READINGS, default=None, return_dtype=TEXT),
    "yes, no, refusal, unclear, same or different",
)
rating_scale = Column(
    TEXT,
    lower_case.clean,
    lambda cells: cells.str.extract(r"^(-?\d{1,3} to -?\d{1,3})$"),
    "the lowest and the highest rating, as in 1 to 7",
)
flag = Column(
    FLAG,
    lower_case.clean,
    lambda cells: cells.replace_strict(FLAGS, default=None, return_dtype=FLAG),
    "true or false",
)


def spelling_variants(labels: Iterable[object]) -> tuple[str, str] | None:
    """Returns the first two labels that differ only in case or in Unicode spelling, if any do."""
    first_spellings: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        if label is None:
            continue
        spelling = str(label)
        first = first_spellings.setdefault(normalize("NFKC", spelling).casefold(), spelling)
        if first != spelling:
            return first, spelling
    return None


def require_one_spelling(labels: pl.Series, where: str) -> None:
    if variants := spelling_variants(labels.unique(maintain_order=True)):
        raise UserError(
            f"{where} has both {variants[0]!r} and {variants[1]!r}. "
            "Spell them alike if they mean the same, and else rename one."
        )


def as_first_spelled(column: str) -> pl.Expr:
    """Gives the names in a column that differ only in case the spelling of the first of them."""
    return pl.col(column).first().over(pl.col(column).str.to_lowercase())
