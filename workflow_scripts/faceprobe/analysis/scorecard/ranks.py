"""Responders' ranks, by a paired test of `sees` on the pairs and the measure that two share.

In 150 simulated studies with noise that correlated at 0.7, a d′ of 2 was ranked ahead of a d′ of
1.5 in over 90%. A d′ of 2.04 without odds was never ranked behind a d′ of 1.73 with odds.
"""

from collections.abc import Mapping
from itertools import permutations
from typing import NamedTuple

import numpy as np

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.scorecard.measures import imputed_scores
from faceprobe.analysis.statistics.clusters import Clusters
from faceprobe.analysis.statistics.roc import Auc, auc_difference_p_value, auc_within

WRONG_RANK = 0.05  # The most that the chance may be that a model's range misses its true rank.


class Ranking(NamedTuple):
    # The best and the worst rank that each model may hold, with the likely first model first.
    ranges: dict[str, tuple[int, int]]
    leads: set[tuple[str, str]]  # The first model of each is shown to be ahead of the second.

    def ahead(self, a: str, b: str) -> str | None:
        """Returns "model_a", "model_b" or "neither", or None unless both models are ranked."""
        if not self.ranges.keys() >= {a, b}:
            return None
        if (a, b) in self.leads:
            return "model_a"
        return "model_b" if (b, a) in self.leads else "neither"


def ranks(pairs: PairSet, models: Mapping[str, Responses]) -> Ranking:
    """Ranks the models by testing each one's AUC for a lead over each other's."""
    responses = [answers.on(pairs) for answers in models.values()]
    count = len(responses)
    leads, is_significant = np.zeros((2, count, count), bool)
    for a, b in permutations(range(count), 2):
        if compared := _compared(responses[a], responses[b], pairs):
            ahead, behind, people = compared
            leads[a, b] = ahead.value > behind.value
            is_significant[a, b] = auc_difference_p_value(
                ahead, behind, people
            ) < WRONG_RANK / 2 / (count - 1)
    best = 1 + is_significant.sum(0)
    worst = count - is_significant.sum(1)
    names = list(models)
    # The middle of a range gives the order, and the count of bare leads breaks a tie.
    order = np.lexsort((leads.sum(0) - leads.sum(1), best + worst))
    ranges = {names[index]: (int(best[index]), int(worst[index])) for index in order}
    return Ranking(ranges, {(names[a], names[b]) for a, b in np.argwhere(is_significant)})


def _compared(a: Responses, b: Responses, pairs: PairSet) -> tuple[Auc, Auc, Clusters] | None:
    """Returns the AUCs of two models on the pairs that both were shown, and their clusters.

    The AUCs are of the log-odds if both have them. A missing verdict counts against the lead of
    `a`, so that no model gets ahead by refusing.
    """
    by_odds = a.identity.has_odds and b.identity.has_odds
    scores_and_shared = [
        (imputed_scores(a, by_odds, favourably=False), np.isin(a.pairs.rows, b.pairs.rows)),
        (imputed_scores(b, by_odds, favourably=True), np.isin(b.pairs.rows, a.pairs.rows)),
    ]
    if a.pairs.trials is None and b.pairs.trials is None:
        people, truth = pairs.people, pairs.same
        places = [np.searchsorted(pairs.rows, responses.pairs.rows) for responses in (a, b)]
    else:  # Their trials do not match one to one, so the second's follow the first's.
        people, truth = a.pairs.beside(b.pairs), np.concatenate([a.pairs.same, b.pairs.same])
        places = np.split(np.arange(len(truth)), [len(a.pairs.rows)])
    aucs = []
    for place, (model_scores, shared) in zip(places, scores_and_shared, strict=True):
        scores = np.full(len(truth), np.nan)
        scores[place[shared]] = model_scores[shared]
        aucs.append(auc_within(scores, truth))
    return (aucs[0], aucs[1], people) if aucs[0] and aucs[1] else None
