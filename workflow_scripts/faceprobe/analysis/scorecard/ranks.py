"""Ranking responders by a paired test of `sees`, on the pairs and the measure that two share."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from faceprobe.analysis.answers.responses import PairSet, Responses
from faceprobe.analysis.scorecard.measures import imputed_scores
from faceprobe.analysis.statistics.auc import Auc, auc_within, p_value_of_a_lead

WRONG_RANK = 0.05  # The most that the chance may be that a model's range misses its true rank.


def ranks(pairs: PairSet, models: Mapping[str, Responses]) -> dict[str, tuple[int, int]]:
    """The best and the worst rank that each may hold, from the likely first to the likely last."""
    responses = [each.on(pairs) for each in models.values()]
    count = len(responses)
    leads, shown = np.zeros((2, count, count), bool)
    for a, b in permutations(range(count), 2):
        # A missing verdict counts against the lead, so that no model gets ahead by refusing.
        ahead = _auc(responses[a], responses[b], pairs, at_its_best=False)
        behind = _auc(responses[b], responses[a], pairs, at_its_best=True)
        if ahead and behind:
            leads[a, b] = ahead.value > behind.value
            p_value = p_value_of_a_lead(ahead, behind, pairs.people)
            shown[a, b] = p_value < WRONG_RANK / 2 / (count - 1)
    best, worst = 1 + shown.sum(0), count - shown.sum(1)
    names, order = list(models), np.lexsort((leads.sum(0) - leads.sum(1), best + worst))
    return {names[index]: (int(best[index]), int(worst[index])) for index in order}


def _auc(own: Responses, other: Responses, pairs: PairSet, at_its_best: bool) -> Auc | None:
    """Of its odds if the other has odds too, on the pairs that both were shown."""
    by_odds = own.identity.has_odds and other.identity.has_odds
    scores = np.full(len(pairs.rows), np.nan)
    scores[np.isin(pairs.rows, own.pairs.rows)] = imputed_scores(own, by_odds, at_its_best)
    scores[~np.isin(pairs.rows, other.pairs.rows)] = np.nan
    return auc_within(scores, pairs.same.astype(float))
