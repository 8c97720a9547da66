"""How many pairs it takes to show that two models differ in accuracy."""

import math

import numpy as np
from scipy.stats import binom, norm

POWER = 0.8
ALPHA = 0.05


def pairs_needed(difference: float, comparisons: int) -> int:
    """Returns how many pairs the exact McNemar test needs to show a difference in accuracy.

    It allows for Holm's correction over the `comparisons`, and takes no person to recur. The models
    are taken to err independently, either side of 50%. That is the hardest such case, and errors
    that they share only help.
    """
    alpha = ALPHA / comparisons
    discordant = (1 + difference**2) / 2  # The share of pairs that just one model gets right.
    spread = norm.isf(alpha / 2) * discordant**0.5
    spread += norm.ppf(POWER) * (discordant - difference**2) ** 0.5
    # The normal approximation is only a start, since the exact test needs more pairs.
    pairs: int = math.ceil((spread / difference) ** 2)
    while _power(pairs, difference, discordant, alpha) < POWER:
        pairs += 1 + pairs // 500
    return pairs


def _power(pairs: int, difference: float, discordant: float, alpha: float) -> float:
    """Returns the exact McNemar test's power, averaged over the count of discordant pairs."""
    fewest, most = binom.interval(1 - 1e-9, pairs, discordant)
    counts = np.arange(fewest, most + 1)
    too_many_losses = binom.ppf(alpha / 2, counts, 0.5)
    power_by_count = binom.cdf(too_many_losses - 1, counts, (1 - difference / discordant) / 2)
    return float(binom.pmf(counts, pairs, discordant) @ power_by_count)
