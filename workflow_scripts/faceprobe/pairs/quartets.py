"""The ordinary pairs, drawn so that nothing about a single image can predict the truth.

Two people give two images each: a1, b1 and a2, b2. The pairs (a1, b1) and (a2, b2) are of one
person, and (a1, b2) and (a2, b1) of two. The two people are matched in colour.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from PIL import Image

from faceprobe.config.data import Pairs
from faceprobe.core.errors import UserError
from faceprobe.core.images import load_image, on_disk
from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.pool import Indices, Pool
from faceprobe.pairs.setups import seeded_hashes
from faceprobe.pairs.walk import Pick, Quota
from faceprobe.tables.schemas import LANDMARKS, ORDINARY_SETUPS

SIDE = 64  # A face's colour is measured at this many pixels a side.
# In units of this many grey levels, mean colours differ about as widely as the histograms do.
MEAN_UNIT = 64
# The face's box, from the brows to the chin. Around its landmarks it is in units of their spread.
AROUND_LANDMARKS = np.array([-1.35, -1.6, 1.35, 1.6])
PORTRAIT_BOX = np.array([0.28, 0.3, 0.72, 0.82])

CANDIDATES = 20  # How many people are compared at once as a quartet's second person.
SAME, DIFFERENT = ORDINARY_SETUPS


class Colours:
    """Measures how far apart two faces are in colour. An image is given by its manifest row."""

    def __init__(self, manifest: pl.DataFrame, image_root: Path | None) -> None:
        self.manifest, self.image_root = manifest, image_root
        self._descriptors = cache(self._measure)

    def distances(self, first: int, second: int) -> Floats | None:
        """Returns a distance for each descriptor of colour, or None if an image is absent."""
        a, b = self._descriptors(first), self._descriptors(second)
        if not (a and b):
            return None
        return np.array([np.linalg.norm(x - y) for x, y in zip(a, b, strict=True)])

    def _measure(self, row: int) -> list[Floats]:
        """Returns the descriptors of a face's colour, or none if its image is absent.

        They are the mean colour, and the histograms of colour, of hue with saturation and of
        brightness. Each histogram is square-rooted, so that the distance of two is Hellinger's.
        """
        record = self.manifest.row(row, named=True)
        if not self.image_root:
            return []
        path = self.image_root / record["image"]
        if not on_disk(path).exists():
            return []
        image = load_image(path)
        face = image.crop(_face_box(image, record)).resize((SIDE, SIDE), Image.Resampling.NEAREST)
        rgb, hsv, grey = (np.asarray(face.convert(mode), int) for mode in ("RGB", "HSV", "L"))
        # Each pixel gets one of 8 x 8 x 8 bins in RGB, of 32 x 8 in HSV, and of 16 in grey.
        bins = [(rgb // 32) @ [64, 8, 1], (hsv // [8, 32, 256]) @ [8, 1, 0], grey // 16]
        shares = (np.bincount(pixel_bins.ravel(), minlength=512) / SIDE**2 for pixel_bins in bins)
        return [rgb.mean((0, 1)) / MEAN_UNIT, *map(np.sqrt, shares)]


def _face_box(image: Image.Image, record: dict[str, str]) -> tuple[float, float, float, float]:
    """Returns the face's box, from the manifest's landmarks or else as in a usual portrait."""
    size = np.tile(image.size, 2)
    box = PORTRAIT_BOX * size
    if text := record.get(LANDMARKS):
        try:
            points = np.array(text.split(), float).reshape(5, 2)
        except ValueError as error:
            raise UserError(
                f"The manifest's `{LANDMARKS}` is {text!r} for {record['image']}. It must hold x "
                "and y of five points, with spaces between. Correct that column, or rename it."
            ) from error
        box = np.tile(points.mean(0), 2) + AROUND_LANDMARKS * points.var(0).sum() ** 0.5
    left, top, right, bottom = box.clip(0, size).tolist()
    return left, top, right, bottom


class Person(NamedTuple):
    """A person in a quartet, with the manifest rows of the two images that they bring."""

    identity: int
    a: int
    b: int


class Quartets:
    """Draws quartets of images that no other pair uses, with the two people matched in colour."""

    def __init__(
        self,
        pool: Pool,
        colours: Colours,
        allowed: Callable[[int, int], bool],
        taken: Sequence[Pick],
        settings: Pairs,
    ) -> None:
        """`taken` holds the pairs of the other setups, whose images are not used again."""
        self.pool, self.colours, self.allowed, self.settings = pool, colours, allowed, settings
        self.used: set[int] = set()
        self.appearances: Counter[int] = Counter()  # Pairs and quartets, by identity.
        for pick in taken:
            self._use([pick.first, pick.second])
        self.quartets_of: Counter[int] = Counter()  # By identity.
        images, people = colours.manifest["image"], colours.manifest["identity"]
        self.order = np.lexsort(
            (seeded_hashes(settings.seed, images), seeded_hashes(settings.seed, people))
        )

    def draw(self, quotas: Sequence[Quota]) -> list[Pick]:
        """Draws quartets until there are `settings.ordinary` pairs of each kind, or none is left.

        Each quota is one cell of the balanced columns. The cells take turns in proportion to their
        quotas, so a larger study starts with the quartets of a smaller one.
        """
        cells = {index: self._quartets_among(quota.rows) for index, quota in enumerate(quotas)}
        counts: Counter[int] = Counter()
        picks: list[Pick] = []
        while cells and counts.total() * 2 < self.settings.ordinary:
            # Sainte-Laguë's rule gives the turn to the cell that is furthest behind its share.
            cell = max(cells, key=lambda index: quotas[index].pairs / (2 * counts[index] + 1))
            if quartet := next(cells[cell], None):
                picks += quartet
                counts[cell] += 1
            else:
                del cells[cell]
        return picks

    def _quartets_among(self, rows: Indices) -> Iterator[list[Pick]]:
        """Yields the four pairs of each quartet that can be drawn from these manifest rows.

        The draw goes in rounds, so that everyone is in one quartet before anyone is in two,
        however many photographs they have. A partner comes from the same stratum.
        """
        albums = defaultdict(list)  # An album has a person's rows in one stratum, in random order.
        for row in self.order[np.isin(self.order, rows)].tolist():
            albums[self.pool.identity[row], self.pool.stratum[row]].append(row)

        imbalance = np.zeros(1)  # The sum of the colour gaps of the quartets so far.
        round_number = 1
        while round_number <= 1 + max(self.quartets_of.values(), default=0):
            queues: dict[int, deque[list[int]]] = defaultdict(deque)  # Albums, by stratum.
            for album in albums.values():
                queues[self.pool.stratum[album[0]]].append(album)
            for album in albums.values():
                queue = queues[self.pool.stratum[album[0]]]
                queue.popleft()  # That is this album, so only later ones remain as partners.
                first = self._available_person(album, round_number)
                if first is None:
                    continue
                second = self._partner(first, queue, round_number, imbalance)
                if second is None:
                    continue
                imbalance = imbalance + self._colour_gap(first, second)
                yield self._take_quartet(first, second)
            round_number += 1

    def _available_person(self, album: list[int], round_number: int) -> Person | None:
        """Returns the person of these rows, with their first allowed pair of unused images.

        Returns None if they have no such pair, have had their quartet of this round, or have
        reached `max_per_identity`.
        """
        identity = int(self.pool.identity[album[0]])
        cap = self.settings.max_per_identity or np.inf
        if self.quartets_of[identity] >= round_number or self.appearances[identity] >= cap:
            return None
        unused = [row for row in album if row not in self.used]
        for a, b in combinations(unused, 2):
            if self.allowed(a, b):
                return Person(identity, a, b)
        return None

    def _partner(
        self, first: Person, queue: deque[list[int]], round_number: int, imbalance: Floats
    ) -> Person | None:
        """Chooses the second person of a quartet from the queue, or returns None if nobody fits.

        `imbalance` is the sum of the colour gaps of the quartets so far. Of the next few people,
        the one whose quartet with `first` brings that sum nearest to 0 is chosen, so that colour
        does not tell pairs of one person from pairs of two. Both pairs that cross the two people
        must be allowed. If nobody passes that test, the next few are tried.
        """

        def imbalance_with(second: Person) -> float:
            return float(np.linalg.norm(imbalance + self._colour_gap(first, second)))

        for candidates in self._candidate_batches(queue, round_number):
            for second in sorted(candidates, key=imbalance_with):
                if self.allowed(first.a, second.b) and self.allowed(second.a, first.b):
                    return second
        return None

    def _candidate_batches(
        self, queue: deque[list[int]], round_number: int
    ) -> Iterator[list[Person]]:
        """Yields the queue's available people in its order, up to `CANDIDATES` at a time."""
        batch = []
        for album in queue:
            person = self._available_person(album, round_number)
            if person is not None:
                batch.append(person)
            if len(batch) == CANDIDATES:
                yield batch
                batch = []
        if batch:
            yield batch

    def _colour_gap(self, first: Person, second: Person) -> Floats:
        """Returns a quartet's colour distances between two people, less those within one person.

        There is one number for each descriptor of colour. The gap is 0 if an image is absent.
        """
        gap = np.zeros(1)
        for pick in _quartet_pairs(first, second):
            if (distances := self.colours.distances(pick.first, pick.second)) is None:
                return np.zeros(1)
            gap = gap + (distances if pick.setup == DIFFERENT else -distances)
        return gap

    def _take_quartet(self, first: Person, second: Person) -> list[Pick]:
        """Counts the quartet's images and people as used, and returns its four pairs."""
        self._use([first.a, first.b, second.a, second.b])
        self.quartets_of.update([first.identity, second.identity])
        return _quartet_pairs(first, second)

    def _use(self, rows: list[int]) -> None:
        """Marks these images as used, and counts one more appearance for each of their people."""
        self.used.update(rows)
        self.appearances.update(set(self.pool.identity[rows].tolist()))


def _quartet_pairs(first: Person, second: Person) -> list[Pick]:
    return [
        Pick(SAME, first.a, first.b),
        Pick(SAME, second.a, second.b),
        Pick(DIFFERENT, first.a, second.b),
        Pick(DIFFERENT, second.a, first.b),
    ]
