"""How the embedder does on a dataset's ordinary pairs, as opposed to the chosen ones."""

import numpy as np

from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.pool import Pool

SAMPLE = 2000


def ordinary_cosines(pool: Pool) -> tuple[Floats, Floats]:
    """Of a fixed random sample of eligible pairs: those of one person, and those of two."""
    random = np.random.default_rng(0)

    def sample(same: bool) -> Floats:
        group = pool.groups(same)
        rows = np.lexsort((random.random(len(group)), group))
        first, second = rows[:-1], rows[1:]
        one_person = pool.identity[first] == pool.identity[second]
        eligible = np.flatnonzero((group[first] == group[second]) & (one_person == same))
        drawn = random.permutation(eligible)[:SAMPLE]
        return pool.cosines(first[drawn], second[drawn])

    return sample(True), sample(False)
