"""Estimates with intervals, and paired differences. docs/statistics.md gives their coverage."""

import math
from collections.abc import Callable
from enum import StrEnum, auto
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, gammaincinv, logit, ndtr, ndtri, stdtrit

from faceprobe.analysis.reasons import Reason, Reasons, reason_columns
from faceprobe.analysis.statistics.clusters import RESAMPLES, Clusters, Mask, Values

Resampled = Callable[[np.random.Generator], Values]


class Method(StrEnum):
    """How an interval was made. The methods paragraph names those that a study used."""

    WILSON = auto()
    NEWCOMBE = auto()
    JEFFREYS = auto()
    DELONG = auto()
    BOOTSTRAP = auto()
    SANDWICH = auto()
    FOLDS = auto()


class Estimate(NamedTuple):
    value: float | None
    ci_low: float | None = None
    ci_high: float | None = None
    n: int = 0
    method: Method | None = None
    reasons: Reasons = {}  # Why a value or its interval is missing, or what to know about it.
    # A paired difference needs one of the next two.
    resampled: Resampled | None = None  # Gives the value in each resample of the cluster bootstrap.
    influence: Values | None = None  # To first order, the error is the sum of these, one a pair.
    span: tuple[float, float] | None = None  # The value's range as missing answers are imputed.

    def row(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in ("value", "ci_low", "ci_high", "n")}
        method = self.method.value if self.method else None
        return numbers | reason_columns(self.reasons) | {"interval_method": method}

    def within_one(self) -> "Estimate":
        """Clips the interval to the range from -1 to 1."""
        if self.ci_low is None or self.ci_high is None:
            return self
        return self._replace(ci_low=max(self.ci_low, -1.0), ci_high=min(self.ci_high, 1.0))

    def also(self, reason: Reason | None, **details: object) -> "Estimate":
        """Adds a reason, if one is given. `details` fill in its sentence."""
        return self._replace(reasons={**self.reasons, reason: details}) if reason else self

    def marked(self, reason: Reason | None, **details: object) -> "Estimate":
        """Adds a reason as a remark about the value. An estimate without a value gets none."""
        return self if self.value is None else self.also(reason, **details)


def missing(reason: Reason, **details: object) -> Estimate:
    """Returns an estimate that has no value, and says why."""
    return Estimate(None).also(reason, **details)


def outcomes(happened: Mask, counted: Mask) -> Values:
    """Returns `happened` as 1 or 0, with NaN wherever it is not `counted`."""
    return np.where(counted, happened, np.nan)


def wilson(rate: float, n: float, alpha: float = 0.05) -> tuple[float, float]:
    """Returns Wilson's interval, with Brown, Cai and DasGupta's Poisson limit at 1 or 2 events.

    Without that limit, the interval covers a rate of 0.01 only 91% of the time in 50 pairs.
    """
    z = float(ndtri(1 - alpha / 2))

    def lower(p: float) -> float:
        if 0 < p * n < 2.5:
            return float(gammaincinv(p * n, alpha) / n)
        spread = z * math.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
        return (p + z**2 / (2 * n) - spread) / (1 + z**2 / n) if p else 0.0

    return lower(rate), 1 - lower(1 - rate)


def student_factor(size: float, alpha: float) -> float:
    """Returns the factor on a sample size that makes a normal interval as wide as Student's."""
    level = 1 - alpha / 2
    return float(ndtri(level) / stdtrit(size - 1, level)) ** 2


def effective_size(values: Values, clusters: Clusters) -> float:
    """Returns how many independent yes-or-no outcomes would be as precise as these `values`."""
    counted = ~np.isnan(values)
    n = int(counted.sum())
    worst_case = clusters.independent_pairs(counted)
    rate = float(np.nanmean(values))
    # A rare outcome cannot show how far it clusters, so the worst is assumed.
    if worst_case == n or worst_case <= 1 or min(rate, 1 - rate) * n < 2.5:
        return worst_case
    variance = clusters.cluster_robust_variance(np.nan_to_num(values - rate), worst_case)
    design_effect = max(1.0, variance / (n * rate * (1 - rate)))
    return max(worst_case, n / design_effect * student_factor(worst_case, clusters.alpha))


def proportion(values: Values, clusters: Clusters, if_none: Reason) -> Estimate:
    """Returns the rate of yes-or-no `values`, with Wilson's interval at their effective size."""
    n = int((~np.isnan(values)).sum())
    if not n:
        return missing(if_none)
    rate = float(np.nanmean(values))

    def resampled(random: np.random.Generator) -> Values:
        """Resamples the rate. Jeffreys's half event of each kind lets a rate of 0 vary too."""
        yes_and_no = np.nan_to_num(np.column_stack([values, 1 - values]))
        counts = clusters.resampled(lambda weights: weights @ yes_and_no)[1:].T
        yes, no = counts + random.gamma(0.5, size=(2, RESAMPLES))
        return np.asarray(yes / (yes + no))

    low, high = wilson(rate, effective_size(values, clusters), clusters.alpha)
    return Estimate(rate, low, high, n, Method.WILSON, resampled=resampled)


def mean_of_proportions(parts: list[Estimate]) -> Estimate:
    """Returns the unweighted mean of proportions. Their margins add in quadrature (Newcombe)."""
    for part in parts:
        if part.value is None:
            return part
    numbers = np.array([(part.value, part.ci_low, part.ci_high) for part in parts])
    values, lows, highs = numbers.T / len(parts)
    value = float(values.sum())
    low = value - math.hypot(*(values - lows))
    high = value + math.hypot(*(highs - values))

    def resampled(random: np.random.Generator) -> Values:
        return np.asarray(np.mean([part.resampled(random) for part in parts if part.resampled], 0))

    n = sum(part.n for part in parts)
    return Estimate(value, low, high, n, Method.NEWCOMBE, resampled=resampled)


def bootstrapped(
    statistic: Callable[[Values], Values],
    counted: Mask,
    clusters: Clusters,
    sample_size: int | None = None,
    classes: Mask | None = None,
    least_margin: float = 0.0,
) -> Estimate:
    """Returns a statistic of the `counted` pairs, with an interval from the cluster bootstrap.

    `statistic` takes rows of weights for those pairs, and gives a value for each row. The interval
    is Student's, on the bootstrap's standard error, since percentiles are too narrow with few
    people. Give `sample_size` for a statistic from 0 to 1: the count of yes-or-no outcomes that it
    is at least as precise as. Its interval is then made on the logit scale. Give `classes` for one
    that compares two classes of pairs, each of which costs a degree of freedom. Give
    `least_margin` where resampling is known to understate the margin.
    """
    values = clusters.resampled(lambda weights: statistic(weights[:, counted]))
    value, resamples = float(values[0]), values[1:]
    n = int(counted.sum())
    estimate = Estimate(value, n=n, resampled=lambda _: resamples)

    error = float(resamples.std())
    size = clusters.independent_pairs(counted)
    parts = [counted] if classes is None else [counted & classes, counted & ~classes]
    fewest = min(clusters.independent_pairs(part) for part in parts)
    if error < 1e-9 or fewest < 2:  # The resamples say nothing about the error.
        if not sample_size:
            return estimate.also(Reason.NO_INTERVAL)
        low, high = wilson(value, max(1, sample_size * size / n), clusters.alpha)
        return estimate._replace(ci_low=low, ci_high=high, method=Method.WILSON)

    quantile = float(stdtrit(max(size - len(parts), 1), 1 - clusters.alpha / 2))
    margin = max(error * math.sqrt((fewest + 1) / (fewest - 1)) * quantile, least_margin)
    if sample_size:
        logit_margins = np.array([-margin, margin]) / (value * (1 - value))
        low, high = expit(logit(value) + logit_margins).tolist()
    else:
        low, high = value - margin, value + margin
    return estimate._replace(ci_low=low, ci_high=high, method=Method.BOOTSTRAP)


def mean(values: Values, clusters: Clusters, if_none: Reason, share: bool = False) -> Estimate:
    """Returns the bootstrapped mean of the known `values`. With `share`, they run from 0 to 1."""
    counted = ~np.isnan(values)
    if not counted.any():
        return missing(if_none)

    def weighted_mean(weights: Values) -> Values:
        return np.asarray(weights @ values[counted] / weights.sum(1))

    return bootstrapped(weighted_mean, counted, clusters, int(counted.sum()) if share else None)


def widened_for_imputations(
    observed: Estimate, imputed: list[Estimate], missing_answers: int
) -> Estimate:
    """Widens an estimate's interval to hold the intervals that imputing missing answers gave."""
    estimates = [observed, *imputed]
    ends = []
    for estimate in estimates:
        if estimate.ci_low is None or estimate.ci_high is None:
            return missing(Reason.TOO_FEW_ANSWERS)
        ends += [estimate.ci_low, estimate.ci_high]
    values = [estimate.value for estimate in estimates if estimate.value is not None]
    span = min(values), max(values)
    widened = observed._replace(ci_low=min(ends), ci_high=max(ends), span=span)
    return widened.also(Reason.WIDENED, count=missing_answers)


def paired_difference(
    estimate: Estimate, baseline: Estimate, clusters: Clusters, limit: float
) -> dict[str, float | None]:
    """Returns the difference of two estimates on the same pairs, as columns of a result.

    Where its error can be had, it comes with a p-value and a 95% interval, clipped to `limit`.
    """
    if estimate.value is None or baseline.value is None:
        return {}
    difference = estimate.value - baseline.value
    pair_count = len(clusters.first)
    size = clusters.independent_pairs(np.ones(pair_count, bool))
    size *= min(estimate.n, baseline.n) / pair_count
    if size < 2:
        return {"difference": difference}
    if estimate.influence is not None and baseline.influence is not None:
        influence = estimate.influence - baseline.influence
        variance = clusters.auc_variance(influence, np.ones(len(influence))).value
    elif estimate.resampled and baseline.resampled:
        random = np.random.default_rng(0)
        resamples = estimate.resampled(random) - baseline.resampled(random)
        variance = float(np.var(resamples, ddof=1)) * (size + 1) / (size - 1)
    else:
        return {"difference": difference}
    # The last term makes it the variance at no difference, as in McNemar's test. The ratio then
    # has lighter tails than a normal one.
    error = (variance + difference**2 / size) ** 0.5
    if not 1e-9 < error < np.inf:
        return {"difference": difference}
    margin = error * float(ndtri(0.975))
    return {
        "difference": difference,
        "difference_low": max(difference - margin, -limit),
        "difference_high": min(difference + margin, limit),
        "p_value": float(2 * ndtr(-abs(difference) / error)),
    }
