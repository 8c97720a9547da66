"""ROC statistics for many rows of weights at once, which scikit-learn's would take one by one."""

from collections.abc import Callable

import numpy as np

from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import Estimate, bootstrapped, missing
from faceprobe.analysis.statistics.people import Mask, People, Values


def _by_score(scores: Values, truth: Mask, weights: Values) -> tuple[Values, Values]:
    """The weight of the positives, and of the negatives, at each distinct score from the lowest."""
    order = np.argsort(scores, kind="stable")
    starts = np.unique(scores[order], return_index=True)[1]
    ordered = weights[:, order]
    positives = np.add.reduceat(ordered * truth[order], starts, axis=1)
    return positives, np.add.reduceat(ordered * ~truth[order], starts, axis=1)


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
    if_none: Reason,
    share: bool = False,
) -> Estimate:
    """For a statistic that needs pairs of both kinds. With `share`, it runs from 0 to 1."""
    if not (fewest := smaller_class(truth[counted])):
        return missing(Reason.ONE_CLASS if counted.any() else if_none)
    return bootstrapped(statistic, counted, people, fewest if share else None, truth)
