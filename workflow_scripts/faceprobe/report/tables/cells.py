"""A table for people to read, and how numbers are written in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

MISSING = "n/a"
INTERVALS = "Brackets hold 95% intervals."

Key = Mapping[str, str]  # Any of `model`, `setup`, `metric`, `flagged` and `published`.
Row = Mapping[str, Any]  # A row of a table of results.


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
        """Returns the cell's text, with any interval on a second line."""
        value = "" if self.answer and self.value == MISSING else self.value
        first = f"{self.answer} {value}".strip() + f"{self.mark} {self.aside}"
        lines = [first.rstrip()]
        if self.interval:
            lines.append("[{}, {}]".format(*self.interval))
        return lines

    @property
    def note_opening(self) -> str:
        """Returns how a note on this cell begins, which is just "For" if the cell has no mark."""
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
            columns = self._columns_by_reason(row)
            for (opening, why), headings in columns.items():
                with_this_opening = {
                    heading
                    for heading, cell in zip(self.header, row, strict=True)
                    if isinstance(cell, Number) and cell.note_opening == opening
                }
                is_evident = opening != "For" and with_this_opening == set(headings)
                where = "" if is_evident else f" under {listed(headings)}"
                rows.setdefault((opening, why, where), []).append(self._name_of(row))
        return [
            f"{opening} {listed(names)}{where}: {as_a_clause(why)}."
            for (opening, why, where), names in rows.items()
        ]

    def _columns_by_reason(self, row: list[Cell]) -> dict[tuple[str, str], list[str]]:
        """Maps a note's opening and its reason to the headings of the cells that have both."""
        columns: dict[tuple[str, str], list[str]] = {}
        for heading, cell in zip(self.header, row, strict=True):
            if isinstance(cell, Number):
                for why in cell.reasons:
                    columns.setdefault((cell.note_opening, why), []).append(heading)
        return columns

    def _name_of(self, row: list[Cell]) -> str:
        """Names a row in a note, by its model or first label, with other labels in parentheses."""
        labels = dict(zip(self.header[: self.labels], map(str, row), strict=False))
        name = labels.pop("Model" if "Model" in labels else self.header[0])
        labels.pop("Conclusion", None)
        return f"{name} ({', '.join(labels.values())})" if labels else name

    def noting(self, notes: Sequence[str]) -> "Table":
        """Returns a copy of the table with these further notes."""
        return replace(self, notes=[*self.notes, *notes])


def rounded(value: float | None, digits: int, scale: int = 1) -> str:
    """Writes `value * scale` with so many decimals, and never as a negative zero.

    Halves go up, as in print: the paper's 81.65 is 81.7, though its float lies just below.
    """
    if value is None:
        return MISSING
    exact = Decimal(f"{value * scale:.9f}").quantize(Decimal(10) ** -digits, ROUND_HALF_UP)
    return str(exact if exact else abs(exact))


def in_unit(value: float | None, percent: bool = False) -> str:
    """Writes a value as a percentage with one decimal, or else as it is with two."""
    return rounded(value, 1, 100) if percent else rounded(value, 2)


def marked(cell: Number, row: Row) -> Number:
    """Gives a cell the reason of its row of results, and a † if it has a value too."""
    if not (reason := row.get("reason")):
        return cell
    mark = "" if cell.value == MISSING else "†"
    return replace(cell, mark=mark, reasons=[*cell.reasons, reason])


def with_interval(row: Row | None, percent: bool = False) -> Number:
    """Returns the cell for a row of results: its value, its interval and any reason."""
    if not row:
        return Number()
    value, low, high = (in_unit(row[key], percent) for key in ("value", "ci_low", "ci_high"))
    return marked(Number(value, None if row["ci_low"] is None else (low, high)), row)


def without_reason(row: Row | None) -> Row | None:
    return {**row, "reason": None} if row else row


def count(value: int) -> Number:
    return Number(f"{value:,}", numbers={"": str(value)})


def p_value(value: float | None) -> Number:
    if value is not None and value < 0.001:
        return Number("<0.001", numbers={"": f"{value:.2g}"})
    return Number(rounded(value, 3))


def as_a_clause(reason: str) -> str:
    """Turns a reason such as "missing: no odds" into "missing, since no odds"."""
    return reason.replace(": ", ", since ")


def listed(items: Sequence[str], most: int | None = None) -> str:
    """Joins items as "a, b and c". Beyond `most` of them, the list ends as in "and 3 others"."""
    if most and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} others"]
    parts = ", ".join(items[:-1]), items[-1]
    return " and ".join(part for part in parts if part)
