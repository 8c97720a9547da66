"""How a model's attributes, its verdicts and the truth go together. None of this shows cause."""

import numpy as np

from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics import logistic
from faceprobe.analysis.statistics.auc import auc_estimate, auc_within, lead_estimate, with_interval
from faceprobe.analysis.statistics.intervals import Estimate, missing
from faceprobe.analysis.statistics.roc import smaller_class

FEWEST_TO_WEIGH = 10  # Pairs of each kind.
PENALTY = 10  # It is strong, since pairs are few beside 50 questions.

METRICS = Metrics()


@METRICS.add("AUC of agreement", table=None, of_attributes=True)
def auc_agreement(responses: Responses) -> Estimate:
    pairs = responses.pairs
    return auc_estimate(responses.agreement, pairs.same, pairs.people, Reason.NO_AGREEMENT)


@METRICS.add("AUC of weighted agreement", table=None, of_attributes=True)
def auc_weighted_attributes(responses: Responses) -> Estimate:
    """The AUC of a logistic regression on which questions agree, tested on other people."""
    pairs, counted = responses.pairs, responses.compared > 0
    if not counted.any():
        return missing(Reason.NO_AGREEMENT)
    if (fewest := smaller_class(pairs.same[counted])) < FEWEST_TO_WEIGH:
        return missing(Reason.TOO_FEW_PEOPLE if fewest else Reason.ONE_CLASS)
    features = np.nan_to_num(responses.alike, nan=0.5)
    if not np.ptp(features[counted], axis=0).any():
        return missing(Reason.CONSTANT_AGREEMENT)
    scores = np.full(len(counted), np.nan)
    for fit, test in pairs.people.folds(pairs.same):
        if not smaller_class(pairs.same[fit & counted]):
            return missing(Reason.TOO_FEW_PEOPLE)
        same = pairs.same[fit & counted]
        balanced = 0.5 / np.where(same, same.mean(), 1 - same.mean())
        weights = logistic.fitted(features[fit & counted], same.astype(float), balanced, PENALTY)
        # Rounded, so that pairs which nothing tells apart stay tied across folds.
        scores[test] = (weights[0] + features[test] @ weights[1:]).round(6)
    auc = auc_within(np.where(counted, scores, np.nan), pairs.same)
    assert auc
    return with_interval(auc.cross_validated(), pairs.people)


@METRICS.add("Gap", table=None, of_attributes=True)
def gap(responses: Responses) -> Estimate:
    pairs, verdicts = responses.pairs, responses.identity
    if_none = Reason.NO_AGREEMENT if verdicts.has_odds else Reason.NO_ODDS
    estimate = lead_estimate(responses.agreement, verdicts.ranks, pairs.same, pairs.people, if_none)
    return verdicts.with_caution(estimate)


@METRICS.add("Coupling", table=None, of_attributes=True)
def coupling(responses: Responses) -> Estimate:
    """Across setups, verdicts and agreement would both merely follow the pairs' similarity."""
    pairs, agreement, said = responses.pairs, responses.agreement, responses.identity.yes
    count = int((~np.isnan(agreement + said)).sum())
    if auc := auc_within(agreement, said, list(pairs.setups.values())):
        return with_interval(auc, pairs.people)._replace(n=count)
    return missing(Reason.ONE_VERDICT_A_SETUP if count else Reason.NO_COHERENCE)
