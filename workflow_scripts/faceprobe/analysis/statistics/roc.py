"""The ROC curve, its equal error rate, its AUC, and the difference of two AUCs.

An AUC has DeLong's variance, clustered by people. That needs no resampling, and stays near its
stated error rate far into the tails. The equal error rate takes many rows of weights at once, which
scikit-learn would take one by one.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.clusters import Clusters, Mask, Values
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    Method,
    bootstrapped,
    missing,
    student_factor,
    wilson,
)


class Auc(NamedTuple):
    value: float
    influence: Values  # To first order, the value's error is the sum of these, one a pair.
    weights: Values  # Each pair's share of the comparisons, which is 0 where it does not count.

    def cross_validated(self) -> "Auc":
        """Doubles the variance, since each pair also helps to fit the other folds' scores."""
        return self._replace(influence=self.influence * 2**0.5)


def auc_within(scores: Values, labels: Values | Mask, strata: Sequence[Mask] = ()) -> Auc | None:
    """Returns the AUC of `scores` for the `labels` 1 and 0, comparing only within a stratum.

    It is None where no stratum has both labels.
    """
    counted = ~np.isnan(scores + labels)
    influence, weights = np.zeros((2, len(scores)))
    concordant = comparisons = 0.0
    for stratum in strata or [counted]:
        positives = stratum & counted & (labels == 1)
        negatives = stratum & counted & (labels == 0)
        if not (positives.any() and negatives.any()):
            continue
        negatives_below = _count_below(scores[negatives], scores[positives])
        positives_above = _count_below(-scores[positives], -scores[negatives])
        influence[positives] = negatives_below - negatives_below.mean()
        influence[negatives] = positives_above - positives_above.mean()
        positive_count, negative_count = int(positives.sum()), int(negatives.sum())
        weights[positives] = negative_count
        weights[negatives] = positive_count
        concordant += negatives_below.sum()
        comparisons += positive_count * negative_count
    if not comparisons:
        return None
    return Auc(concordant / comparisons, influence / comparisons, weights / comparisons)


def auc_estimate(scores: Values, truth: Mask, clusters: Clusters, if_none: Reason) -> Estimate:
    """Returns the AUC with its interval. `if_none` is the reason to give if no pair has a score."""
    if auc := auc_within(scores, truth):
        return with_interval(auc, clusters)
    return missing(if_none if np.isnan(scores).all() else Reason.ONE_CLASS)


def with_interval(auc: Auc, clusters: Clusters) -> Estimate:
    """Gives an AUC Wilson's interval, at the count of yes-or-no outcomes that is as precise.

    That count is at most the pairs' own, times what their design gains over independent pairs.
    So the interval has width at 0.5 and at 1 too.
    """
    variance, size = clusters.auc_variance(auc.influence, auc.weights)
    low, high = 0.0, 1.0
    if size >= 2:
        outcomes = _kish_size(auc) / clusters.repeats
        if variance:
            gain = max(1.0, float(auc.influence @ auc.influence) / variance)
            outcomes = min(outcomes * gain, auc.value * (1 - auc.value) / variance)
        outcomes *= student_factor(size, clusters.alpha)
        low, high = wilson(auc.value, outcomes, clusters.alpha)
    n = int(np.count_nonzero(auc.weights))
    return Estimate(auc.value, low, high, n, Method.DELONG, influence=auc.influence)


def auc_difference(first: Auc, second: Auc, clusters: Clusters) -> Estimate:
    """Returns the first AUC less the second, on the same pairs, with Student's interval."""
    difference = first.value - second.value
    influence = first.influence - second.influence
    variance, size = clusters.auc_variance(influence, first.weights)
    margin = np.inf
    if size >= 2:
        quantile = float(stdtrit(size - 1, 1 - clusters.alpha / 2))
        # Errors that are too rare to have been seen could still move the difference this far.
        least_margin = quantile**2 / (_kish_size(first) + quantile**2)
        margin = max(quantile * variance**0.5, least_margin)
    low, high = difference - margin, difference + margin
    n = int(np.count_nonzero(first.weights))
    return Estimate(difference, low, high, n, Method.DELONG, influence=influence).within_one()


def auc_difference_estimate(
    first_scores: Values, second_scores: Values, truth: Mask, clusters: Clusters, if_none: Reason
) -> Estimate:
    """Returns the AUC of one score less that of another, on the pairs that have both."""
    incomplete = np.isnan(first_scores + second_scores)
    first = auc_within(np.where(incomplete, np.nan, first_scores), truth)
    second = auc_within(np.where(incomplete, np.nan, second_scores), truth)
    if first and second:
        return auc_difference(first, second, clusters)
    return missing(if_none if incomplete.all() else Reason.ONE_CLASS)


def auc_difference_p_value(first: Auc, second: Auc, clusters: Clusters) -> float:
    """Returns the one-sided p-value that the first AUC is the higher, on the same pairs."""
    influence = first.influence - second.influence
    candidates = [clusters.auc_variance(influence, auc.weights) for auc in (first, second)]
    variance, size = min(candidates, key=lambda candidate: candidate.size)
    # The continuity correction and the variance at no difference are as in McNemar's test.
    difference = first.value - second.value - first.weights.max() / 2
    if size < 2 or difference <= 0:
        return 1.0
    return float(stdtr(size - 1, -difference / (variance + difference**2 / size) ** 0.5))


def _kish_size(auc: Auc) -> float:
    """Returns how many equally weighted pairs the AUC's weighted pairs are worth."""
    return float(auc.weights.sum() ** 2 / (auc.weights @ auc.weights))


def _count_below(others: Values, scores: Values) -> Values:
    """Counts how many of the others each score is above, with a tie as half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2


def curve(scores: Values, truth: Mask) -> Values:
    """Returns the ROC curve from (0, 0): a row of false-alarm rates, and a row of hit rates."""
    positives, negatives = _weights_by_score(scores, truth, np.ones((1, len(truth))))
    hits = positives[0, ::-1].cumsum()
    alarms = negatives[0, ::-1].cumsum()
    return np.pad([alarms / alarms[-1], hits / hits[-1]], ((0, 0), (1, 0)))


def equal_error(scores: Values, truth: Mask, weights: Values) -> Values:
    """Returns the equal error rate for each row of weights, interpolating the ROC curve."""

    def cumulative_shares(by_score: Values) -> Values:
        return np.pad(by_score.cumsum(1) / by_score.sum(1, keepdims=True), ((0, 0), (1, 0)))

    positives, negatives = _weights_by_score(scores, truth, weights)
    rows = zip(cumulative_shares(positives), cumulative_shares(negatives), strict=True)
    # Misses equal false alarms where the rates of misses and of correct rejections sum to 1.
    return np.array([np.interp(1, misses + rejections, misses) for misses, rejections in rows])


def _weights_by_score(scores: Values, truth: Mask, weights: Values) -> tuple[Values, Values]:
    """Sums the weights of the positives, and of the negatives, at each score from the lowest."""
    order = np.argsort(scores, kind="stable")
    starts = np.unique(scores[order], return_index=True)[1]
    ordered = weights[:, order]
    positives = np.add.reduceat(ordered * truth[order], starts, axis=1)
    negatives = np.add.reduceat(ordered * ~truth[order], starts, axis=1)
    return positives, negatives


def smaller_class_size(truth: Mask) -> int:
    return int(min(truth.sum(), (~truth).sum()))


def bootstrapped_between_classes(
    statistic: Callable[[Values], Values],
    counted: Mask,
    truth: Mask,
    clusters: Clusters,
    if_none: Reason,
    share: bool = False,
) -> Estimate:
    """Bootstraps a statistic that needs pairs of both kinds. With `share`, it runs from 0 to 1."""
    fewest = smaller_class_size(truth[counted])
    if not fewest:
        return missing(Reason.ONE_CLASS if counted.any() else if_none)
    return bootstrapped(statistic, counted, clusters, fewest if share else None, truth)
