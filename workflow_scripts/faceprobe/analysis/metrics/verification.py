"""The measures of the field's benchmarks: accuracy over a protocol's folds, and TAR at a FAR."""

import math
from functools import partial

import numpy as np
from scipy.special import bdtr, stdtrit

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.metric import Metric, Metrics
from faceprobe.analysis.metrics.paper import right
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import Estimate, Method, missing, outcomes, proportion
from faceprobe.analysis.statistics.people import Values
from faceprobe.analysis.statistics.roc import smaller_class
from faceprobe.pairs.thresholds import best_threshold

FARS = 0.1, 0.01, 0.001
FEW_ACCEPTS = 10

METRICS = Metrics()


@METRICS.add("By folds", "percent", None)
def accuracy_by_folds(responses: Responses) -> Estimate | None:
    pairs = responses.pairs
    if pairs.folds is None:
        return missing(Reason.NO_FOLDS) if pairs.are_ready_made else None
    return _over_folds(right(responses.identity, pairs.same), pairs)


@METRICS.add("Standard error", "percent", None)
def accuracy_by_folds_se(responses: Responses) -> Estimate | None:
    correct = right(responses.identity, responses.pairs.same)
    return _standard_error(accuracy_by_folds(responses), correct, responses.pairs)


@METRICS.add("By folds, fitted", "percent", None)
def accuracy_by_folds_fitted(responses: Responses) -> Estimate | None:
    pairs, odds = responses.pairs, responses.identity.ranks
    if (plain := accuracy_by_folds(responses)) is None or plain.value is None:
        return plain
    if not smaller_class(pairs.same[~np.isnan(odds)]):
        return missing(Reason.NO_ODDS if np.isnan(odds).all() else Reason.ONE_CLASS)
    if np.isnan(correct := _right_at_fitted_thresholds(responses)).any():
        return missing(Reason.NO_THRESHOLD)
    return responses.identity.with_caution(_over_folds(correct, pairs))


@METRICS.add("Standard error", "percent", None)
def accuracy_by_folds_fitted_se(responses: Responses) -> Estimate | None:
    if (fitted := accuracy_by_folds_fitted(responses)) is None or fitted.value is None:
        return fitted
    return _standard_error(fitted, _right_at_fitted_thresholds(responses), responses.pairs)


def tar_at_far(far: float, responses: Responses) -> Estimate:
    """At the lowest threshold that accepts no more than this share of the pairs of two people."""
    pairs, odds = responses.pairs, responses.identity.ranks
    counted = ~np.isnan(odds)
    if not smaller_class(pairs.same[counted]):
        return missing(Reason.ONE_CLASS if counted.any() else Reason.NO_ODDS)
    impostors = np.sort(odds[counted & ~pairs.same])[::-1]
    if len(impostors) < (needed := round(1 / far)):
        return missing(Reason.TOO_FEW_IMPOSTORS, needed=needed, count=len(impostors))

    def accepted(share: float) -> Values:
        threshold = impostors[min(int(share * len(impostors) + 1e-9), len(impostors) - 1)]
        return outcomes(odds > threshold, counted & pairs.same)

    tar = proportion(accepted(far), pairs.people, Reason.NO_ODDS)
    value, low, high = np.array(tar[:3], float).tolist()
    # The threshold is an estimate too: the count of impostors above the true one is binomial.
    size, alpha = round(pairs.people.independent(counted & ~pairs.same)), pairs.people.alpha
    chances = bdtr(np.arange(size + 1), size, far)
    fewest, most = np.searchsorted(chances, [alpha / 2, 1 - alpha / 2])
    strict, lax = (float(np.nanmean(accepted(n / size))) for n in (max(0, fewest - 1), most))
    low = max(0.0, value - math.hypot(value - low, value - strict)) if fewest else 0.0
    high = min(1.0, value + math.hypot(high - value, lax - value))
    accepts, unanswered = int(far * len(impostors) + 1e-9), int((~counted).sum())
    estimate = Estimate(value, low, high, int(counted.sum()), Method.NEWCOMBE)
    return (
        responses.identity.with_caution(estimate)
        .also(Reason.FEW_FALSE_ACCEPTS if accepts < FEW_ACCEPTS else None, count=accepts)
        .also(Reason.UNANSWERED_LEFT_OUT if unanswered else None, count=unanswered)
    )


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
    pairs, verdicts = responses.pairs, responses.identity
    if not verdicts.asked.any():
        return missing(Reason.NO_IDENTITY_PROBE)
    failed = outcomes(~verdicts.decided, pairs.same == same)
    return proportion(
        failed, pairs.people, Reason.NO_PAIR_OF_ONE if same else Reason.NO_PAIR_OF_TWO
    )


def _right_at_fitted_thresholds(responses: Responses) -> Values:
    """Each fold is judged by the most accurate cut on the others. No odds is not right."""
    pairs, odds = responses.pairs, responses.identity.ranks
    correct, known = np.full(len(odds), np.nan), ~np.isnan(odds)
    for test in pairs.folds or []:
        fit = known & ~test
        cut = best_threshold(odds[fit & pairs.same], odds[fit & ~pairs.same], balanced=False)
        if cut is not None:
            correct[test] = (known & ((odds >= cut) == pairs.same))[test]
    return correct


def _over_folds(correct: Values, pairs: PairSet) -> Estimate:
    if len(pairs.folds or []) < 2:
        return missing(Reason.ONE_FOLD)
    if (pooled := proportion(correct, pairs.people, Reason.NO_IDENTITY_PROBE)).value is None:
        return pooled
    value, error = _mean_and_error(correct, pairs)
    margin = error * float(stdtrit(len(pairs.folds or []) - 1, 1 - pairs.people.alpha / 2))
    ends = max(0, value - margin), min(1, value + margin)
    estimate = Estimate(value, *ends, len(correct), Method.FOLDS) if error > 1e-9 else pooled
    return estimate.also(Reason.DEALT_TO_FOLDS if pairs.some_are_dealt else None)


def _standard_error(mean: Estimate | None, correct: Values, pairs: PairSet) -> Estimate | None:
    if mean is None or mean.value is None:
        return mean
    return Estimate(_mean_and_error(correct, pairs)[1], n=len(pairs.folds or []))


def _mean_and_error(correct: Values, pairs: PairSet) -> tuple[float, float]:
    """As LFW's authors define them."""
    each = np.array([correct[fold].mean() for fold in pairs.folds or []])
    return float(each.mean()), float(each.std(ddof=1) / math.sqrt(len(each)))
