"""Differences between groups of pairs, such as men and women, with corrected tests.

Groups may differ in their mix of hard and easy setups, so each setup is compared by itself.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.comparisons.models import holm
from faceprobe.analysis.metrics.sensitivity import sensitivity
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import Estimate, effective_size, proportion
from faceprobe.analysis.statistics.people import Mask
from faceprobe.pairs.groups import UNKNOWN
from faceprobe.tables.columns import MIXED
from faceprobe.tables.schemas import main_setup


class Measured(NamedTuple):
    estimate: Estimate
    probit: float  # The scale on which it is tested, where small counts err on the safe side.
    variance: float


Measures = dict[tuple[str, str], Measured]  # By metric and setup.


def group_differences(
    pairs: PairSet, models: Mapping[str, Responses], labels: Mapping[str, pl.Series]
) -> list[dict[str, Any]]:
    """Every two groups of each column. `labels` are of all of the study's pairs."""
    rows = []
    for model, responses in models.items():
        within = responses.on(pairs)
        for column, every in labels.items():
            own = every.gather(within.pairs.rows)
            names = [name for name in own.unique().sort() if name not in (MIXED, UNKNOWN)]
            groups = {name: _measures(within, (own == name).to_numpy()) for name in names}
            for a, b in combinations(names, 2):
                about = {"model": model, "column": column, "group_a": a, "group_b": b}
                rows += [about | row for row in _differences(groups[a], groups[b])]
    corrected = holm([row["p_value"] for row in rows])
    return [row | {"p_holm": p} for row, p in zip(rows, corrected, strict=True)]


def has_one_contrast(pairs: pl.DataFrame) -> bool:
    """Whether each truth has one setup, so that no mix of setups enters d′, c or the AUC."""
    return pairs.n_unique(["same_identity", "setup"]) == pairs["same_identity"].n_unique() == 2


def _measures(responses: Responses, group: Mask) -> Measures:
    pairs, said = responses.pairs, np.where(group, responses.identity.said, np.nan)
    errors = {
        "false_match_rate": np.where(pairs.same, np.nan, said),
        "false_non_match_rate": np.where(pairs.same, 1 - said, np.nan),
    }
    found = {}
    for name, (setup, rows) in product(errors, pairs.setups.items()):
        wrong = np.where(rows, errors[name], np.nan)
        if (rate := proportion(wrong, pairs.people, Reason.NO_VERDICT)).value is not None:
            size = effective_size(wrong, pairs.people)
            corrected = (rate.value * size + 0.5) / (size + 1)
            probit = float(ndtri(corrected))
            variance = corrected * (1 - corrected) / size * math.tau * math.exp(probit**2)
            found[name, setup] = Measured(rate, probit, variance)
    if len(found) == len(errors) and has_one_contrast(pairs.table):
        (_, matches, first), (_, misses, second) = found.values()
        (d_prime, criterion), both = sensitivity(said, pairs), main_setup(pairs.table)
        if pairs.people.observers is None:  # A panel's d′ is not that of its pooled rates.
            found["d_prime", both] = Measured(d_prime, -misses - matches, first + second)
        found["criterion", both] = Measured(criterion, (misses - matches) / 2, (first + second) / 4)
    return found


def _differences(a: Measures, b: Measures) -> Iterator[dict[str, Any]]:
    """The intervals combine by Newcombe's method."""
    for key in (each for each in a if each in b):
        (first, low_a, high_a), (second, low_b, high_b) = (
            np.array(each[key].estimate[:3], float).tolist() for each in (a, b)
        )
        error = math.sqrt(a[key].variance + b[key].variance)
        yield {
            "metric": key[0],
            "setup": key[1],
            "value_a": first,
            "value_b": second,
            "difference": first - second,
            "ci_low": first - second - math.hypot(first - low_a, high_b - second),
            "ci_high": first - second + math.hypot(high_a - first, second - low_b),
            "p_value": float(2 * ndtr(-abs(a[key].probit - b[key].probit) / error)),
        }
