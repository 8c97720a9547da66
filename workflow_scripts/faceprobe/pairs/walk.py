"""Filling the setups: each walks its pairs in order, and takes those whose images are free.

The first pairs in a setup's order are found exactly, one tile of the cosine matrix at a time.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.pool import Indices, Mask, Pool
from faceprobe.pairs.setups import SCREEN_MARGIN, Around, Band, Setup

# The rows in a tile, by whether the pairs show one person. Such pairs lie close to the diagonal.
TILE = {True: 64, False: 1024}

# A shortlist that runs out costs another pass. Only a setup around a mean can feel its length.
SHORTLIST_PER_PAIR = 40
# Where people are spread, each has one pair in a setup, unless it would then show over this share.
FEW_PEOPLE = 1 / 4


class Shortlist:
    """Keeps the `size` pairs with the setup's highest scores, of all that it is offered."""

    def __init__(self, pool: Pool, setup: Setup, size: int) -> None:
        self.pool, self.setup, self.size = pool, setup, size
        self.cut = -np.inf  # No pair under this score can enter.
        self.parts: list[tuple[Indices, Indices, Floats]] = []
        self.held = 0

    def offer(self, tile: Floats, rows: Indices, columns: Indices) -> None:
        """Adds the eligible pairs of a tile of the cosine matrix that may make the shortlist."""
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
        """Raises the cut to the score of the `size`th best pair, and drops the pairs under it.

        Pairs within the margin of error of the cut stay. Returns the rows of the pairs that stay.
        """
        first, second, scores = (np.concatenate(part) for part in zip(*self.parts, strict=True))
        if len(scores) > self.size:
            self.cut = float(np.partition(scores, -self.size)[-self.size])
        keep = scores >= self.cut - SCREEN_MARGIN
        self.parts, self.held = [(first[keep], second[keep], scores[keep])], int(keep.sum())
        return first[keep], second[keep]

    def ranked(self) -> tuple[Indices, Indices, Floats]:
        """Returns the pairs' rows and cosines, best score first, with ties in manifest order."""
        if self.parts:
            first, second = self._trim()
        else:
            first = second = np.empty(0, np.intp)
        cosines = self.pool.cosines(first, second)
        order = np.lexsort((second, first, -self.setup.scores(cosines, first, second)))[: self.size]
        return first[order], second[order], cosines[order]


def scan(pool: Pool, rows: Indices, setups: Sequence[Setup], size: int) -> list[Shortlist]:
    """Returns a shortlist for each setup, from one pass over the cosines among `rows`.

    The setups must all be of one person, or all of two.
    """
    shortlists = [Shortlist(pool, setup, size) for setup in setups]
    for tile in _upper_tiles(pool, rows, setups[0].same_identity):
        for shortlist in shortlists:
            shortlist.offer(*tile)
    return shortlists


def _upper_tiles(
    pool: Pool, rows: Indices, same_identity: bool
) -> Iterator[tuple[Floats, Indices, Indices]]:
    """Yields tiles of the upper half of the cosine matrix, each with its rows and its columns.

    The rows are sorted by group, and tiles that can hold no pair within a group are skipped.
    """
    group, size = pool.groups(same_identity), TILE[same_identity]
    rows = rows[np.argsort(group[rows], kind="stable")]
    units, groups = pool.units[rows], group[rows]
    for top in range(0, len(rows), size):
        down = slice(top, top + size)
        end = int(np.searchsorted(groups, groups[down][-1], side="right"))
        for left in range(top, end, size):
            across = slice(left, min(left + size, end))
            yield units[down] @ units[across].T, rows[down], rows[across]


class Pick(NamedTuple):
    """A pair that a setup has taken, as two manifest rows."""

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
    """A setup ran out of pairs in the quota of this index, after it had taken so many."""

    def __init__(self, setup: Setup, quota: int, taken: int) -> None:
        self.setup, self.quota, self.taken = setup, quota, taken


def _in_turns(sources: list[Iterator[Pick]]) -> Iterator[Pick]:
    """Yields a pick from each source in turn, until all have run out.

    No pick is drawn ahead of its turn, since drawing one uses up its images.
    """
    waiting = deque(sources)
    while waiting:
        source = waiting.popleft()
        if pick := next(source, None):
            yield pick
            waiting.append(source)


class Walk:
    """Fills setups with pairs, and uses no image twice."""

    def __init__(
        self,
        pool: Pool,
        allowed: Callable[[int, int], bool],
        max_per_identity: int | None,
        spreads_people: bool,
    ) -> None:
        """With `spreads_people`, a label gives each setup as few pairs as the dataset allows."""
        self.spreads_people = spreads_people
        self.in_setup = np.zeros(len(pool.vectors), int)  # Counts each identity's pairs.
        self.most_in_setup = math.inf
        self.pool, self.allowed, self.max_per_identity = pool, allowed, max_per_identity
        self.free = np.ones(len(pool.vectors), dtype=bool)
        self.pairs_of_identity: Counter[int] = Counter()
        # By setup, the sum of the differences between its cosines and the mean that it aims at.
        self.surplus: dict[str, float] = defaultdict(float)

    def fill(self, setups: Sequence[Setup], quotas: Sequence[Quota]) -> list[Pick]:
        """Returns the pairs of every setup. Raises Shortfall if a setup cannot meet a quota."""
        picks: list[Pick] = []
        for _, group in groupby(setups, key=lambda setup: setup.same_identity):
            same_truth = list(group)
            shortlists = {
                index: scan(
                    self.pool, rows[self.free[rows]], same_truth, pairs * SHORTLIST_PER_PAIR
                )
                for index, (rows, pairs) in enumerate(quotas)
                if pairs
            }
            for position, setup in enumerate(same_truth):
                self.in_setup[:] = 0
                for index, of_quota in shortlists.items():
                    taken = self._take_quota(of_quota[position], quotas[index])
                    if len(taken) < quotas[index].pairs:
                        raise Shortfall(setup, index, len(taken))
                    picks += taken
        return picks

    def _take_quota(self, shortlist: Shortlist, quota: Quota) -> list[Pick]:
        """Takes the quota's number of pairs for the shortlist's setup, or as many as there are.

        With `spreads_people`, each identity's pairs are capped at first, since a few odd labels
        would otherwise fill the extremes. The cap is lifted if the setup cannot be filled under it.
        """
        setup = shortlist.setup
        rows, wanted = quota
        taken = []
        if self.spreads_people:
            places = wanted if setup.same_identity else 2 * wanted
            people = max(1, len(np.unique(self.pool.identity[rows])))
            self.most_in_setup = math.ceil(places / people / FEW_PEOPLE)
            taken = list(islice(self._in_order(shortlist, rows), wanted))
            self.most_in_setup = math.inf
        return taken + list(islice(self._in_order(shortlist, rows), wanted - len(taken)))

    def _is_open(self, rows: Indices) -> Mask:
        """Tells for each image whether it is unused, and its identity has room in this setup."""
        has_room = self.in_setup[self.pool.identity[rows]] < self.most_in_setup
        return np.asarray(self.free[rows] & has_room)

    def _in_order(self, shortlist: Shortlist, rows: Indices) -> Iterator[Pick]:
        """Takes pairs lazily in the setup's order. The slices of a spread band take turns."""
        setup = shortlist.setup
        if not (isinstance(setup, Band) and setup.spread):
            return self._take_from(shortlist, rows)
        slices = scan(self.pool, rows[self.free[rows]], setup.slices(), shortlist.size)
        return _in_turns([self._take_from(of_slice, rows) for of_slice in slices])

    def _take_from(self, shortlist: Shortlist, rows: Indices) -> Iterator[Pick]:
        """Yields the shortlist's usable pairs in order, and marks their images as used.

        When a full shortlist runs out, the rows that are still open are scanned for another.
        """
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
        """Yields usable pairs so that their mean cosine stays near the setup's target.

        Each is the next pair above the target or the next below, whichever keeps the mean nearer.
        """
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
            sides = [side for side in (above, below) if side]
            side = min(sides, key=lambda side: abs(surplus_with(side)))
            self.surplus[setup.name] = surplus_with(side)
            yield side.popleft()

    def _use(self, first: int, second: int) -> None:
        """Marks two images as used, and all images of an identity that has reached its cap."""
        self.free[[first, second]] = False
        for identity in set(self.pool.identity[[first, second]].tolist()):
            self.pairs_of_identity[identity] += 1
            self.in_setup[identity] += 1
            if self.pairs_of_identity[identity] == self.max_per_identity:
                self.free[self.pool.identity == identity] = False
