"""Paired tests of accuracy between models."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import bdtr, stdtr

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.statistics.people import Codes, People, Values

FEWEST_CLUSTERS = 10  # Flipping fewer cannot give a small p.
FEWEST_FLIPS = 10_000
FLIPS_PER_TEST = 50  # So that the smallest p-value can still pass Holm's correction.
FLIPS_AT_ONCE = 2000


def comparisons(
    correct: Mapping[str, Values], pairs: PairSet, others: Iterable[dict[str, Any]] = ()
) -> list[dict[str, Any]]:
    """Every two models, on the pairs that both have: how right each is, from 0 to 1, or NaN.

    `others` are further tests, which are corrected along with these.
    """
    names, right = list(correct), np.array(list(correct.values())).T
    couples: dict[bytes, list[tuple[int, int]]] = {}
    for a, b in combinations(range(len(names)), 2):
        if (shared := ~np.isnan(right[:, a] + right[:, b])).any():
            couples.setdefault(shared.tobytes(), []).append((a, b))
    rows: list[dict[str, Any]] = []
    for key, alike in couples.items():
        shared = np.frombuffer(key, bool)
        people = (pairs if shared.all() else pairs.where(shared)).people
        first, second = np.array(alike).T
        tests = _tests(np.nan_to_num(right[shared]), first, second, people)
        rows += [
            {"model_a": names[a], "model_b": names[b]} | test
            for (a, b), test in zip(alike, tests, strict=True)
        ]
    rows += others
    corrected = holm([row["p_value"] for row in rows])
    return [row | {"p_holm": p} for row, p in zip(rows, corrected, strict=True)]


def _tests(right: Values, first: Codes, second: Codes, people: People) -> Iterator[dict[str, Any]]:
    alone, totals = (right == 1).T.astype(float) @ (right == 0), right.sum(0)
    wins, losses = alone[first, second].astype(int), alone[second, first].astype(int)
    if people.clusters.max() + 1 == len(right) and np.isin(right, [0, 1]).all():
        test = "exact McNemar"
        p_values = np.minimum(1, 2 * bdtr(np.minimum(wins, losses), wins + losses, 0.5))
    elif people.one_cluster_dominates or people.clusters.max() + 1 < FEWEST_CLUSTERS:
        test = "two-way clustered t"
        gaps = (right[:, a] - right[:, b] for a, b in zip(first, second, strict=True))
        p_values = np.array([_clustered_t(each, people) for each in gaps])
    else:
        test = "cluster permutation"
        p_values = _flipping_clusters(right, people.clusters, first, second)
    leads = (totals[first] - totals[second]) / len(right)
    for lead, won, lost, p_value in zip(leads, wins, losses, p_values.tolist(), strict=True):
        yield {
            "difference": lead,
            "only_a_right": won,
            "only_b_right": lost,
            "test": test,
            "p_value": p_value,
            "n": len(right),
        }


def holm(p_values: list[float]) -> list[float]:
    """The k-th smallest of n is multiplied by n - k + 1, but stays above those before it."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    corrected[order] = np.maximum.accumulate(scaled).clip(max=1)
    return corrected.tolist()


def _clustered_t(differences: Values, people: People) -> float:
    """Of their mean, with a variance that allows for both people of each pair."""
    if not differences.any():
        return 1.0
    size = max(2, people.independent(np.ones(len(differences), bool)))
    residuals = differences - differences.mean()
    variance = max(people.linked_sum(residuals) * size / (size - 1), float((differences**2).sum()))
    return float(2 * stdtr(size - 1, -abs(differences.sum()) / variance**0.5))


def _flipping_clusters(right: Values, clusters: Codes, first: Codes, second: Codes) -> Values:
    """If two models are alike, swapping their answers on a whole cluster changes nothing."""
    sums = np.column_stack([np.bincount(clusters, column) for column in right.T]).astype(np.float32)
    observed = np.abs(sums.sum(0)[first] - sums.sum(0)[second])
    random = np.random.default_rng(0)
    rounds = -(-max(FEWEST_FLIPS, FLIPS_PER_TEST * len(first)) // FLIPS_AT_ONCE)
    as_large = np.zeros(len(first))
    for _ in range(rounds):
        totals = (2 * random.integers(2, size=(FLIPS_AT_ONCE, len(sums)), dtype=np.int8) - 1) @ sums
        as_large += (np.abs(totals[:, first] - totals[:, second]) >= observed).sum(0)
    return (1 + as_large) / (1 + rounds * FLIPS_AT_ONCE)
