"""The ordinary pairs, drawn so that nothing about a single image can predict the truth.

Two people give two images each: a1, b1 and a2, b2. The pairs (a1, b1) and (a2, b2) are of one
person, and (a1, b2) and (a2, b1) of two.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from faceprobe.config.study import Pairs
from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.colours import Colours
from faceprobe.pairs.pool import Indices, Pool
from faceprobe.pairs.setups import lots
from faceprobe.pairs.walk import Pick, Quota
from faceprobe.tables.schemas import ORDINARY_SETUPS

CANDIDATES = 20  # For a quartet's second person.
SAME, DIFFERENT = ORDINARY_SETUPS


class Person(NamedTuple):
    """With the two images that they bring to a quartet."""

    identity: int
    a: int
    b: int


class Quartets:
    def __init__(
        self,
        pool: Pool,
        colours: Colours,
        allowed: Callable[[int, int], bool],
        taken: Sequence[Pick],
        settings: Pairs,
    ) -> None:
        """`taken` are the setups' pairs, whose images are not used again."""
        self.pool, self.colours, self.allowed, self.settings = pool, colours, allowed, settings
        self.used: set[int] = set()
        self.appearances: Counter[int] = Counter()
        for pick in taken:
            self._use([pick.first, pick.second])
        self.quartets_of: Counter[int] = Counter()
        images, people = colours.manifest["image"], colours.manifest["identity"]
        self.order = np.lexsort((lots(settings.seed, images), lots(settings.seed, people)))

    def drawn(self, quotas: Sequence[Quota]) -> list[Pick]:
        """The cells take turns in proportion to their quotas, until they run out.

        So a larger study starts with the quartets of a smaller one.
        """
        cells = {index: self._of_a_cell(quota.rows) for index, quota in enumerate(quotas)}
        counts: Counter[int] = Counter()
        picks: list[Pick] = []
        while cells and counts.total() * 2 < self.settings.ordinary:
            cell = max(cells, key=lambda index: quotas[index].pairs / (2 * counts[index] + 1))
            if quartet := next(cells[cell], None):
                picks += quartet
                counts[cell] += 1
            else:
                del cells[cell]
        return picks

    def _of_a_cell(self, rows: Indices) -> Iterator[list[Pick]]:
        """All have a turn before anyone gets another, however many photographs they have."""
        photographs = defaultdict(list)  # By person and stratum, in random order.
        for row in self.order[np.isin(self.order, rows)].tolist():
            photographs[self.pool.identity[row], self.pool.stratum[row]].append(row)
        surplus = np.zeros(1)  # Of the strangers' distances in colour, over the others'.
        turns = 1
        while turns <= 1 + max(self.quartets_of.values(), default=0):
            waiting = deque(photographs.values())
            lines: dict[int, deque[list[int]]] = defaultdict(deque)
            for each in waiting:
                lines[self.pool.stratum[each[0]]].append(each)
            for own in waiting:
                line = lines[self.pool.stratum[own[0]]]
                line.popleft()
                if (first := self._person(own, turns)) and (
                    found := self._partner(first, line, turns, surplus)
                ):
                    second, gap = found
                    surplus = surplus + gap
                    yield self._taken(first, second)
            turns += 1

    def _person(self, photographs: list[int], turns: int) -> Person | None:
        """None for one who has had so many turns, or has no unflagged pair left."""
        identity = int(self.pool.identity[photographs[0]])
        most = self.settings.max_per_identity or np.inf
        if self.quartets_of[identity] >= turns or self.appearances[identity] >= most:
            return None
        free = [row for row in photographs if row not in self.used]
        unflagged = (Person(identity, a, b) for a, b in combinations(free, 2) if self.allowed(a, b))
        return next(unflagged, None)

    def _partner(
        self, first: Person, line: deque[list[int]], turns: int, surplus: Floats
    ) -> tuple[Person, Floats] | None:
        """Of the next in line, the one who brings the surplus nearest to 0, with what they add."""
        others = filter(None, (self._person(each, turns) for each in line))
        while candidates := list(islice(others, CANDIDATES)):
            gaps = {each: self._gap(first, each) for each in candidates}
            for second in sorted(gaps, key=lambda each: np.linalg.norm(surplus + gaps[each])):
                if self.allowed(first.a, second.b) and self.allowed(second.a, first.b):
                    return second, gaps[second]
        return None

    def _gap(self, first: Person, second: Person) -> Floats:
        """How much further apart in colour their pairs of two are than their pairs of one."""
        gap = np.zeros(1)
        for pick in _pairs(first, second):
            if (distances := self.colours.distances(pick.first, pick.second)) is None:
                return np.zeros(1)
            gap = gap + (distances if pick.setup == DIFFERENT else -distances)
        return gap

    def _taken(self, first: Person, second: Person) -> list[Pick]:
        self._use([first.a, first.b, second.a, second.b])
        self.quartets_of.update([first.identity, second.identity])
        return _pairs(first, second)

    def _use(self, rows: list[int]) -> None:
        self.used.update(rows)
        self.appearances.update(set(self.pool.identity[rows].tolist()))


def _pairs(first: Person, second: Person) -> list[Pick]:
    return [
        Pick(SAME, first.a, first.b),
        Pick(SAME, second.a, second.b),
        Pick(DIFFERENT, first.a, second.b),
        Pick(DIFFERENT, second.a, first.b),
    ]
