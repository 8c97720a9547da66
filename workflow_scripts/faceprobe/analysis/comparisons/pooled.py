"""A panel or a sampled model against the other responders, on the pairs that both saw."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import stdtr

from faceprobe.analysis.answers.pair_sets import PairSet, by_setup
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.paper import right
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import Estimate, bootstrapped, missing
from faceprobe.analysis.statistics.people import Values
from faceprobe.tables.schemas import ALL, ORDINARY

Row = dict[str, Any]


def pooled_comparisons(models: Mapping[str, Responses], pairs: PairSet) -> Iterator[Row]:
    for (name_a, a), (name_b, b) in combinations(models.items(), 2):
        is_pooled = a.pairs.trials is not None or b.pairs.trials is not None
        if is_pooled and (both := _on_shared_pairs(a, b, pairs)):
            yield {"model_a": name_a, "model_b": name_b} | _test(*both)


def error_consistencies(models: Mapping[str, Responses], pairs: PairSet) -> Iterator[Row]:
    panels = {
        name: each for name, each in models.items() if each.pairs.people.observers is not None
    }
    pooled = {name: part for name, part in by_setup(pairs).items() if name in (ALL, ORDINARY)}
    for panel, own in panels.items():
        for model, other in models.items():
            for setup, part in pooled.items():
                if model != panel and (both := _on_shared_pairs(own, other, part)):
                    about = {"panel": panel, "model": model, "setup": setup}
                    yield about | error_consistency(*both).row()


def _on_shared_pairs(
    a: Responses, b: Responses, pairs: PairSet
) -> tuple[Responses, Responses] | None:
    shared = pairs.where(np.isin(pairs.rows, np.intersect1d(a.pairs.rows, b.pairs.rows)))
    if not (shared.rows.size and a.identity.asked.any() and b.identity.asked.any()):
        return None
    return a.on(shared), b.on(shared)


def _right(responses: Responses) -> Values:
    return np.nan_to_num(right(responses.identity, responses.pairs.same))


def _right_by_pair(responses: Responses) -> Values:
    pair = np.unique(responses.pairs.rows, return_inverse=True)[1]
    return np.bincount(pair, _right(responses)) / np.bincount(pair)


def _test(a: Responses, b: Responses) -> Row:
    """Each pair counts once, however many trials it had."""
    differences = _right_by_pair(a) - _right_by_pair(b)
    count, influences, sizes = len(differences), [], []
    for each, sign in (a, 1), (b, -1):
        weights = 1 / np.bincount(each.pairs.rows)[each.pairs.rows] / count
        influences.append(sign * weights * (_right(each) - weights @ _right(each)))
        sizes.append(each.pairs.people.independent(weights))
    size, p_value = max(2, min(sizes)), 1.0
    if differences.any():
        clustered = a.pairs.beside(b.pairs).linked_sum(np.concatenate(influences))
        variance = max(clustered * size / (size - 1), float(differences @ differences) / count**2)
        p_value = float(2 * stdtr(size - 1, -abs(differences.mean()) / variance**0.5))
    test = "two-way clustered t"
    return {"difference": differences.mean(), "test": test, "p_value": p_value, "n": count}


def error_consistency(panel: Responses, other: Responses) -> Estimate:
    """Geirhos, Meding and Wichmann (2020): the observers' mean kappa of being right."""
    theirs = _right(panel)
    others = _right_by_pair(other)[np.unique(panel.pairs.rows, return_inverse=True)[1]]
    alike = theirs * others + (1 - theirs) * (1 - others)
    # Where both are always right, or always wrong, there is no kappa.
    members = panel.pairs.members.values()
    observers = [own for own in members if np.ptp([*theirs[own], *others[own]])]
    if not observers:
        return missing(Reason.NO_KAPPA)

    def mean_kappa(weights: Values) -> Values:
        kappas, shares = [], []
        for own in observers:
            total = weights[:, own].sum(1)
            a, b, observed = (
                weights[:, own] @ each[own] / total for each in (theirs, others, alike)
            )
            expected = a * b + (1 - a) * (1 - b)
            kappas.append((observed - expected) / (1 - expected))
            shares.append(total / own.sum())
        return np.asarray(np.average(kappas, 0, shares))

    return bootstrapped(mean_kappa, np.ones(len(theirs), bool), panel.pairs.people).within_one()
