"""Finding the pairs of highest and lowest cosine, exactly, one tile of the matrix at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Floats = NDArray[np.floating]

TILE = 1024

# float32 products only screen pairs, since their last digits depend on the tile and the machine.
# What comes within this margin of the cut is ranked again in float64.
SCREEN_MARGIN = 1e-4
DIGITS = 12  # Cosines that agree to this many decimals are a tie.


@dataclass(frozen=True)
class Pool:
    """The images to choose from, by manifest row."""

    vectors: Floats
    identity: Indices
    stratum: Indices  # Equal for images that agree on every matched column.

    def cosines(self, first: Indices, second: Indices) -> Floats:
        result = np.empty(len(first))
        for start in range(0, len(first), TILE):
            part = slice(start, start + TILE)
            a, b = (self.vectors[rows[part]].astype(np.float64) for rows in (first, second))
            lengths = np.sqrt(np.einsum("ij,ij->i", a, a) * np.einsum("ij,ij->i", b, b))
            result[part] = np.einsum("ij,ij->i", a, b) / lengths
        return result.round(DIGITS)

    def groups(self, rows: Indices, same_identity: bool) -> list[Indices]:
        """The sets, each in manifest order, within which eligible pairs lie."""
        label = self.stratum[rows]
        if same_identity:
            label = label * len(self.identity) + self.identity[rows]
        order = np.argsort(label, kind="stable")
        groups = np.split(rows[order], np.flatnonzero(np.diff(label[order])) + 1)
        return [group for group in groups if len(group) > 1]


class Shortlist:
    """The `size` most extreme pairs offered so far: the highest for sign 1, the lowest for -1."""

    def __init__(self, pool: Pool, sign: int, size: int) -> None:
        self.pool, self.sign, self.size = pool, sign, size
        self.cut = -np.inf  # No pair under this score can enter.
        self.parts: list[tuple[Indices, Indices, Floats]] = []
        self.held = 0

    def offer(self, tile: Floats, rows: Indices, columns: Indices, same_identity: bool) -> None:
        cut = self.cut - SCREEN_MARGIN
        near = np.flatnonzero(tile >= cut if self.sign > 0 else tile <= -cut)
        first, second = rows[near // len(columns)], columns[near % len(columns)]
        identity = self.pool.identity
        eligible = (first < second) & ((identity[first] == identity[second]) == same_identity)
        if count := int(eligible.sum()):
            self.parts.append(
                (first[eligible], second[eligible], self.sign * tile.ravel()[near[eligible]])
            )
            self.held += count
        if self.held > 2 * self.size:
            self._trim()
            if self.held > 2 * self.size:  # A mass of near ties, which only exact ranks can part.
                first, second, cosines = self.ranked()
                self.parts, self.held = [(first, second, self.sign * cosines)], len(first)

    def _trim(self) -> tuple[Indices, Indices]:
        first, second, scores = (np.concatenate(part) for part in zip(*self.parts, strict=True))
        if len(scores) > self.size:
            self.cut = float(np.partition(scores, -self.size)[-self.size])
        keep = scores >= self.cut - SCREEN_MARGIN
        self.parts, self.held = [(first[keep], second[keep], scores[keep])], int(keep.sum())
        return first[keep], second[keep]

    def ranked(self) -> tuple[Indices, Indices, Floats]:
        """Rows and cosines from the most extreme pair on, with ties in manifest order."""
        first, second = self._trim() if self.parts else (np.empty(0, np.intp),) * 2
        cosines = self.pool.cosines(first, second)
        order = np.lexsort((second, first, -self.sign * cosines))[: self.size]
        return first[order], second[order], cosines[order]


def scan(
    pool: Pool, rows: Indices, same_identity: bool, signs: Sequence[int], size: int
) -> list[Shortlist]:
    """A shortlist per sign of the eligible pairs among `rows`, from a single pass."""
    shortlists = [Shortlist(pool, sign, size) for sign in signs]
    for group in pool.groups(rows, same_identity):
        for tile, tile_rows, tile_columns in _upper_tiles(pool.vectors, group):
            for shortlist in shortlists:
                shortlist.offer(tile, tile_rows, tile_columns, same_identity)
    return shortlists


def _upper_tiles(vectors: Floats, group: Indices) -> Iterator[tuple[Floats, Indices, Indices]]:
    blocks = [group[start : start + TILE] for start in range(0, len(group), TILE)]
    units = [_unit(vectors[block]) for block in blocks]
    for i, rows in enumerate(blocks):
        for j in range(i, len(blocks)):
            yield units[i] @ units[j].T, rows, blocks[j]


def _unit(vectors: Floats) -> Floats:
    wide = vectors.astype(np.float64)
    wide /= np.linalg.norm(wide, axis=1, keepdims=True)
    return wide.astype(np.float32)
