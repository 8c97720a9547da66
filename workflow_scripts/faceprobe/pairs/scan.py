"""Finding the first pairs in a setup's order, exactly, one tile of the cosine matrix at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.pool import Indices, Pool
from faceprobe.pairs.setups import SCREEN_MARGIN, Setup

# Rows a tile, by whether pairs show one person. Those lie close to the diagonal.
TILE = {True: 64, False: 1024}


class Shortlist:
    """Of the pairs offered so far, the `size` with the setup's highest scores."""

    def __init__(self, pool: Pool, setup: Setup, size: int) -> None:
        self.pool, self.setup, self.size = pool, setup, size
        self.cut = -np.inf  # No pair under this score can enter.
        self.parts: list[tuple[Indices, Indices, Floats]] = []
        self.held = 0

    def offer(self, tile: Floats, rows: Indices, columns: Indices) -> None:
        near = np.flatnonzero(self.setup.screen(tile, rows, columns, self.cut - SCREEN_MARGIN))
        first, second = rows[near // len(columns)], columns[near % len(columns)]
        identity, stratum = self.pool.identity, self.pool.stratum
        eligible = (
            (first < second)
            & ((identity[first] == identity[second]) == self.setup.same_identity)
            & (stratum[first] == stratum[second])
        )
        first, second = first[eligible], second[eligible]
        scores = self.setup.scores(tile.ravel()[near[eligible]], first, second)
        self.parts.append((first, second, scores))
        self.held += len(first)
        if self.held > 2 * self.size:
            self._trim()
            if self.held > 2 * self.size:  # A mass of near ties, which only exact ranks can part.
                first, second, cosines = self.ranked()
                self.parts = [(first, second, self.setup.scores(cosines, first, second))]
                self.held = len(first)

    def _trim(self) -> tuple[Indices, Indices]:
        first, second, scores = (np.concatenate(part) for part in zip(*self.parts, strict=True))
        if len(scores) > self.size:
            self.cut = float(np.partition(scores, -self.size)[-self.size])
        keep = scores >= self.cut - SCREEN_MARGIN
        self.parts, self.held = [(first[keep], second[keep], scores[keep])], int(keep.sum())
        return first[keep], second[keep]

    def ranked(self) -> tuple[Indices, Indices, Floats]:
        """Rows and cosines from the highest score down, with ties in manifest order."""
        first, second = self._trim() if self.parts else (np.empty(0, np.intp),) * 2
        cosines = self.pool.cosines(first, second)
        order = np.lexsort((second, first, -self.setup.scores(cosines, first, second)))[: self.size]
        return first[order], second[order], cosines[order]


def scan(pool: Pool, rows: Indices, setups: Sequence[Setup], size: int) -> list[Shortlist]:
    """From one pass over `rows`, a shortlist for each of these setups, all of one truth."""
    shortlists = [Shortlist(pool, setup, size) for setup in setups]
    for tile in _upper_tiles(pool, rows, setups[0].same_identity):
        for shortlist in shortlists:
            shortlist.offer(*tile)
    return shortlists


def _upper_tiles(
    pool: Pool, rows: Indices, same_identity: bool
) -> Iterator[tuple[Floats, Indices, Indices]]:
    """With the rows sorted by group, the tiles in which any group meets itself."""
    group, size = pool.groups(same_identity), TILE[same_identity]
    rows = rows[np.argsort(group[rows], kind="stable")]
    units, groups = pool.units[rows], group[rows]
    for top in range(0, len(rows), size):
        down = slice(top, top + size)
        end = int(np.searchsorted(groups, groups[down][-1], side="right"))
        for left in range(top, end, size):
            across = slice(left, min(left + size, end))
            yield units[down] @ units[across].T, rows[down], rows[across]
