"""How well the log-odds tell one person from two, whatever a model's bias."""

from dataclasses import replace
from functools import partial

import numpy as np

from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.metric import Measure, Metrics
from faceprobe.analysis.metrics.paper import d_prime
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.auc import auc_estimate
from faceprobe.analysis.statistics.intervals import Estimate, missing, proportion
from faceprobe.analysis.statistics.roc import between_classes, equal_error, smaller_class
from faceprobe.pairs.thresholds import best_threshold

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
    estimate = between_classes(
        statistic, counted, pairs.same, pairs.people, Reason.NO_ODDS, share=True
    )
    return verdicts.with_caution(estimate)


@METRICS.add("At a fitted threshold", "percent", None)
def accuracy_at_fitted_threshold(responses: Responses) -> Estimate:
    pairs, odds = responses.pairs, responses.identity.ranks
    counted = ~np.isnan(odds)
    if not smaller_class(pairs.same[counted]):
        return missing(Reason.ONE_CLASS if counted.any() else Reason.NO_ODDS)
    correct = np.full(len(odds), np.nan)
    for fit, test in pairs.people.folds(pairs.same):
        cut = best_threshold(odds[fit & counted & pairs.same], odds[fit & counted & ~pairs.same])
        if cut is None:
            return missing(Reason.TOO_FEW_PEOPLE if np.ptp(odds[counted]) else Reason.CONSTANT_ODDS)
        correct[test & counted] = ((odds >= cut) == pairs.same)[test & counted]
    return responses.identity.with_caution(proportion(correct, pairs.people, Reason.NO_ODDS))


@METRICS.add("Hard d′", table=None)
def d_prime_hard(responses: Responses) -> Estimate | None:
    return _within(responses, HARD, d_prime)


@METRICS.add("Hard AUC", table=None)
def auc_hard(responses: Responses) -> Estimate | None:
    return _within(responses, HARD, auc)


@METRICS.add("Easy d′", table=None)
def d_prime_easy(responses: Responses) -> Estimate | None:
    return _within(responses, EASY, d_prime)


@METRICS.add("Easy AUC", table=None)
def auc_easy(responses: Responses) -> Estimate | None:
    return _within(responses, EASY, auc)


def _within(responses: Responses, setups: list[str], measure: Measure) -> Estimate | None:
    pairs = responses.pairs
    if not pairs.setups.keys() >= set(setups):
        return None
    verdicts, inside = responses.identity, np.isin(pairs.setup, setups)
    yes, evidence = (np.where(inside, each, np.nan) for each in (verdicts.yes, verdicts.evidence))
    return measure(replace(responses, identity=replace(verdicts, yes=yes, evidence=evidence)))
