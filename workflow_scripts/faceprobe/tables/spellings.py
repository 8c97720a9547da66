"""Labels that differ only in their letter case, or in how Unicode spells a letter."""

from collections.abc import Iterable
from unicodedata import normalize

import polars as pl

from faceprobe.core.errors import UserError


def twins(labels: Iterable[object]) -> tuple[str, str] | None:
    """The first two such."""
    seen: dict[str, str] = {}
    for label in map(str, dict.fromkeys(each for each in labels if each is not None)):
        if (other := seen.setdefault(normalize("NFKC", label).casefold(), label)) != label:
            return other, label
    return None


def require_one_spelling(labels: pl.Series, where: str) -> None:
    if found := twins(labels.unique(maintain_order=True)):
        raise UserError(
            f"{where} has both {found[0]!r} and {found[1]!r}. "
            "Spell them alike if they mean the same, and else rename one."
        )


def as_first_spelled(column: str) -> pl.Expr:
    """For names that can only mean the same."""
    return pl.col(column).first().over(pl.col(column).str.to_lowercase())
