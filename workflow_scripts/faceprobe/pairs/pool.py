"""The images that pairs are chosen from, and which of them may go together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceprobe.core.errors import UserError, suggestion
from faceprobe.embedding.vectors import ROWS_AT_ONCE, Floats, unit
from faceprobe.tables.schemas import column_name
from faceprobe.tables.spellings import require_one_spelling

Indices = NDArray[np.intp]
Mask = NDArray[np.bool]

DIGITS = 12  # Cosines that agree to this many decimals are a tie.


@dataclass(frozen=True)
class Pool:
    """By manifest row."""

    vectors: Floats
    identity: Indices
    stratum: Indices  # Equal for images that agree on every matched column.

    @classmethod
    def of(cls, manifest: pl.DataFrame, vectors: Floats, matched: Sequence[str] = ()) -> "Pool":
        return cls(vectors, codes(manifest, ["identity"]), codes(manifest, matched))

    @cached_property
    def units(self) -> Floats:
        return unit(self.vectors)

    def cosines(self, first: Indices, second: Indices) -> Floats:
        """In float64, which gives the same digits on every machine."""
        result = np.empty(len(first))
        for start in range(0, len(first), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            a, b = (self.vectors[rows[part]].astype(np.float64) for rows in (first, second))
            lengths = np.sqrt(np.einsum("ij,ij->i", a, a) * np.einsum("ij,ij->i", b, b))
            result[part] = np.einsum("ij,ij->i", a, b) / lengths
        return result.round(DIGITS)

    def groups(self, same_identity: bool) -> Indices:
        """A label per image. An eligible pair lies within one group."""
        return self.stratum * len(self.identity) + self.identity if same_identity else self.stratum

    def count_eligible(self, rows: Indices, same_identity: bool) -> int:
        def within_groups(same: bool) -> int:
            _, sizes = np.unique(self.groups(same)[rows], return_counts=True)
            return int((sizes * (sizes - 1) // 2).sum())

        return within_groups(True) if same_identity else within_groups(False) - within_groups(True)


def codes(manifest: pl.DataFrame, columns: Sequence[str]) -> Indices:
    """A number per row, from 0, that is equal where the columns are."""
    if not columns:
        return np.zeros(manifest.height, dtype=np.intp)
    ranks = manifest.select(pl.struct(columns).rank("dense")).to_series()
    return ranks.to_numpy().astype(np.intp) - 1


def matched_columns(manifest: pl.DataFrame, match: Sequence[str]) -> list[str]:
    columns = list(dict.fromkeys(map(column_name, match)))
    for column in columns:
        if column not in manifest.columns:
            raise UserError(
                f"Cannot match on {column!r}: the manifest has no such column. "
                f"{suggestion(column, manifest.columns)} To match on nothing, leave out --match "
                "and --balance, or set `pairs.match: []` and name no column in `pairs.balance`."
            )
        if manifest[column].has_nulls():
            image = manifest.filter(pl.col(column).is_null())["image"][0]
            raise UserError(
                f"Cannot match on {column!r}: it is empty or NA for {image} in the manifest. "
                "Fill it in, or do not match on it. If NA is a label of yours, spell it out."
            )
        require_one_spelling(manifest[column], f"Cannot match on {column!r}: the manifest")
    return columns
