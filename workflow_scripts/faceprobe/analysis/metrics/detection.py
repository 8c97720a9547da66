"""How well the log-odds tell one person from two, whatever a model's bias."""

from dataclasses import replace
from functools import partial

import numpy as np

from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.metric import Measure, Metrics
from faceprobe.analysis.metrics.paper import d_prime
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import Estimate, missing, proportion
from faceprobe.analysis.statistics.roc import (
    auc_estimate,
    bootstrapped_between_classes,
    equal_error,
    smaller_class_size,
)
from faceprobe.pairs.similarity import best_threshold

HARD, EASY = ["SameDiff", "DiffSim"], ["SameSim", "DiffDiff"]

METRICS = Metrics()


@METRICS.add("AUC", table=None)
def auc(responses: Responses) -> Estimate:
    pairs, verdicts = responses.pairs, responses.identity
    return verdicts.with_caution(
        auc_estimate(verdicts.ranks, pairs.same, pairs.people, Reason.NO_ODDS)
    )


@METRICS.add("Equal error rate", "percent", None)
def equal_error_rate(responses: Responses) -> Estimate:
    pairs, verdicts = responses.pairs, responses.identity
    counted = ~np.isnan(verdicts.ranks)
    statistic = partial(equal_error, verdicts.ranks[counted], pairs.same[counted])
    estimate = bootstrapped_between_classes(
        statistic, counted, pairs.same, pairs.people, Reason.NO_ODDS, share=True
    )
    return verdicts.with_caution(estimate)


@METRICS.add("At a fitted threshold", "percent", None)
def accuracy_at_fitted_threshold(responses: Responses) -> Estimate:
    """Returns the accuracy if the log-odds are cut at a threshold fitted on other people.

    Its interval ignores the uncertainty of that fit.
    """
    pairs, scores = responses.pairs, responses.identity.ranks
    counted = ~np.isnan(scores)
    if not smaller_class_size(pairs.same[counted]):
        return missing(Reason.ONE_CLASS if counted.any() else Reason.NO_ODDS)
    correct = np.full(len(scores), np.nan)
    for train, test in pairs.cross_validation():
        train, test = train & counted, test & counted
        threshold = best_threshold(scores[train & pairs.same], scores[train & ~pairs.same])
        if threshold is None:
            scores_vary = np.ptp(scores[counted]) != 0
            return missing(Reason.TOO_FEW_PEOPLE if scores_vary else Reason.CONSTANT_ODDS)
        correct[test] = ((scores >= threshold) == pairs.same)[test]
    return responses.identity.with_caution(proportion(correct, pairs.people, Reason.NO_ODDS))


@METRICS.add("Hard d′", table=None)
def d_prime_hard(responses: Responses) -> Estimate | None:
    return _within_setups(responses, HARD, d_prime)


@METRICS.add("Hard AUC", table=None)
def auc_hard(responses: Responses) -> Estimate | None:
    return _within_setups(responses, HARD, auc)


@METRICS.add("Easy d′", table=None)
def d_prime_easy(responses: Responses) -> Estimate | None:
    return _within_setups(responses, EASY, d_prime)


@METRICS.add("Easy AUC", table=None)
def auc_easy(responses: Responses) -> Estimate | None:
    return _within_setups(responses, EASY, auc)


def _within_setups(responses: Responses, setups: list[str], measure: Measure) -> Estimate | None:
    """Measures the verdicts of these setups alone. Returns None if the pairs lack one of them."""
    pairs, verdicts = responses.pairs, responses.identity
    if not pairs.setups.keys() >= set(setups):
        return None
    included = np.isin(pairs.setup, setups)
    masked = replace(
        verdicts,
        yes=np.where(included, verdicts.yes, np.nan),
        evidence=np.where(included, verdicts.evidence, np.nan),
    )
    return measure(replace(responses, identity=masked))
