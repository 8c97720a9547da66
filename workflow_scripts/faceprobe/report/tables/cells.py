"""A table for people to read, and how numbers are written in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

MISSING = "n/a"
INTERVALS = "Brackets hold 95% intervals."

Key = Mapping[str, str]  # Any of `model`, `setup`, `metric`, `flagged` and `published`.
Row = Mapping[str, Any]  # Of a table of results.


@dataclass(frozen=True)
class Number:
    """A cell that is written as `answer, value† aside [low, high]`, with the parts that it has."""

    value: str = MISSING
    interval: tuple[str, str] | None = None
    mark: str = ""
    aside: str = ""
    answer: str = ""
    # For a spreadsheet, by what follows the column's name: the numbers in `aside`, and under ""
    # the value, if that is not written as a plain number.
    numbers: Mapping[str, str] = field(default_factory=dict)

    @property
    def lines(self) -> list[str]:
        """The value and its interval, which may stand on a line of its own."""
        value = "" if self.answer and self.value == MISSING else self.value
        first = f"{', '.join(filter(None, [self.answer, value]))}{self.mark} {self.aside}"
        return [first.rstrip(), *(["[{}, {}]".format(*self.interval)] if self.interval else [])]

    def __str__(self) -> str:
        return " ".join(self.lines)


Cell = str | Number


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    pairs: str  # A sentence on which pairs its numbers are from.
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str]
    # What the rows and the columns after the first stand for, where code needs to know.
    row_keys: Sequence[Key | None] = ()
    column_keys: Sequence[Key | None] = ()
    labels: int = 1  # How many of the first columns name a row.
    number: int | None = None  # In the paper.

    @property
    def heading(self) -> str:
        return f"Table {self.number}. {self.title}" if self.number else self.title

    @property
    def is_empty(self) -> bool:
        return not self.rows or len(self.header) < 2

    @property
    def has_values(self) -> bool:
        cells = (str(cell) for row in self.rows for cell in row[self.labels :])
        return any(cell not in (MISSING, "") for cell in cells)

    def noting(self, notes: Sequence[str]) -> "Table":
        return replace(self, notes=[*self.notes, *notes])


def rounded(value: float | None, digits: int, scale: int = 1) -> str:
    """Halves go up, as in print: the paper's 81.65 is 81.7, though its float lies just below."""
    if value is None:
        return MISSING
    exact = Decimal(f"{value * scale:.9f}").quantize(Decimal(10) ** -digits, ROUND_HALF_UP)
    return str(exact if exact else abs(exact))


def in_unit(value: float | None, percent: bool = False) -> str:
    return rounded(value, 1, 100) if percent else rounded(value, 2)


def with_interval(row: Row | None, percent: bool = False, mark: str = "") -> Number:
    if not row:
        return Number()
    value, low, high = (in_unit(row[key], percent) for key in ("value", "ci_low", "ci_high"))
    return Number(value, None if row["ci_low"] is None else (low, high), mark)


def count(value: int) -> Number:
    return Number(f"{value:,}", numbers={"": str(value)})


def p_value(value: float | None, mark: str = "") -> Number:
    if value is not None and value < 0.001:
        return Number("<0.001", mark=mark, numbers={"": f"{value:.2g}"})
    return Number(rounded(value, 3), mark=mark)


def reason_notes(cells: Iterable[tuple[Row, str]]) -> list[str]:
    """From each cell's row of results and its column: a sentence for all that share a reason."""
    columns: dict[tuple[str, str, str], dict[str, None]] = {}
    for row, column in cells:
        if row["reason"]:
            mark = MISSING if row["value"] is None else "†"
            columns.setdefault((mark, row["reason"], row["model"]), {})[f'"{column}"'] = None
    models: dict[tuple[str, str, str], list[str]] = {}
    for (mark, why, model), where in columns.items():
        models.setdefault((mark, why, listed(list(where))), []).append(model)
    return [
        f"{mark} for {listed(who)} under {where}: {why.replace(': ', ', since ')}."
        for (mark, why, where), who in models.items()
    ]


def dagger(row: Row | None) -> str:
    """For a value that has a reason, which `reason_notes` gives."""
    return "†" if row and row["reason"] and row["value"] is not None else ""


def listed(items: Sequence[str], most: int | None = None) -> str:
    if most and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
