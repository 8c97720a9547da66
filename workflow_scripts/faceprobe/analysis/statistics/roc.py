"""ROC statistics for many rows of weights at once, which scikit-learn's would take one by one."""

from collections.abc import Callable
from functools import partial

import numpy as np

from faceprobe.analysis.statistics.auc import auc_within, with_interval
from faceprobe.analysis.statistics.intervals import Estimate, bootstrapped, missing
from faceprobe.analysis.statistics.people import RESAMPLES, Mask, People, Values

Statistic = Callable[[Values, Mask, Values], Values]

ONE_CLASS = "it needs pairs of one person and of two"


def _by_score(scores: Values, truth: Mask, weights: Values) -> tuple[Values, Values]:
    """The weight of the positives, and of the negatives, at each distinct score from the lowest."""
    order = np.argsort(scores, kind="stable")
    starts = np.unique(scores[order], return_index=True)[1]
    ordered = weights[:, order]
    positives = np.add.reduceat(ordered * truth[order], starts, axis=1)
    return positives, np.add.reduceat(ordered * ~truth[order], starts, axis=1)


def concordance(scores: Values, truth: Mask, weights: Values) -> tuple[Values, Values]:
    """Of all couples of a positive and a negative: those in order, with ties as half, and all."""
    positives, negatives = _by_score(scores, truth, weights)
    in_order = (positives * (negatives.cumsum(1) - negatives / 2)).sum(1)
    return in_order, positives.sum(1) * negatives.sum(1)


def area(scores: Values, truth: Mask, weights: Values) -> Values:
    return np.divide(*concordance(scores, truth, weights))


def curve(scores: Values, truth: Mask) -> Values:
    """The false-alarm rates and the hit rates, as the threshold falls past each score."""
    hits, alarms = (
        each[0, ::-1].cumsum() for each in _by_score(scores, truth, np.ones((1, len(truth))))
    )
    return np.pad([alarms / alarms[-1], hits / hits[-1]], ((0, 0), (1, 0)))


def equal_error(scores: Values, truth: Mask, weights: Values) -> Values:
    """Where the straight-line ROC curve has as many misses as false alarms."""
    misses, rejections = (
        np.pad(each.cumsum(1) / each.sum(1, keepdims=True), ((0, 0), (1, 0)))
        for each in _by_score(scores, truth, weights)
    )
    return np.array(
        [np.interp(1, miss + rest, miss) for miss, rest in zip(misses, rejections, strict=True)]
    )


def smaller_class(truth: Mask) -> int:
    return int(min(truth.sum(), (~truth).sum()))


def between_classes(
    statistic: Callable[[Values], Values],
    counted: Mask,
    truth: Mask,
    people: People,
    if_none: str,
    share: bool = False,
) -> Estimate:
    """For a statistic that needs pairs of both kinds. With `share`, it runs from 0 to 1."""
    if not (fewest := smaller_class(truth[counted])):
        return missing(ONE_CLASS if counted.any() else if_none)
    return bootstrapped(statistic, counted, people, fewest if share else None, truth)


def roc_estimate(
    scores: Values, truth: Mask, people: People, if_none: str, statistic: Statistic = area
) -> Estimate:
    counted = ~np.isnan(scores)
    if (
        statistic is area
        and (auc := auc_within(scores, truth.astype(float)))
        and auc.value in (0, 1)
    ):
        # No resample of these pairs could differ.
        return with_interval(auc, people)._replace(
            resampled=lambda _: np.full(RESAMPLES, auc.value)
        )
    of_weights = partial(statistic, scores[counted], truth[counted])
    return between_classes(of_weights, counted, truth, people, if_none, share=True)
