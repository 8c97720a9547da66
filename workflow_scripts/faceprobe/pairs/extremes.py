"""The paper's four setups (its section 2.2), each filled from its most extreme pairs."""

from typing import NamedTuple

import numpy as np

from faceprobe.base.errors import UserError
from faceprobe.pairs.scan import Pool, scan

LOWEST, HIGHEST = -1, 1

# In the order in which they are filled, by whether a pair shows one person.
SETUPS = {
    True: {"SameDiff": LOWEST, "SameSim": HIGHEST},
    False: {"DiffSim": HIGHEST, "DiffDiff": LOWEST},
}

# A shortlist that runs out costs another pass, and never changes the result.
SHORTLIST_PER_PAIR = 100


class Pick(NamedTuple):
    setup: str
    first: int
    second: int
    cosine: float


def extremes(pool: Pool, per_setup: int) -> list[Pick]:
    """Walk each setup's pairs from the most extreme, taking those with no image used yet."""
    free = np.ones(len(pool.vectors), dtype=bool)
    size = per_setup * SHORTLIST_PER_PAIR
    picks: list[Pick] = []
    for same, setups in SETUPS.items():
        shortlists = scan(pool, np.flatnonzero(free), same, list(setups.values()), size)
        for (setup, sign), shortlist in zip(setups.items(), shortlists, strict=True):
            taken = 0
            while taken < per_setup:
                ranked = shortlist.ranked()
                for first, second, cosine in zip(*(part.tolist() for part in ranked), strict=True):
                    if free[first] and free[second] and taken < per_setup:
                        free[[first, second]] = False
                        picks.append(Pick(setup, first, second, cosine))
                        taken += 1
                if taken < per_setup:
                    if len(ranked[0]) < size:
                        raise _cannot_fill(pool, setup, same, taken, per_setup)
                    # Every pair walked so far holds a used image, so the rest come next in order.
                    [shortlist] = scan(pool, np.flatnonzero(free), same, [sign], size)
    return picks


def _cannot_fill(pool: Pool, setup: str, same: bool, taken: int, wanted: int) -> UserError:
    def pairs_within_groups(same_identity: bool) -> int:
        groups = pool.groups(np.arange(len(pool.vectors)), same_identity)
        return sum(len(group) * (len(group) - 1) // 2 for group in groups)

    eligible = pairs_within_groups(True)
    if not same:
        eligible = pairs_within_groups(False) - eligible
    matching = ", match on fewer columns (`pairs.match`, --match)" if pool.stratum.any() else ""
    return UserError(
        f"Cannot fill {setup} with {wanted} pairs. The {len(pool.vectors):,} images hold "
        f"{eligible:,} eligible {'same' if same else 'different'}-identity pairs, and only "
        f"{taken} could be taken without using an image twice. Ask for fewer pairs "
        f"(`pairs.per_setup`, --per-setup){matching} or add images."
    )
