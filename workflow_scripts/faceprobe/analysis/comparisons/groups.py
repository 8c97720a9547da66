"""Differences between groups of pairs, such as men and women, with corrected tests.

Groups may differ in their mix of hard and easy setups, so each setup is compared by itself.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.comparisons.models import with_p_holm
from faceprobe.analysis.metrics.sensitivity import sensitivity
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.clusters import Clusters, Mask, Values
from faceprobe.analysis.statistics.intervals import Estimate, effective_size, proportion
from faceprobe.pairs.groups import UNKNOWN
from faceprobe.tables.columns import MIXED
from faceprobe.tables.schemas import main_setup


class GroupEstimate(NamedTuple):
    estimate: Estimate
    probit: float  # Tests use the value on this scale, where small counts err on the safe side.
    variance: float  # The variance of `probit`.


GroupEstimates = dict[tuple[str, str], GroupEstimate]  # The keys are a metric and a setup.


def group_differences(
    pairs: PairSet, models: Mapping[str, Responses], labels: Mapping[str, pl.Series]
) -> list[dict[str, Any]]:
    """Compares every two groups of each column, for each model, with Holm's correction over all.

    `labels` has, by column, the group of every pair of the study, and not just of these `pairs`.
    """
    rows = []
    for model, all_responses in models.items():
        responses = all_responses.on(pairs)
        for column, study_labels in labels.items():
            pair_labels = study_labels.gather(responses.pairs.rows)
            groups = {
                name: _group_estimates(responses, (pair_labels == name).to_numpy())
                for name in pair_labels.unique().sort()
                if name not in (MIXED, UNKNOWN)
            }
            for a, b in combinations(groups, 2):
                about = {"model": model, "column": column, "group_a": a, "group_b": b}
                rows += [about | row for row in _differences(groups[a], groups[b])]
    return with_p_holm(rows)


def has_one_contrast(pairs: pl.DataFrame) -> bool:
    """Tells whether the pairs of one person are all of one setup, and so are the pairs of two.

    No mix of setups then enters d′, c or the AUC.
    """
    return pairs.n_unique(["same_identity", "setup"]) == pairs["same_identity"].n_unique() == 2


def _group_estimates(responses: Responses, group: Mask) -> GroupEstimates:
    """Returns a group's error rates in each setup, and its d′ and c if no setups are mixed."""
    pairs = responses.pairs
    verdicts = np.where(group, responses.identity.said, np.nan)
    errors = {
        "false_match_rate": np.where(pairs.same, np.nan, verdicts),
        "false_non_match_rate": np.where(pairs.same, 1 - verdicts, np.nan),
    }
    estimates = {}
    for metric, is_error in errors.items():
        for setup, in_setup in pairs.setups.items():
            if rate := _error_rate(np.where(in_setup, is_error, np.nan), pairs.people):
                estimates[metric, setup] = rate
    if len(estimates) == len(errors) and has_one_contrast(pairs.table):
        false_matches, misses = estimates.values()
        variance = false_matches.variance + misses.variance
        d_prime, criterion = sensitivity(verdicts, pairs)
        setup = main_setup(pairs.table)
        if pairs.people.observers is None:  # A panel's d′ is not that of its pooled rates.
            probit = -misses.probit - false_matches.probit
            estimates["d_prime", setup] = GroupEstimate(d_prime, probit, variance)
        probit = (misses.probit - false_matches.probit) / 2
        estimates["criterion", setup] = GroupEstimate(criterion, probit, variance / 4)
    return estimates


def _error_rate(is_error: Values, clusters: Clusters) -> GroupEstimate | None:
    """Returns a rate with its probit, whose variance is by the delta method, or None if empty."""
    rate = proportion(is_error, clusters, Reason.NO_VERDICT)
    if rate.value is None:
        return None
    size = effective_size(is_error, clusters)
    corrected = (rate.value * size + 0.5) / (size + 1)
    probit = float(ndtri(corrected))
    variance = corrected * (1 - corrected) / size * math.tau * math.exp(probit**2)
    return GroupEstimate(rate, probit, variance)


def _differences(group_a: GroupEstimates, group_b: GroupEstimates) -> Iterator[dict[str, Any]]:
    """Yields the difference in each metric that both groups have, with a z-test of the probits.

    The two intervals combine by Newcombe's method.
    """
    for (metric, setup), a in group_a.items():
        b = group_b.get((metric, setup))
        if b is None:
            continue
        value_a, low_a, high_a = np.array(a.estimate[:3], float).tolist()
        value_b, low_b, high_b = np.array(b.estimate[:3], float).tolist()
        difference = value_a - value_b
        error = math.sqrt(a.variance + b.variance)
        yield {
            "metric": metric,
            "setup": setup,
            "value_a": value_a,
            "value_b": value_b,
            "difference": difference,
            "ci_low": difference - math.hypot(value_a - low_a, high_b - value_b),
            "ci_high": difference + math.hypot(high_a - value_a, value_b - low_b),
            "p_value": float(2 * ndtr(-abs(a.probit - b.probit) / error)),
        }
