"""Filling the setups: each walks its pairs in order, and takes those whose images are free."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from faceprobe.pairs.pool import Indices, Mask, Pool
from faceprobe.pairs.scan import Shortlist, scan
from faceprobe.pairs.setups import Around, Band, Setup

# A shortlist that runs out costs another pass. Only a setup around a mean can feel its length.
SHORTLIST_PER_PAIR = 40
# Where people are spread, each has one pair in a setup, unless it would then show over this share.
FEW_PEOPLE = 1 / 4


class Pick(NamedTuple):
    setup: str
    first: int
    second: int


class Candidate(NamedTuple):
    first: int
    second: int
    cosine: float


class Quota(NamedTuple):
    """Each setup takes this many pairs from these rows."""

    rows: Indices
    pairs: int


class Shortfall(Exception):
    def __init__(self, setup: Setup, quota: int, taken: int) -> None:
        self.setup, self.quota, self.taken = setup, quota, taken


def _in_turns(sources: list[Iterator[Pick]]) -> Iterator[Pick]:
    """One from each, for as long as it has any. None is drawn early, which would use its images."""
    waiting = deque(sources)
    while waiting:
        source = waiting.popleft()
        if pick := next(source, None):
            yield pick
            waiting.append(source)


class Walk:
    def __init__(
        self,
        pool: Pool,
        allowed: Callable[[int, int], bool],
        max_per_identity: int | None,
        spreads_people: bool,
    ) -> None:
        """With `spreads_people`, a label gives each setup as few pairs as the dataset allows."""
        self.spreads_people = spreads_people
        self.in_setup = np.zeros(len(pool.vectors), int)  # By identity, its pairs in this setup.
        self.most_in_setup = math.inf
        self.pool, self.allowed, self.max_per_identity = pool, allowed, max_per_identity
        self.free = np.ones(len(pool.vectors), dtype=bool)
        self.pairs_of_identity: Counter[int] = Counter()
        self.surplus: dict[str, float] = defaultdict(float)  # Of a setup's cosines over its mean.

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
                self.in_setup[:] = 0
                for index, each in shortlists.items():
                    taken = self._quota(each[position], quotas[index])
                    if len(taken) < quotas[index].pairs:
                        raise Shortfall(setup, index, len(taken))
                    picks += taken
        return picks

    def _quota(self, shortlist: Shortlist, quota: Quota) -> list[Pick]:
        """A few odd labels would otherwise fill the extremes. That limit yields before a setup."""
        setup, (rows, wanted), taken = shortlist.setup, quota, []
        if self.spreads_people:
            places = wanted if setup.same_identity else 2 * wanted
            people = max(1, len(np.unique(self.pool.identity[rows])))
            self.most_in_setup = math.ceil(places / people / FEW_PEOPLE)
            taken = list(islice(self._in_order(shortlist, rows), wanted))
            self.most_in_setup = math.inf
        return taken + list(islice(self._in_order(shortlist, rows), wanted - len(taken)))

    def _is_open(self, rows: Indices) -> Mask:
        has_room = self.in_setup[self.pool.identity[rows]] < self.most_in_setup
        return np.asarray(self.free[rows] & has_room)

    def _in_order(self, shortlist: Shortlist, rows: Indices) -> Iterator[Pick]:
        setup = shortlist.setup
        if not (isinstance(setup, Band) and setup.spread):
            return self._taking(shortlist, rows)
        slices = scan(self.pool, rows[self.free[rows]], setup.slices(), shortlist.size)
        return _in_turns([self._taking(each, rows) for each in slices])

    def _taking(self, shortlist: Shortlist, rows: Indices) -> Iterator[Pick]:
        setup, size = shortlist.setup, shortlist.size
        refused = 0

        def usable(pair: Candidate) -> bool:
            nonlocal refused
            if not self._is_open(np.array(pair[:2])).all():
                return False
            allowed = setup.admits(pair.cosine) and self.allowed(pair.first, pair.second)
            refused += not allowed
            return allowed

        while True:
            ranked = list(map(Candidate, *(part.tolist() for part in shortlist.ranked())))
            if isinstance(setup, Around):
                in_turn = self._steered(setup, ranked, usable)
            else:
                in_turn = filter(usable, ranked)
            for first, second, _ in in_turn:
                self._use(first, second)
                yield Pick(setup.name, first, second)
            if len(ranked) < size:
                return
            # Of the pairs walked so far only the refused come up again. The rest follow in order.
            size, refused = size + 3 * refused, 0
            [shortlist] = scan(self.pool, rows[self._is_open(rows)], [setup], size)

    def _steered(
        self, setup: Around, ranked: list[Candidate], usable: Callable[[Candidate], bool]
    ) -> Iterator[Candidate]:
        """The next pair above the setup's mean or the next below, whichever keeps it nearer."""
        above = deque(pair for pair in ranked if pair.cosine >= setup.mean)
        below = deque(pair for pair in ranked if pair.cosine < setup.mean)

        def surplus_with(side: deque[Candidate]) -> float:
            return self.surplus[setup.name] + side[0].cosine - setup.mean

        while True:
            for side in above, below:
                while side and not usable(side[0]):
                    side.popleft()
            if not (above or below):
                return
            side = min(filter(None, [above, below]), key=lambda each: abs(surplus_with(each)))
            self.surplus[setup.name] = surplus_with(side)
            yield side.popleft()

    def _use(self, first: int, second: int) -> None:
        self.free[[first, second]] = False
        for identity in set(self.pool.identity[[first, second]].tolist()):
            self.pairs_of_identity[identity] += 1
            self.in_setup[identity] += 1
            if self.pairs_of_identity[identity] == self.max_per_identity:
                self.free[self.pool.identity == identity] = False
