"""The setups that a strategy fills, each with the order in which it walks its pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import pairwise
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from faceprobe.config.data import Pairs, SetupName
from faceprobe.datasets.pair_lists import SETUP_BY_TRUTH
from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.pool import Indices, Mask

# float32 products only screen pairs, since their last digits depend on the tile and the machine.
# What comes within this margin of a cut is judged again in float64.
SCREEN_MARGIN = 1e-4

# The paper's mean cosines, which the strategy `published` aims at.
PUBLISHED = {"SameDiff": -0.10, "SameSim": 0.93, "DiffSim": 0.75, "DiffDiff": -0.30}
SHUFFLED_WITHIN = 0.03
SLICES = 20
LIKELY_COPY = 0.9  # "Two people" above this are not taken, also where pixels cannot be compared.


@dataclass(frozen=True)
class Extreme:
    """A setup that takes pairs from the highest cosine down (sign 1), or the lowest up (-1)."""

    name: str
    same_identity: bool
    sign: int

    def scores(self, cosines: Floats, first: Indices, second: Indices) -> Floats:
        return self.sign * cosines

    def screen(self, tile: Floats, rows: Indices, columns: Indices, cut: float) -> Mask:
        """Tells which cosines of a tile have a score of at least `cut`."""
        return tile >= cut if self.sign > 0 else tile <= -cut

    def admits(self, cosine: float) -> bool:
        return True


@dataclass(frozen=True)
class Band:
    """A setup that takes the pairs in a range of cosines, in random order."""

    name: str
    same_identity: bool
    low: float
    high: float
    hashes: NDArray[np.uint64]
    spread: bool = False  # Whether its `slices` take turns.

    def slices(self) -> list["Band"]:
        """Splits the band into narrow bands of equal width."""
        edges = np.linspace(self.low, self.high, SLICES + 1).tolist()
        return [replace(self, low=low, high=high, spread=False) for low, high in pairwise(edges)]

    def scores(self, cosines: Floats, first: Indices, second: Indices) -> Floats:
        return _pair_randoms(self.hashes, first, second)

    def screen(self, tile: Floats, rows: Indices, columns: Indices, cut: float) -> Mask:
        """Tells which pairs of a tile may lie in the band and have a score of at least `cut`."""
        inside = (tile >= self.low - SCREEN_MARGIN) & (tile <= self.high + SCREEN_MARGIN)
        return inside & (self.scores(tile, rows[:, None], columns) >= cut)

    def admits(self, cosine: float) -> bool:
        return self.low <= cosine <= self.high


@dataclass(frozen=True)
class Around:
    """A setup that takes the pairs nearest to a mean cosine, shuffled among those about as near."""

    name: str
    same_identity: bool
    mean: float
    hashes: NDArray[np.uint64]

    def scores(self, cosines: Floats, first: Indices, second: Indices) -> Floats:
        """Scores each pair by its nearness to the mean, less a small random amount."""
        distance: Floats = np.abs(cosines - self.mean)
        return -distance - SHUFFLED_WITHIN * _pair_randoms(self.hashes, first, second)

    def screen(self, tile: Floats, rows: Indices, columns: Indices, cut: float) -> Mask:
        """Tells which cosines of a tile lie within `-cut` of the mean, as scores are negative."""
        return (tile >= self.mean + cut) & (tile <= self.mean - cut)

    def admits(self, cosine: float) -> bool:
        """Refuses a pair of two people who are so alike that the images are likely copies."""
        return self.same_identity or cosine <= LIKELY_COPY


def _pair_randoms(hashes: NDArray[np.uint64], first: Indices, second: Indices) -> Floats:
    """Returns each pair's random number from 0 to 1, by mixing the hashes of its two images.

    So a sample is uniform without a list of all pairs, and does not depend on the manifest's order.
    """
    mixed = hashes[first] + hashes[second]
    for shift, odd in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):  # As SplitMix64 mixes.
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(odd)
    return mixed / 2.0**64


Setup = Extreme | Band | Around

# The paper's section 2.2, in the order in which they are filled.
EXTREMES = [
    Extreme("SameDiff", True, -1),
    Extreme("SameSim", True, 1),
    Extreme("DiffSim", False, 1),
    Extreme("DiffDiff", False, -1),
]


def goes_by_cosine(setup: Setup) -> bool:
    """Tells whether a setup chooses by cosine. Only an unspread band of all cosines does not."""
    return not isinstance(setup, Band) or setup.spread or (setup.low, setup.high) != (-1, 1)


def seeded_hashes(seed: int, names: Iterable[str]) -> NDArray[np.uint64]:
    """Returns a random number for each name, which depends only on the seed and that name."""
    texts = (f"{seed} {name}".encode() for name in names)
    return np.frombuffer(b"".join(blake2b(text, digest_size=8).digest() for text in texts), "<u8")


def setups_of(settings: Pairs, images: Sequence[str]) -> Sequence[Setup]:
    """Returns the setups of the study's strategy, in the order in which they are filled."""
    if settings.strategy not in ("band", "published"):
        return EXTREMES
    hashes = seeded_hashes(settings.seed, images)
    if settings.strategy == "published":
        return [
            Around(extreme.name, extreme.same_identity, PUBLISHED[extreme.name], hashes)
            for extreme in EXTREMES
        ]
    all_cosines = dict.fromkeys(SETUP_BY_TRUTH.values(), (-1.0, 1.0))
    bands = {str(name): band for name, band in settings.bands.items()} or all_cosines
    setups = [
        Band(name, name.startswith("Same"), *bands[name], hashes, settings.spread)
        for name in get_args(SetupName)
        if name in bands
    ]
    return sorted(setups, key=lambda setup: not setup.same_identity)
