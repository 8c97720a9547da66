"""The measures of the field's benchmarks: accuracy over a protocol's folds, and TAR at a FAR."""

import math
from functools import partial

import numpy as np
from scipy.special import bdtr, stdtrit

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.metric import Metric, Metrics
from faceprobe.analysis.metrics.paper import correctness
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.clusters import Values
from faceprobe.analysis.statistics.intervals import Estimate, Method, missing, outcomes, proportion
from faceprobe.analysis.statistics.roc import smaller_class_size
from faceprobe.pairs.similarity import best_threshold

FARS = 0.1, 0.01, 0.001
FEW_ACCEPTS = 10

METRICS = Metrics()


@METRICS.add("By folds", "percent", None)
def accuracy_by_folds(responses: Responses) -> Estimate | None:
    """Returns the mean accuracy over a benchmark's folds.

    If the pairs have no folds, it is missing for ready-made pairs, and None for any others.
    """
    pairs = responses.pairs
    if pairs.folds is None:
        return missing(Reason.NO_FOLDS) if pairs.are_ready_made else None
    return _accuracy_over_folds(correctness(responses.identity, pairs.same), pairs)


@METRICS.add("Standard error", "percent", None)
def accuracy_by_folds_se(responses: Responses) -> Estimate | None:
    correct = correctness(responses.identity, responses.pairs.same)
    return _standard_error(accuracy_by_folds(responses), correct, responses.pairs)


@METRICS.add("By folds, fitted", "percent", None)
def accuracy_by_folds_fitted(responses: Responses) -> Estimate | None:
    """Returns the mean accuracy over folds, with each fold's threshold fitted on the others."""
    pairs, scores = responses.pairs, responses.identity.ranks
    unfitted = accuracy_by_folds(responses)
    if unfitted is None or unfitted.value is None:
        return unfitted
    if not smaller_class_size(pairs.same[~np.isnan(scores)]):
        return missing(Reason.NO_ODDS if np.isnan(scores).all() else Reason.ONE_CLASS)
    correct = _correct_at_fitted_thresholds(responses)
    if np.isnan(correct).any():
        return missing(Reason.NO_THRESHOLD)
    return responses.identity.with_caution(_accuracy_over_folds(correct, pairs))


@METRICS.add("Standard error", "percent", None)
def accuracy_by_folds_fitted_se(responses: Responses) -> Estimate | None:
    fitted = accuracy_by_folds_fitted(responses)
    if fitted is None or fitted.value is None:
        return fitted
    return _standard_error(fitted, _correct_at_fitted_thresholds(responses), responses.pairs)


def tar_at_far(far: float, responses: Responses) -> Estimate:
    """Returns the true accept rate at the lowest threshold whose FAR is at most `far`."""
    pairs, scores = responses.pairs, responses.identity.ranks
    counted = ~np.isnan(scores)
    if not smaller_class_size(pairs.same[counted]):
        return missing(Reason.ONE_CLASS if counted.any() else Reason.NO_ODDS)
    impostors = np.sort(scores[counted & ~pairs.same])[::-1]
    needed = round(1 / far)
    if len(impostors) < needed:
        return missing(Reason.TOO_FEW_IMPOSTORS, needed=needed, count=len(impostors))

    def true_accepts(rate: float) -> Values:
        """Returns whether each pair of one person is accepted at this rate of false accepts."""
        threshold = impostors[min(int(rate * len(impostors) + 1e-9), len(impostors) - 1)]
        return outcomes(scores > threshold, counted & pairs.same)

    tar = proportion(true_accepts(far), pairs.people, Reason.NO_ODDS)
    value, low, high = np.array([tar.value, tar.ci_low, tar.ci_high], float).tolist()

    # The threshold is an estimate too: the count of impostors above the true one is binomial.
    size = round(pairs.people.independent_pairs(counted & ~pairs.same))
    alpha = pairs.people.alpha
    binomial_cdf = bdtr(np.arange(size + 1), size, far)
    fewest, most = np.searchsorted(binomial_cdf, [alpha / 2, 1 - alpha / 2])
    strict_tar = float(np.nanmean(true_accepts(max(0, fewest - 1) / size)))
    lax_tar = float(np.nanmean(true_accepts(most / size)))
    low = max(0.0, value - math.hypot(value - low, value - strict_tar)) if fewest else 0.0
    high = min(1.0, value + math.hypot(high - value, lax_tar - value))

    estimate = Estimate(value, low, high, int(counted.sum()), Method.NEWCOMBE)
    estimate = responses.identity.with_caution(estimate)
    false_accepts = int(far * len(impostors) + 1e-9)
    if false_accepts < FEW_ACCEPTS:
        estimate = estimate.also(Reason.FEW_FALSE_ACCEPTS, count=false_accepts)
    if unanswered := int((~counted).sum()):
        estimate = estimate.also(Reason.UNANSWERED_LEFT_OUT, count=unanswered)
    return estimate


METRICS.extend(
    Metric(f"tar_at_far_{far}", f"TAR at FAR {far}", "percent", None, partial(tar_at_far, far))
    for far in FARS
)


@METRICS.add("No verdict, one person", "percent", None)
def unanswered_same(responses: Responses) -> Estimate:
    return _unanswered(responses, same=True)


@METRICS.add("No verdict, two people", "percent", None)
def unanswered_different(responses: Responses) -> Estimate:
    return _unanswered(responses, same=False)


def _unanswered(responses: Responses, same: bool) -> Estimate:
    """Returns the share without a verdict, of the pairs of one person if `same`, or else of two."""
    pairs, verdicts = responses.pairs, responses.identity
    if not verdicts.asked.any():
        return missing(Reason.NO_IDENTITY_PROBE)
    failed = outcomes(~verdicts.decided, pairs.same == same)
    return proportion(
        failed, pairs.people, Reason.NO_PAIR_OF_ONE if same else Reason.NO_PAIR_OF_TWO
    )


def _correct_at_fitted_thresholds(responses: Responses) -> Values:
    """Returns whether each pair is right at the most accurate threshold on the other folds.

    A pair without a score is wrong. A fold for which there is no threshold gets NaN.
    """
    pairs, scores = responses.pairs, responses.identity.ranks
    correct = np.full(len(scores), np.nan)
    known = ~np.isnan(scores)
    for test in pairs.folds or []:
        train = known & ~test
        threshold = best_threshold(
            scores[train & pairs.same], scores[train & ~pairs.same], balanced=False
        )
        if threshold is not None:
            correct[test] = (known & ((scores >= threshold) == pairs.same))[test]
    return correct


def _accuracy_over_folds(correct: Values, pairs: PairSet) -> Estimate:
    """Returns the mean of the folds' accuracies, with Student's interval over the folds.

    If the folds are all equally accurate, the pooled proportion gives the interval.
    """
    if len(pairs.folds or []) < 2:
        return missing(Reason.ONE_FOLD)
    pooled = proportion(correct, pairs.people, Reason.NO_IDENTITY_PROBE)
    if pooled.value is None:
        return pooled
    value, error = _mean_and_error(correct, pairs)
    margin = error * float(stdtrit(len(pairs.folds or []) - 1, 1 - pairs.people.alpha / 2))
    ends = max(0, value - margin), min(1, value + margin)
    estimate = Estimate(value, *ends, len(correct), Method.FOLDS) if error > 1e-9 else pooled
    return estimate.also(Reason.DEALT_TO_FOLDS if pairs.some_are_dealt else None)


def _standard_error(mean: Estimate | None, correct: Values, pairs: PairSet) -> Estimate | None:
    """Returns the standard error of a `mean` over folds. A missing mean is passed on as it is."""
    if mean is None or mean.value is None:
        return mean
    _, error = _mean_and_error(correct, pairs)
    return Estimate(error, n=len(pairs.folds or []))


def _mean_and_error(correct: Values, pairs: PairSet) -> tuple[float, float]:
    """Returns the mean of the folds' accuracies and its standard error, as LFW defines them."""
    accuracies = np.array([correct[fold].mean() for fold in pairs.folds or []])
    return float(accuracies.mean()), float(accuracies.std(ddof=1) / math.sqrt(len(accuracies)))
