"""The AUC with DeLong's variance, clustered on both people of each pair.

It needs no resampling, and stays near its stated error rate far into the tails.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from faceprobe.analysis.statistics.intervals import Estimate, wilson
from faceprobe.analysis.statistics.people import Mask, People, Values


class Auc(NamedTuple):
    value: float
    influence: Values  # By pair. To first order, the value's error is their sum.
    weights: Values  # By pair, its share of the comparisons. It is 0 where it does not count.


def auc_within(scores: Values, labels: Values, strata: Sequence[Mask] = ()) -> Auc | None:
    """Of `scores` for whether `labels` are 1 or 0, comparing pairs only within a stratum.

    None where no stratum has both labels.
    """
    counted = ~np.isnan(scores + labels)
    influence, weights = np.zeros((2, len(scores)))
    in_order = couples = 0.0
    for rows in strata or [counted]:
        ones, zeros = (rows & counted & (labels == label) for label in (1, 0))
        if not (ones.any() and zeros.any()):
            continue
        beaten = _below(scores[zeros], scores[ones])
        beating = _below(-scores[ones], -scores[zeros])
        influence[ones], influence[zeros] = beaten - beaten.mean(), beating - beating.mean()
        weights[ones], weights[zeros] = len(beating), len(beaten)
        in_order, couples = in_order + beaten.sum(), couples + len(beaten) * len(beating)
    return Auc(in_order / couples, influence / couples, weights / couples) if couples else None


def with_interval(auc: Auc, people: People) -> Estimate:
    """Wilson's, at the count of yes-or-no outcomes that would be as precise.

    That count is never above the pairs' own, so the interval has width at 0.5 and at 1 too.
    """
    n = int(np.count_nonzero(auc.weights))
    if (size := people.independent(auc.weights)) < 2:
        return Estimate(auc.value, 0.0, 1.0, n)
    outcomes = _most_outcomes(auc) / people.repeats
    if variance := _variance(auc.influence, size, people):
        outcomes = min(outcomes, auc.value * (1 - auc.value) / variance)
    level = 1 - people.alpha / 2
    outcomes *= float(ndtri(level) / stdtrit(size - 1, level)) ** 2
    return Estimate(auc.value, *wilson(auc.value, outcomes, people.alpha), n)


def lead(ahead: Auc, behind: Auc, people: People) -> tuple[float, float]:
    """The interval of the difference between two AUCs on the same pairs."""
    if (size := people.independent(ahead.weights)) < 2:
        return -1, 1
    quantile = float(stdtrit(size - 1, 1 - people.alpha / 2))
    margin = quantile * _variance(ahead.influence - behind.influence, size, people) ** 0.5
    unseen = quantile**2 / (_most_outcomes(ahead) + quantile**2)  # Errors too rare to have shown.
    difference, margin = ahead.value - behind.value, max(margin, unseen)
    return difference - margin, difference + margin


def p_value_of_a_lead(ahead: Auc, behind: Auc, people: People) -> float:
    """One-sided, for two AUCs on the same pairs."""
    size = min(people.independent(ahead.weights), people.independent(behind.weights))
    gap = ahead.value - behind.value - ahead.weights.max() / 2  # As in McNemar's test.
    if size < 2 or gap <= 0:
        return 1.0
    variance = _variance(ahead.influence - behind.influence, size, people) + gap**2 / size
    return float(stdtr(size - 1, -gap / variance**0.5))


def _most_outcomes(auc: Auc) -> float:
    return float(auc.weights.sum() ** 2 / (auc.weights @ auc.weights))


def _below(others: Values, scores: Values) -> Values:
    """How many of the others each score is above, with a tie as half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2


def _variance(influence: Values, size: float, people: People) -> float:
    """Never less than for independent pairs, since with few people it can be so by chance."""
    return max(people.linked_sum(influence), float(influence @ influence)) * size / (size - 1)
