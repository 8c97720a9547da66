"""Ranking responders by a paired test of `sees`, on the pairs and the measure that two share."""

from collections.abc import Mapping
from itertools import permutations
from typing import NamedTuple

import numpy as np

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.scorecard.measures import imputed_scores
from faceprobe.analysis.statistics.auc import Auc, auc_within, p_value_of_a_lead
from faceprobe.analysis.statistics.people import People

WRONG_RANK = 0.05  # The most that the chance may be that a model's range misses its true rank.


class Ranking(NamedTuple):
    # The best and the worst rank that each may hold, from the likely first to the likely last.
    ranges: dict[str, tuple[int, int]]
    leads: set[tuple[str, str]]  # The first of each is shown to be ahead of the second.

    def ahead(self, a: str, b: str) -> str | None:
        if not self.ranges.keys() >= {a, b}:
            return None
        if (a, b) in self.leads:
            return "model_a"
        return "model_b" if (b, a) in self.leads else "neither"


def ranks(pairs: PairSet, models: Mapping[str, Responses]) -> Ranking:
    responses = [each.on(pairs) for each in models.values()]
    count = len(responses)
    leads, shown = np.zeros((2, count, count), bool)
    for a, b in permutations(range(count), 2):
        if found := _compared(responses[a], responses[b], pairs):
            ahead, behind, people = found
            leads[a, b] = ahead.value > behind.value
            shown[a, b] = p_value_of_a_lead(ahead, behind, people) < WRONG_RANK / 2 / (count - 1)
    best, worst = 1 + shown.sum(0), count - shown.sum(1)
    names, order = list(models), np.lexsort((leads.sum(0) - leads.sum(1), best + worst))
    ranges = {names[index]: (int(best[index]), int(worst[index])) for index in order}
    return Ranking(ranges, {(names[a], names[b]) for a, b in np.argwhere(shown)})


def _compared(a: Responses, b: Responses, pairs: PairSet) -> tuple[Auc, Auc, People] | None:
    """By their odds if both have odds, on the pairs that both were shown.

    A missing verdict counts against the lead of the first, so that none gets ahead by refusing.
    """
    by_odds = a.identity.has_odds and b.identity.has_odds
    both = [
        (imputed_scores(own, by_odds, at_its_best), np.isin(own.pairs.rows, other.pairs.rows))
        for own, other, at_its_best in ((a, b, False), (b, a, True))
    ]
    if a.pairs.trials is None and b.pairs.trials is None:
        people, truth = pairs.people, pairs.same
        places = [np.searchsorted(pairs.rows, each.pairs.rows) for each in (a, b)]
    else:  # Their trials do not match one to one, so the second's follow the first's.
        people, truth = a.pairs.beside(b.pairs), np.concatenate([a.pairs.same, b.pairs.same])
        places = np.split(np.arange(len(truth)), [len(a.pairs.rows)])
    aucs = []
    for at, (own, shared) in zip(places, both, strict=True):
        scores = np.full(len(truth), np.nan)
        scores[at[shared]] = own[shared]
        aucs.append(auc_within(scores, truth))
    return (aucs[0], aucs[1], people) if aucs[0] and aucs[1] else None
