"""Differences between groups of pairs, such as men and women, with corrected tests."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.comparisons.models import holm
from faceprobe.analysis.metrics.paper import sensitivity
from faceprobe.analysis.statistics.intervals import Estimate, effective_size, proportion
from faceprobe.analysis.statistics.people import Mask
from faceprobe.pairs.groups import UNKNOWN
from faceprobe.tables.columns import MIXED


class Measured(NamedTuple):
    estimate: Estimate
    probit: float  # The scale on which it is tested, where small counts err on the safe side.
    variance: float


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


def _measures(responses: Responses, group: Mask) -> dict[str, Measured]:
    pairs, said = responses.pairs, np.where(group, responses.identity.yes, np.nan)
    errors = {
        "false_match_rate": np.where(pairs.same, np.nan, said),
        "false_non_match_rate": np.where(pairs.same, 1 - said, np.nan),
    }
    found = {}
    for name, wrong in errors.items():
        if (rate := proportion(wrong, pairs.people, "")).value is not None:
            size = effective_size(wrong, pairs.people)
            corrected = (rate.value * size + 0.5) / (size + 1)
            probit = float(ndtri(corrected))
            variance = corrected * (1 - corrected) / size * math.tau * math.exp(probit**2)
            found[name] = Measured(rate, probit, variance)
    if len(found) == len(errors):
        (_, matches, first), (_, misses, second) = found.values()
        d_prime, criterion = sensitivity(said, pairs)
        found["d_prime"] = Measured(d_prime, -misses - matches, first + second)
        found["criterion"] = Measured(criterion, (misses - matches) / 2, (first + second) / 4)
    return found


def _differences(a: dict[str, Measured], b: dict[str, Measured]) -> Iterator[dict[str, Any]]:
    """The intervals combine by Newcombe's method."""
    for metric in (name for name in a if name in b):
        (first, low_a, high_a), (second, low_b, high_b) = (
            np.array(each[metric].estimate[:3], float).tolist() for each in (a, b)
        )
        error = math.sqrt(a[metric].variance + b[metric].variance)
        yield {
            "metric": metric,
            "value_a": first,
            "value_b": second,
            "difference": first - second,
            "ci_low": first - second - math.hypot(first - low_a, high_b - second),
            "ci_high": first - second + math.hypot(high_a - first, second - low_b),
            "p_value": float(2 * ndtr(-abs(a[metric].probit - b[metric].probit) / error)),
        }
