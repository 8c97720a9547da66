"""What the log-odds show of a model's sight, whatever its bias."""

import numpy as np

from faceprobe.analysis.intervals import Estimate, Measures, missing, proportion
from faceprobe.analysis.paper import sensitivity
from faceprobe.analysis.responses import Responses
from faceprobe.analysis.roc import ONE_CLASS, equal_error, ranked, smaller_class
from faceprobe.base.thresholds import best_threshold

NO_ODDS = "the answers have no probabilities"
TOO_FEW = "too few people to hold some out"
CONTRASTS = {"hard": ["SameDiff", "DiffSim"], "easy": ["SameSim", "DiffDiff"]}


def auc(responses: Responses) -> Estimate:
    pairs = responses.pairs
    return ranked(responses.identity.log_odds, pairs.same, pairs.people, NO_ODDS)


def detection(responses: Responses) -> Measures:
    pairs, odds = responses.pairs, responses.identity.log_odds
    yield "auc", auc(responses)
    yield "equal_error_rate", ranked(odds, pairs.same, pairs.people, NO_ODDS, equal_error)
    yield "accuracy_at_fitted_threshold", _cross_validated(responses)
    for name, setups in CONTRASTS.items():
        if pairs.setups.keys() >= set(setups):
            inside = np.isin(pairs.setup, setups)
            said = np.where(inside, responses.identity.yes, np.nan)
            yield f"d_prime_{name}", sensitivity(said, pairs)[0]
            scores = np.where(inside, odds, np.nan)
            yield f"auc_{name}", ranked(scores, pairs.same, pairs.people, NO_ODDS)


def _cross_validated(responses: Responses) -> Estimate:
    pairs, odds = responses.pairs, responses.identity.log_odds
    counted = ~np.isnan(odds)
    if not smaller_class(pairs.same[counted]):
        return missing(ONE_CLASS if counted.any() else NO_ODDS)
    correct = np.full(len(odds), np.nan)
    for fit, test in pairs.people.folds(pairs.same):
        cut = best_threshold(odds[fit & counted & pairs.same], odds[fit & counted & ~pairs.same])
        if cut is None:
            return missing(TOO_FEW if np.ptp(odds[counted]) else "every pair has the same odds")
        correct[test & counted] = ((odds >= cut) == pairs.same)[test & counted]
    return proportion(correct, pairs.people, NO_ODDS)
