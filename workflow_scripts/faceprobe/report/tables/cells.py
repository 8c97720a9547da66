"""A table of text, and how numbers are written in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import polars as pl

from faceprobe.tables.schemas import ALL, ORDINARY, ORDINARY_SETUPS, PAPERS_SETUPS

MISSING = "n/a"

Key = Mapping[str, str]  # Any of `model`, `setup`, `metric`, `flagged` and `published`.


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    # What the rows and the columns after the first stand for, where code needs to know.
    row_keys: Sequence[Key | None] = ()
    column_keys: Sequence[Key | None] = ()

    @property
    def is_empty(self) -> bool:
        return not self.rows or len(self.header) < 2

    @property
    def has_values(self) -> bool:
        return any(cell not in (MISSING, "") for row in self.rows for cell in row[1:])

    def noting(self, notes: Sequence[str]) -> "Table":
        return replace(self, notes=[*self.notes, *notes])


def rounded(value: float | None, digits: int, scale: int = 1) -> str:
    """Halves go up, as in print: the paper's 81.65 is 81.7, though its float lies just below."""
    if value is None:
        return MISSING
    exact = Decimal(f"{value * scale:.9f}").quantize(Decimal(10) ** -digits, ROUND_HALF_UP)
    return str(exact if exact else abs(exact))


def with_interval(row: Mapping[str, Any] | None, percent: bool = False) -> str:
    """A metric's row as `value [low, high]`."""
    if not row:
        return MISSING
    digits, scale = (1, 100) if percent else (2, 1)
    value, low, high = (rounded(row[key], digits, scale) for key in ("value", "ci_low", "ci_high"))
    return value if row["ci_low"] is None else f"{value} [{low}, {high}]"


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else rounded(value, 3)


def reason_notes(cells: Iterable[tuple[Mapping[str, Any], str]]) -> list[str]:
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


def dagger(row: Mapping[str, Any] | None) -> str:
    """For a value that has a reason, which `reason_notes` gives."""
    return "†" if row and row["reason"] and row["value"] is not None else ""


def listed(items: Sequence[str], most: int | None = None) -> str:
    if most and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def in_paper_order(setups: Iterable[str]) -> list[str]:
    named = [setup for setup in dict.fromkeys(setups) if setup != ALL]
    return [s for s in PAPERS_SETUPS if s in named] + [s for s in named if s not in PAPERS_SETUPS]


def main_setups(setups: Iterable[str]) -> list[str]:
    """Those that `All` pools, in order."""
    named = in_paper_order(setups)
    if set(ORDINARY_SETUPS).isdisjoint(named):
        return named
    others = [setup for setup in named if setup not in (ORDINARY, *ORDINARY_SETUPS)]
    return others or [setup for setup in named if setup != ORDINARY]


def pooled_setups(setups: Iterable[str]) -> dict[str, list[str]]:
    """For each setup and each pool of them, the setups that it stands for."""
    named = in_paper_order(setups)
    ordinary = {ORDINARY: ORDINARY_SETUPS} if set(ORDINARY_SETUPS) & set(named) else {}
    return {setup: [setup] for setup in named} | {ALL: main_setups(named)} | ordinary


def setup_sizes(setups: pl.Series) -> dict[str, int]:
    """From every pair's setup."""
    pools = pooled_setups(setups.unique(maintain_order=True))
    return {name: int(setups.is_in(parts).sum()) for name, parts in pools.items()}
