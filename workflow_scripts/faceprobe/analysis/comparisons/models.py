"""Paired comparisons of responders: tests of their accuracy, and the consistency of their errors.

A panel or a sampled model is pooled: it has several trials of a pair, and so a test of its own.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import bdtr, stdtr

from faceprobe.analysis.answers.pair_sets import PairSet, by_setup
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.paper import correctness
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.clusters import Clusters, Codes, Values
from faceprobe.analysis.statistics.intervals import Estimate, bootstrapped, missing
from faceprobe.tables.schemas import ALL, ORDINARY

Row = dict[str, Any]

FEWEST_CLUSTERS = 10  # Flipping fewer cannot give a small p.
FEWEST_FLIPS = 10_000
FLIPS_PER_TEST = 50  # This many let the smallest p-value still pass Holm's correction.
FLIPS_AT_ONCE = 2000
CLUSTERED_T = "two-way clustered t"


def holm(p_values: list[float]) -> list[float]:
    """Returns the p-values with Holm's correction, in their order.

    The k-th smallest of n is multiplied by n - k + 1, but stays above those before it.
    """
    order = np.argsort(p_values)
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    corrected = np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(scaled).clip(max=1)
    return corrected.tolist()


def with_p_holm(rows: list[Row]) -> list[Row]:
    """Adds `p_holm` to each row: its `p_value`, corrected for all of the rows."""
    corrected = holm([row["p_value"] for row in rows])
    return [row | {"p_holm": p} for row, p in zip(rows, corrected, strict=True)]


def comparisons(
    correct: Mapping[str, Values], pairs: PairSet, others: Iterable[Row] = ()
) -> list[Row]:
    """Tests the difference in accuracy of every two models, on the pairs that both were shown.

    `correct` says how right each model is on each pair, from 0 to 1, or NaN if it was not shown.
    `others` are further tests, which get Holm's correction along with these.
    """
    names = list(correct)
    scores = np.array(list(correct.values())).T
    # Comparisons that are made on the same pairs are tested together, which is much faster.
    batches: dict[bytes, list[tuple[int, int]]] = {}
    for a, b in combinations(range(len(names)), 2):
        shared = ~np.isnan(scores[:, a] + scores[:, b])
        if shared.any():
            batches.setdefault(shared.tobytes(), []).append((a, b))
    rows: list[Row] = []
    for mask_bytes, batch in batches.items():
        shared = np.frombuffer(mask_bytes, bool)
        shared_pairs = pairs if shared.all() else pairs.where(shared)
        first, second = np.array(batch).T
        tests = _paired_tests(np.nan_to_num(scores[shared]), first, second, shared_pairs.people)
        for (a, b), test in zip(batch, tests, strict=True):
            rows.append({"model_a": names[a], "model_b": names[b]} | test)
    return with_p_holm([*rows, *others])


def _paired_tests(
    correct: Values, first: Codes, second: Codes, clusters: Clusters
) -> Iterator[Row]:
    """Tests each model in `first` against the one in `second`, by the test that suits the clusters.

    `correct` has a row for each pair and a column for each model, which those two index.
    """
    # The cell (a, b) counts the pairs that model a got right and model b got wrong.
    discordant = (correct == 1).T.astype(float) @ (correct == 0)
    wins, losses = discordant[first, second].astype(int), discordant[second, first].astype(int)
    cluster_count = clusters.labels.max() + 1
    if cluster_count == len(correct) and np.isin(correct, [0, 1]).all():
        test = "exact McNemar"
        p_values = np.minimum(1, 2 * bdtr(np.minimum(wins, losses), wins + losses, 0.5))
    elif clusters.one_cluster_dominates or cluster_count < FEWEST_CLUSTERS:
        test = CLUSTERED_T
        gaps = (correct[:, a] - correct[:, b] for a, b in zip(first, second, strict=True))
        p_values = np.array([_clustered_t_test(gap, clusters) for gap in gaps])
    else:
        test = "cluster permutation"
        p_values = _permutation_test(correct, clusters.labels, first, second)
    totals = correct.sum(0)
    differences = (totals[first] - totals[second]) / len(correct)
    for difference, won, lost, p in zip(differences, wins, losses, p_values.tolist(), strict=True):
        yield {
            "difference": difference,
            "only_a_right": won,
            "only_b_right": lost,
            "test": test,
            "p_value": p,
            "n": len(correct),
        }


def _clustered_t_test(differences: Values, clusters: Clusters) -> float:
    """Returns the two-sided p-value that the pairs' differences have a mean of 0."""
    if not differences.any():
        return 1.0
    size = clusters.t_sample_size
    residuals = differences - differences.mean()
    unclustered = float((differences**2).sum())
    variance = clusters.cluster_robust_variance(residuals, size, floor=unclustered)
    return _two_sided_p(differences.sum(), variance, size)


def _two_sided_p(difference: float, variance: float, size: float) -> float:
    """Returns the p-value of Student's t, with `size` - 1 degrees of freedom."""
    return float(2 * stdtr(size - 1, -abs(difference) / variance**0.5))


def _permutation_test(correct: Values, labels: Codes, first: Codes, second: Codes) -> Values:
    """Returns a p-value for each model in `first` against the one in `second`, by flipping signs.

    If two models are alike, swapping their answers on a whole cluster changes nothing. `correct`
    has a column for each model, and `labels` numbers each pair's cluster.
    """
    sums = np.column_stack([np.bincount(labels, column) for column in correct.T]).astype(np.float32)
    observed = np.abs(sums.sum(0)[first] - sums.sum(0)[second])
    random = np.random.default_rng(0)
    rounds = math.ceil(max(FEWEST_FLIPS, FLIPS_PER_TEST * len(first)) / FLIPS_AT_ONCE)
    as_large = np.zeros(len(first))
    for _ in range(rounds):
        signs = 2 * random.integers(2, size=(FLIPS_AT_ONCE, len(sums)), dtype=np.int8) - 1
        totals = signs @ sums
        as_large += (np.abs(totals[:, first] - totals[:, second]) >= observed).sum(0)
    return (1 + as_large) / (1 + rounds * FLIPS_AT_ONCE)


def pooled_comparisons(models: Mapping[str, Responses], pairs: PairSet) -> Iterator[Row]:
    """Tests the difference in accuracy of every two responders of which one has several trials."""
    for (name_a, a), (name_b, b) in combinations(models.items(), 2):
        if a.pairs.trials is None and b.pairs.trials is None:
            continue
        if both := _on_shared_pairs(a, b, pairs):
            yield {"model_a": name_a, "model_b": name_b} | _pooled_test(*both)


def _pooled_test(a: Responses, b: Responses) -> Row:
    """Compares two accuracies by a clustered t-test. A pair counts once, whatever its trials."""
    differences = _correct_by_pair(a) - _correct_by_pair(b)
    count = len(differences)
    influences, sizes = [], []
    for responses, sign in (a, 1), (b, -1):
        trials_of_pair = np.bincount(responses.pairs.rows)[responses.pairs.rows]
        weights = 1 / trials_of_pair / count
        correct = _correct_by_trial(responses)
        influences.append(sign * weights * (correct - weights @ correct))
        sizes.append(responses.pairs.people.independent_pairs(weights))
    p_value = 1.0
    if differences.any():
        size = max(2, min(sizes))
        clusters = a.pairs.beside(b.pairs)
        unclustered = float(differences @ differences) / count**2
        influence = np.concatenate(influences)
        variance = clusters.cluster_robust_variance(influence, size, floor=unclustered)
        p_value = _two_sided_p(differences.mean(), variance, size)
    return {"difference": differences.mean(), "test": CLUSTERED_T, "p_value": p_value, "n": count}


def error_consistencies(models: Mapping[str, Responses], pairs: PairSet) -> Iterator[Row]:
    """Yields each panel's error consistency with each other responder, on the pooled setups."""
    pools = {name: part for name, part in by_setup(pairs).items() if name in (ALL, ORDINARY)}
    for panel_name, panel in models.items():
        if panel.pairs.people.observers is None:
            continue
        for model_name, model in models.items():
            if model_name == panel_name:
                continue
            for setup, pool in pools.items():
                if both := _on_shared_pairs(panel, model, pool):
                    about = {"panel": panel_name, "model": model_name, "setup": setup}
                    yield about | error_consistency(*both).row()


def error_consistency(panel: Responses, model: Responses) -> Estimate:
    """Returns the mean, over a panel's observers, of Cohen's kappa with a model on being right.

    This is the error consistency of Geirhos, Meding and Wichmann (2020).
    """
    panel_correct = _correct_by_trial(panel)
    pair_of_trial = np.unique(panel.pairs.rows, return_inverse=True)[1]
    model_correct = _correct_by_pair(model)[pair_of_trial]
    alike = panel_correct * model_correct + (1 - panel_correct) * (1 - model_correct)
    # Where both are always right, or always wrong, there is no kappa.
    trials_by_observer = [
        trials
        for trials in panel.pairs.members.values()
        if np.ptp([*panel_correct[trials], *model_correct[trials]])
    ]
    if not trials_by_observer:
        return missing(Reason.NO_KAPPA)

    def mean_kappa(weights: Values) -> Values:
        kappas, observer_weights = [], []
        for trials in trials_by_observer:
            total = weights[:, trials].sum(1)
            accuracy_a = weights[:, trials] @ panel_correct[trials] / total
            accuracy_b = weights[:, trials] @ model_correct[trials] / total
            observed = weights[:, trials] @ alike[trials] / total
            expected = accuracy_a * accuracy_b + (1 - accuracy_a) * (1 - accuracy_b)
            kappas.append((observed - expected) / (1 - expected))
            observer_weights.append(total / trials.sum())
        return np.asarray(np.average(kappas, 0, observer_weights))

    all_trials = np.ones(len(panel_correct), bool)
    return bootstrapped(mean_kappa, all_trials, panel.pairs.people).within_one()


def _on_shared_pairs(
    a: Responses, b: Responses, pairs: PairSet
) -> tuple[Responses, Responses] | None:
    """Narrows two responders to the `pairs` that both saw, or returns None if there are none."""
    shared = pairs.where(np.isin(pairs.rows, np.intersect1d(a.pairs.rows, b.pairs.rows)))
    if not (shared.rows.size and a.identity.asked.any() and b.identity.asked.any()):
        return None
    return a.on(shared), b.on(shared)


def _correct_by_trial(responses: Responses) -> Values:
    return np.nan_to_num(correctness(responses.identity, responses.pairs.same))


def _correct_by_pair(responses: Responses) -> Values:
    """Returns the share of each pair's trials that were right."""
    pair_of_trial = np.unique(responses.pairs.rows, return_inverse=True)[1]
    return np.bincount(pair_of_trial, _correct_by_trial(responses)) / np.bincount(pair_of_trial)
