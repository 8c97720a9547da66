"""The images that pairs are chosen from, and which of them may go together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceprobe.core.errors import UserError, suggestion
from faceprobe.embedding.vectors import ROWS_AT_ONCE, Floats, unit
from faceprobe.tables.columns import require_one_spelling
from faceprobe.tables.schemas import column_name

Indices = NDArray[np.intp]
Mask = NDArray[np.bool]

DIGITS = 12  # Cosines that agree to this many decimals are a tie.

SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class Pool:
    """The images that pairs are chosen from. Each array has an entry for each manifest row."""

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
        """Returns the cosine of each pair of rows, in float64 so that all machines agree on it."""
        result = np.empty(len(first))
        for start in range(0, len(first), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            a, b = (self.vectors[rows[part]].astype(np.float64) for rows in (first, second))
            lengths = np.sqrt(np.einsum("ij,ij->i", a, a) * np.einsum("ij,ij->i", b, b))
            result[part] = np.einsum("ij,ij->i", a, b) / lengths
        return result.round(DIGITS)

    def groups(self, same_identity: bool) -> Indices:
        """Returns a group for each image, such that an eligible pair lies within one group."""
        return self.stratum * len(self.identity) + self.identity if same_identity else self.stratum

    def count_eligible(self, rows: Indices, same_identity: bool) -> int:
        """Counts the pairs of one person, or of two, that these rows hold within a stratum."""

        def within_groups(same: bool) -> int:
            _, sizes = np.unique(self.groups(same)[rows], return_counts=True)
            return int((sizes * (sizes - 1) // 2).sum())

        return within_groups(True) if same_identity else within_groups(False) - within_groups(True)


def codes(manifest: pl.DataFrame, columns: Sequence[str]) -> Indices:
    """Returns a number from 0 for each row, which is equal for rows that agree on the columns."""
    if not columns:
        return np.zeros(manifest.height, dtype=np.intp)
    ranks = manifest.select(pl.struct(columns).rank("dense")).to_series()
    return ranks.to_numpy().astype(np.intp) - 1


def matched_columns(manifest: pl.DataFrame, match: Sequence[str]) -> list[str]:
    """Returns the columns to match on, and refuses any that is absent, incomplete or misspelled."""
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


def ordinary_cosines(pool: Pool) -> tuple[Floats, Floats]:
    """Returns the cosines of a fixed random sample of pairs of one person, and of pairs of two.

    They show how the embedder does on a dataset's ordinary pairs, as opposed to the chosen ones.
    """
    random = np.random.default_rng(0)

    def sample(same: bool) -> Floats:
        group = pool.groups(same)
        # Once the rows are shuffled within their groups, each is paired with the next.
        rows = np.lexsort((random.random(len(group)), group))
        first, second = rows[:-1], rows[1:]
        one_person = pool.identity[first] == pool.identity[second]
        eligible = np.flatnonzero((group[first] == group[second]) & (one_person == same))
        drawn = random.permutation(eligible)[:SAMPLE_SIZE]
        return pool.cosines(first[drawn], second[drawn])

    return sample(True), sample(False)
