"""The difference between two estimates that were made on the same pairs."""

import numpy as np
from scipy.special import ndtr, ndtri

from faceprobe.analysis.statistics.intervals import Estimate
from faceprobe.analysis.statistics.people import People

Difference = dict[str, float | None]


def paired_difference(
    estimate: Estimate, plain: Estimate, people: People, most: float
) -> Difference:
    """The spread of their difference allows for the pairing.

    `most` is the largest that a difference can be.
    """
    if estimate.value is None or plain.value is None:
        return {}
    difference = estimate.value - plain.value
    size = people.independent(np.ones(len(people.first), bool))
    size *= min(estimate.n, plain.n) / len(people.first)
    if size < 2:
        return {"difference": difference}
    if estimate.influence is not None and plain.influence is not None:
        influence = estimate.influence - plain.influence
        spread = people.variance(influence, np.ones(len(influence))).value
    elif estimate.resampled and plain.resampled:
        random = np.random.default_rng(0)
        resamples = estimate.resampled(random) - plain.resampled(random)
        spread = float(np.var(resamples, ddof=1)) * (size + 1) / (size - 1)
    else:
        return {"difference": difference}
    # The last term makes it the variance at no difference, as in McNemar's test. The ratio then
    # has lighter tails than a normal one.
    error = (spread + difference**2 / size) ** 0.5
    if not 1e-9 < error < np.inf:
        return {"difference": difference}
    margin = error * float(ndtri(0.975))
    return {
        "difference": difference,
        "difference_low": max(difference - margin, -most),
        "difference_high": min(difference + margin, most),
        "p_value": float(2 * ndtr(-abs(difference) / error)),
    }
