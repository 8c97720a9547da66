"""How many pairs it takes to show that two models differ in accuracy."""

import math

import numpy as np
from scipy.stats import binom, norm

POWER = 0.8
ALPHA = 0.05


def pairs_needed(difference: float, comparisons: int) -> int:
    """For the exact McNemar test, after Holm's correction, where no person recurs.

    The models are taken to err independently, either side of 50%. That is the hardest such case,
    and errors that they share only help.
    """
    alpha, discordant = ALPHA / comparisons, (1 + difference**2) / 2
    spread = norm.isf(alpha / 2) * discordant**0.5
    spread += norm.ppf(POWER) * (discordant - difference**2) ** 0.5
    pairs: int = math.ceil((spread / difference) ** 2)  # Too few: the exact test is cautious.
    while _power(pairs, difference, discordant, alpha) < POWER:
        pairs += 1 + pairs // 500
    return pairs


def _power(pairs: int, difference: float, discordant: float, alpha: float) -> float:
    fewest, most = binom.interval(1 - 1e-9, pairs, discordant)
    counts = np.arange(fewest, most + 1)
    too_many_losses = binom.ppf(alpha / 2, counts, 0.5)
    shown = binom.cdf(too_many_losses - 1, counts, (1 - difference / discordant) / 2)
    return float(binom.pmf(counts, pairs, discordant) @ shown)
