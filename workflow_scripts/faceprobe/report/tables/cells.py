"""A table for people to read, and how numbers are written in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

MISSING = "n/a"
INTERVALS = "Brackets hold 95% intervals."

Key = Mapping[str, str]  # Any of `model`, `setup`, `metric`, `flagged` and `published`.
Row = Mapping[str, Any]  # Of a table of results.


@dataclass(frozen=True)
class Number:
    """A cell that is written as `answer value† aside [low, high]`, with the parts that it has."""

    value: str = MISSING
    interval: tuple[str, str] | None = None
    mark: str = ""
    aside: str = ""
    answer: str = ""
    # For a spreadsheet, by what follows the column's name: the numbers in `aside`, and under ""
    # the value, if that is not written as a plain number.
    numbers: Mapping[str, str] = field(default_factory=dict)
    reasons: Sequence[str] = ()  # Why it is missing or marked. Its table gives each a note.

    @property
    def lines(self) -> list[str]:
        """The value and its interval, which may stand on a line of its own."""
        value = "" if self.answer and self.value == MISSING else self.value
        first = f"{self.answer} {value}".strip() + f"{self.mark} {self.aside}"
        return [first.rstrip(), *(["[{}, {}]".format(*self.interval)] if self.interval else [])]

    @property
    def note_opening(self) -> str:
        """A cell that is left bare, as in the paper, is warned of without a mark."""
        if self.value == MISSING:
            return f"{MISSING} for"
        return f"{self.mark} for" if self.mark else "For"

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
    # The explorer's filters for each row, and for each column after the labels.
    row_keys: Sequence[Key | None] = ()
    column_keys: Sequence[Key | None] = ()
    labels: int = 1  # How many of the first columns name a row.
    number: int | None = None  # Its number in the paper.
    file: str | None = None  # The name of its files in tables/, without an extension.

    @property
    def heading(self) -> str:
        return f"Table {self.number}. {self.title}" if self.number else self.title

    @property
    def has_values(self) -> bool:
        cells = (str(cell) for row in self.rows for cell in row[self.labels :])
        return any(cell not in (MISSING, "") for cell in cells)

    @property
    def all_notes(self) -> list[str]:
        return [*self.notes, *self.reason_notes]

    @property
    def reason_notes(self) -> list[str]:
        """Returns a sentence for all of the cells that share a reason.

        It names their columns too, unless their mark alone shows which they are.
        """
        rows: dict[tuple[str, str, str], list[str]] = {}
        for row in self.rows:
            columns: dict[tuple[str, str], list[str]] = {}
            for heading, cell in zip(self.header, row, strict=True):
                if isinstance(cell, Number):
                    for why in cell.reasons:
                        columns.setdefault((cell.note_opening, why), []).append(heading)
            for (opening, why), headings in columns.items():
                marked = {h for key, each in columns.items() if key[0] == opening for h in each}
                is_evident = opening != "For" and marked == set(headings)
                where = "" if is_evident else f" under {listed(headings)}"
                rows.setdefault((opening, why, where), []).append(self._name_of(row))
        return [
            f"{opening} {listed(names)}{where}: {as_a_clause(why)}."
            for (opening, why, where), names in rows.items()
        ]

    def _name_of(self, row: list[Cell]) -> str:
        labels = dict(zip(self.header[: self.labels], map(str, row), strict=False))
        name = labels.pop("Model" if "Model" in labels else self.header[0])
        labels.pop("Conclusion", None)
        return f"{name} ({', '.join(labels.values())})" if labels else name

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


def marked(cell: Number, row: Row) -> Number:
    """Gives a cell the reason of its row of results, and a † if it has a value too."""
    if not (reason := row.get("reason")):
        return cell
    mark = "" if cell.value == MISSING else "†"
    return replace(cell, mark=mark, reasons=[*cell.reasons, reason])


def with_interval(row: Row | None, percent: bool = False) -> Number:
    if not row:
        return Number()
    value, low, high = (in_unit(row[key], percent) for key in ("value", "ci_low", "ci_high"))
    return marked(Number(value, None if row["ci_low"] is None else (low, high)), row)


def without_reason(row: Row | None) -> Row | None:
    return row and {**row, "reason": None}


def count(value: int) -> Number:
    return Number(f"{value:,}", numbers={"": str(value)})


def p_value(value: float | None) -> Number:
    if value is not None and value < 0.001:
        return Number("<0.001", numbers={"": f"{value:.2g}"})
    return Number(rounded(value, 3))


def as_a_clause(reason: str) -> str:
    return reason.replace(": ", ", since ")


def listed(items: Sequence[str], most: int | None = None) -> str:
    if most and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
