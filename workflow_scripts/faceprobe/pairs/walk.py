"""Filling the setups: each walks its pairs in order, and takes those whose images are free."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from faceprobe.pairs.pool import Indices, Pool
from faceprobe.pairs.scan import Shortlist, scan
from faceprobe.pairs.setups import Setup

# A shortlist that runs out costs another pass, and never changes the result.
SHORTLIST_PER_PAIR = 40


class Pick(NamedTuple):
    setup: str
    first: int
    second: int


class Quota(NamedTuple):
    """Each setup takes this many pairs from these rows."""

    rows: Indices
    pairs: int


class Shortfall(Exception):
    def __init__(self, setup: Setup, quota: int, taken: int) -> None:
        self.setup, self.quota, self.taken = setup, quota, taken


class Walk:
    def __init__(
        self, pool: Pool, allowed: Callable[[int, int], bool], max_per_identity: int | None
    ) -> None:
        self.pool, self.allowed, self.max_per_identity = pool, allowed, max_per_identity
        self.free = np.ones(len(pool.vectors), dtype=bool)
        self.pairs_of_identity: Counter[int] = Counter()

    def fill(self, setups: Sequence[Setup], quotas: Sequence[Quota]) -> list[Pick]:
        """Raises Shortfall, with the index of the quota, where a setup runs out of pairs."""
        picks: list[Pick] = []
        for _, group in groupby(setups, key=lambda setup: setup.same_identity):
            alike = list(group)
            shortlists = {
                index: scan(self.pool, rows[self.free[rows]], alike, pairs * SHORTLIST_PER_PAIR)
                for index, (rows, pairs) in enumerate(quotas)
                if pairs
            }
            for position, setup in enumerate(alike):
                for index, each in shortlists.items():
                    rows, wanted = quotas[index]
                    taken = list(islice(self._taking(each[position], rows), wanted))
                    if len(taken) < wanted:
                        raise Shortfall(setup, index, len(taken))
                    picks += taken
        return picks

    def _taking(self, shortlist: Shortlist, rows: Indices) -> Iterator[Pick]:
        setup, size = shortlist.setup, shortlist.size
        while True:
            ranked = shortlist.ranked()
            refused = 0
            for first, second, cosine in zip(*(part.tolist() for part in ranked), strict=True):
                if not (self.free[first] and self.free[second]):
                    continue
                if setup.admits(cosine) and self.allowed(first, second):
                    self._use(first, second)
                    yield Pick(setup.name, first, second)
                else:
                    refused += 1
            if len(ranked[0]) < size:
                return
            # Of the pairs walked so far only the refused come up again. The rest follow in order.
            size += 3 * refused
            [shortlist] = scan(self.pool, rows[self.free[rows]], [setup], size)

    def _use(self, first: int, second: int) -> None:
        self.free[[first, second]] = False
        for identity in set(self.pool.identity[[first, second]].tolist()):
            self.pairs_of_identity[identity] += 1
            if self.pairs_of_identity[identity] == self.max_per_identity:
                self.free[self.pool.identity == identity] = False
