"""How a model's attributes, its verdicts and the truth go together. None of this shows cause."""

from functools import partial

import numpy as np

from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.detection import NO_ODDS, TOO_FEW
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.metrics.paper import NO_AGREEMENT, NO_COHERENCE
from faceprobe.analysis.statistics import logistic
from faceprobe.analysis.statistics.intervals import Estimate, bootstrapped, missing
from faceprobe.analysis.statistics.people import Values
from faceprobe.analysis.statistics.roc import (
    ONE_CLASS,
    area,
    between_classes,
    concordance,
    roc_estimate,
    smaller_class,
)

FEWEST_TO_WEIGH = 10  # Pairs of each kind.
PENALTY = 10  # It is strong, since pairs are few beside 50 questions.

METRICS = Metrics()


@METRICS.add("AUC of agreement", table="gap", of_attributes=True)
def auc_agreement(responses: Responses) -> Estimate:
    pairs = responses.pairs
    return roc_estimate(responses.agreement, pairs.same, pairs.people, NO_AGREEMENT)


@METRICS.add("AUC of weighted agreement", table="gap", of_attributes=True)
def auc_weighted_attributes(responses: Responses) -> Estimate:
    """The AUC of a logistic regression on which questions agree, tested on other people."""
    pairs, counted = responses.pairs, responses.compared > 0
    if (fewest := smaller_class(pairs.same[counted])) < FEWEST_TO_WEIGH:
        return missing(TOO_FEW if fewest else ONE_CLASS if counted.any() else NO_AGREEMENT)
    features = np.nan_to_num(responses.alike, nan=0.5)
    if not np.ptp(features[counted], axis=0).any():
        return missing("every pair agrees on the same questions")
    scores = np.full(len(counted), np.nan)
    for fit, test in pairs.people.folds(pairs.same):
        if not smaller_class(pairs.same[fit & counted]):
            return missing(TOO_FEW)
        same = pairs.same[fit & counted]
        balanced = 0.5 / np.where(same, same.mean(), 1 - same.mean())
        weights = logistic.fitted(features[fit & counted], same.astype(float), balanced, PENALTY)
        # Rounded, so that pairs which nothing tells apart stay tied across folds.
        scores[test] = (weights[0] + features[test] @ weights[1:]).round(6)
    # Each pair also helps to fit the other folds' scores, which doubles the variance at chance.
    of_weights = partial(area, scores[counted], pairs.same[counted])
    return bootstrapped(of_weights, counted, pairs.people, fewest, pairs.same, lambda e: e * 2**0.5)


@METRICS.add("Gap", table="gap", of_attributes=True)
def gap(responses: Responses) -> Estimate:
    agreement, odds = responses.agreement, responses.identity.ranks
    counted = ~np.isnan(agreement + odds)
    truth = responses.pairs.same[counted]
    return between_classes(
        lambda w: area(agreement[counted], truth, w) - area(odds[counted], truth, w),
        counted,
        responses.pairs.same,
        responses.pairs.people,
        NO_ODDS if np.isnan(odds).all() else NO_AGREEMENT,
    ).within_one()


@METRICS.add("Coupling", table=None, of_attributes=True)
def coupling(responses: Responses) -> Estimate:
    """Across setups, verdicts and agreement would both merely follow the pairs' similarity."""
    pairs, agreement, said = responses.pairs, responses.agreement, responses.identity.yes
    counted = ~np.isnan(agreement + said)
    agreement, same = agreement[counted], said[counted] == 1
    setups = [mask[counted] for mask in pairs.setups.values()]
    setups = [rows for rows in setups if smaller_class(same[rows])]
    if not setups:
        return missing("no setup has both verdicts" if counted.any() else NO_COHERENCE)

    def within_setups(weights: Values) -> Values:
        parts = [concordance(agreement[rows], same[rows], weights[:, rows]) for rows in setups]
        return np.asarray(np.divide(*np.sum(parts, axis=0)))

    sample_size = sum(smaller_class(same[rows]) for rows in setups)
    return bootstrapped(within_setups, counted, pairs.people, sample_size, said == 1)
