"""The AUC and the difference of two, with DeLong's variance clustered by people.

They need no resampling, and stay near their stated error rate far into the tails.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import Estimate, Method, missing, wilson
from faceprobe.analysis.statistics.people import Mask, People, Values


class Auc(NamedTuple):
    value: float
    influence: Values  # By pair. To first order, the value's error is their sum.
    weights: Values  # By pair, its share of the comparisons. It is 0 where it does not count.

    def cross_validated(self) -> "Auc":
        """Each pair also helps to fit the other folds' scores, which doubles the variance."""
        return self._replace(influence=self.influence * 2**0.5)


def auc_within(scores: Values, labels: Values | Mask, strata: Sequence[Mask] = ()) -> Auc | None:
    """Returns the AUC of `scores` for the `labels` 1 and 0, comparing only within a stratum.

    It is None where no stratum has both labels.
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


def auc_estimate(scores: Values, truth: Mask, people: People, if_none: Reason) -> Estimate:
    if auc := auc_within(scores, truth):
        return with_interval(auc, people)
    return missing(if_none if np.isnan(scores).all() else Reason.ONE_CLASS)


def with_interval(auc: Auc, people: People) -> Estimate:
    """Adds Wilson's interval, at the count of yes-or-no outcomes that would be as precise.

    That count is at most the pairs' own, times what their design gains over independent pairs.
    So the interval has width at 0.5 and at 1 too.
    """
    variance, size = people.variance(auc.influence, auc.weights)
    ends = 0.0, 1.0
    if size >= 2:
        outcomes = _most_outcomes(auc) / people.repeats
        if variance:
            gain = max(1.0, float(auc.influence @ auc.influence) / variance)
            outcomes = min(outcomes * gain, auc.value * (1 - auc.value) / variance)
        level = 1 - people.alpha / 2
        outcomes *= float(ndtri(level) / stdtrit(size - 1, level)) ** 2
        ends = wilson(auc.value, outcomes, people.alpha)
    n = int(np.count_nonzero(auc.weights))
    return Estimate(auc.value, *ends, n, Method.DELONG, influence=auc.influence)


def lead(ahead: Auc, behind: Auc, people: People) -> Estimate:
    """Returns the difference between two AUCs on the same pairs."""
    difference, influence = ahead.value - behind.value, ahead.influence - behind.influence
    variance, size = people.variance(influence, ahead.weights)
    margin = np.inf
    if size >= 2:
        quantile = float(stdtrit(size - 1, 1 - people.alpha / 2))
        unseen = quantile**2 / (_most_outcomes(ahead) + quantile**2)  # Errors too rare to show.
        margin = max(quantile * variance**0.5, unseen)
    ends, n = (difference - margin, difference + margin), int(np.count_nonzero(ahead.weights))
    return Estimate(difference, *ends, n, Method.DELONG, influence=influence).within_one()


def lead_estimate(
    ahead: Values, behind: Values, truth: Mask, people: People, if_none: Reason
) -> Estimate:
    """Returns the AUC of one score less that of another, on the pairs that have both."""
    lacking = np.isnan(ahead + behind)
    first, second = (auc_within(np.where(lacking, np.nan, each), truth) for each in (ahead, behind))
    if first and second:
        return lead(first, second, people)
    return missing(if_none if lacking.all() else Reason.ONE_CLASS)


def p_value_of_a_lead(ahead: Auc, behind: Auc, people: People) -> float:
    """The test is one-sided, for two AUCs on the same pairs."""
    influence = ahead.influence - behind.influence
    both = (people.variance(influence, each.weights) for each in (ahead, behind))
    variance, size = min(both, key=lambda each: each.size)
    gap = ahead.value - behind.value - ahead.weights.max() / 2  # As in McNemar's test.
    if size < 2 or gap <= 0:
        return 1.0
    return float(stdtr(size - 1, -gap / (variance + gap**2 / size) ** 0.5))


def _most_outcomes(auc: Auc) -> float:
    return float(auc.weights.sum() ** 2 / (auc.weights @ auc.weights))


def _below(others: Values, scores: Values) -> Values:
    """Counts how many of the others each score is above, with a tie as half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2
