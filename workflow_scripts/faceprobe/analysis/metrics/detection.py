"""How well the log-odds tell one person from two, whatever a model's bias."""

import numpy as np

from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.metrics.paper import sensitivity
from faceprobe.analysis.statistics.intervals import Estimate, missing, proportion
from faceprobe.analysis.statistics.roc import ONE_CLASS, equal_error, roc_estimate, smaller_class
from faceprobe.pairs.thresholds import best_threshold

NO_ODDS = "the answers have no probabilities"
TOO_FEW = "too few people to hold some out"
HARD, EASY = "SameDiff and DiffSim", "SameSim and DiffDiff"
CONTRASTS = {name: name.split(" and ") for name in (HARD, EASY)}

METRICS = Metrics()


@METRICS.add("AUC", table="detection")
def auc(responses: Responses) -> Estimate:
    pairs, verdicts = responses.pairs, responses.identity
    return roc_estimate(verdicts.ranks, pairs.same, pairs.people, NO_ODDS).marked(verdicts.caution)


@METRICS.add("Equal error rate", "percent", "detection")
def equal_error_rate(responses: Responses) -> Estimate:
    pairs, verdicts = responses.pairs, responses.identity
    estimate = roc_estimate(verdicts.ranks, pairs.same, pairs.people, NO_ODDS, equal_error)
    return estimate.marked(verdicts.caution)


@METRICS.add("At a fitted threshold", "percent", "detection")
def accuracy_at_fitted_threshold(responses: Responses) -> Estimate:
    pairs, odds = responses.pairs, responses.identity.ranks
    counted = ~np.isnan(odds)
    if not smaller_class(pairs.same[counted]):
        return missing(ONE_CLASS if counted.any() else NO_ODDS)
    correct = np.full(len(odds), np.nan)
    for fit, test in pairs.people.folds(pairs.same):
        cut = best_threshold(odds[fit & counted & pairs.same], odds[fit & counted & ~pairs.same])
        if cut is None:
            return missing(TOO_FEW if np.ptp(odds[counted]) else "every pair has the same odds")
        correct[test & counted] = ((odds >= cut) == pairs.same)[test & counted]
    return proportion(correct, pairs.people, NO_ODDS).marked(responses.identity.caution)


@METRICS.add("Hard d′", table="contrasts", within=HARD)
def d_prime_hard(responses: Responses) -> Estimate | None:
    return _d_prime_within(responses, HARD)


@METRICS.add("Hard AUC", table="contrasts", within=HARD)
def auc_hard(responses: Responses) -> Estimate | None:
    return _auc_within(responses, HARD)


@METRICS.add("Easy d′", table="contrasts", within=EASY)
def d_prime_easy(responses: Responses) -> Estimate | None:
    return _d_prime_within(responses, EASY)


@METRICS.add("Easy AUC", table="contrasts", within=EASY)
def auc_easy(responses: Responses) -> Estimate | None:
    return _auc_within(responses, EASY)


def _d_prime_within(responses: Responses, contrast: str) -> Estimate | None:
    pairs, setups = responses.pairs, CONTRASTS[contrast]
    if not pairs.setups.keys() >= set(setups):
        return None
    said = np.where(np.isin(pairs.setup, setups), responses.identity.yes, np.nan)
    return sensitivity(said, pairs)[0]


def _auc_within(responses: Responses, contrast: str) -> Estimate | None:
    pairs, setups = responses.pairs, CONTRASTS[contrast]
    if not pairs.setups.keys() >= set(setups):
        return None
    odds = np.where(np.isin(pairs.setup, setups), responses.identity.ranks, np.nan)
    return roc_estimate(odds, pairs.same, pairs.people, NO_ODDS)
