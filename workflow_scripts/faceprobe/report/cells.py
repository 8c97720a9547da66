"""A table of text, and how numbers are written in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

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


def reason_notes(reasons: Iterable[tuple[str, str, str]]) -> list[str]:
    """From each cell's model, column and reason: a sentence for all cells that share one."""
    columns: dict[tuple[str, str], list[str]] = {}
    for model, column, why in reasons:
        columns.setdefault((why, model), []).append(column)
    models: dict[tuple[str, str], list[str]] = {}
    for (why, model), where in columns.items():
        models.setdefault((why, listed([f'"{each}"' for each in where])), []).append(model)
    return [
        f"For {listed(who)}, in {where}: {why.replace(': ', ', since ')}."
        for (why, where), who in models.items()
    ]


def listed(items: Sequence[str]) -> str:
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
