"""Estimates with intervals at their `People`'s level. docs/statistics.md gives their coverage."""

import math
from collections.abc import Callable
from enum import StrEnum, auto
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, gammaincinv, logit, ndtri, stdtrit

from faceprobe.analysis.reasons import Reason, Reasons, reason_columns
from faceprobe.analysis.statistics.people import RESAMPLES, Mask, People, Values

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
    # A paired difference needs one of these two.
    resampled: Resampled | None = None  # Its values under its people's resamples.
    influence: Values | None = None  # By pair. To first order, its error is their sum.
    span: tuple[float, float] | None = None  # Of its values, as missing answers are imputed.

    def row(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in ("value", "ci_low", "ci_high", "n")}
        method = self.method.value if self.method else None
        return numbers | reason_columns(self.reasons) | {"interval_method": method}

    def within_one(self) -> "Estimate":
        """For a value from -1 to 1."""
        if self.ci_low is None or self.ci_high is None:
            return self
        return self._replace(ci_low=max(self.ci_low, -1.0), ci_high=min(self.ci_high, 1.0))

    def also(self, reason: Reason | None, **details: object) -> "Estimate":
        return self._replace(reasons={**self.reasons, reason: details}) if reason else self

    def marked(self, reason: Reason | None, **details: object) -> "Estimate":
        """Adds a remark about its value, if it has one."""
        return self if self.value is None else self.also(reason, **details)


def missing(reason: Reason, **details: object) -> Estimate:
    return Estimate(None).also(reason, **details)


def outcomes(happened: Mask, counted: Mask) -> Values:
    return np.where(counted, happened, np.nan)


def wilson(rate: float, n: float, alpha: float = 0.05) -> tuple[float, float]:
    """With Brown, Cai and DasGupta's Poisson limit at one or two events.

    Without it, Wilson's interval covers a rate of 0.01 only 91% of the time in 50 pairs.
    """
    z = float(ndtri(1 - alpha / 2))

    def lower(p: float) -> float:
        if 0 < p * n < 2.5:
            return float(gammaincinv(p * n, alpha) / n)
        spread = z * math.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
        return (p + z**2 / (2 * n) - spread) / (1 + z**2 / n) if p else 0.0

    return lower(rate), 1 - lower(1 - rate)


def effective_size(values: Values, people: People) -> float:
    """The count of independent yes-or-no outcomes that would be as precise as these."""
    counted = ~np.isnan(values)
    n, least, rate = int(counted.sum()), people.independent(counted), float(np.nanmean(values))
    # A rare outcome cannot show how far it clusters, so the worst is assumed.
    if least == n or least <= 1 or min(rate, 1 - rate) * n < 2.5:
        return least
    variance = people.linked_sum(np.nan_to_num(values - rate)) * least / (least - 1)
    design_effect = max(1.0, variance / (n * rate * (1 - rate)))
    level = 1 - people.alpha / 2
    return max(least, n / design_effect * float(ndtri(level) / stdtrit(least - 1, level)) ** 2)


def proportion(values: Values, people: People, if_none: Reason) -> Estimate:
    if not (n := int((~np.isnan(values)).sum())):
        return missing(if_none)
    rate = float(np.nanmean(values))

    def resampled(random: np.random.Generator) -> Values:
        """With Jeffreys's half event of each kind, so that a rate of 0 varies too."""
        sides = np.nan_to_num(np.column_stack([values, 1 - values]))
        yes, no = people.resampled(lambda w: w @ sides)[1:].T + random.gamma(
            0.5, size=(2, RESAMPLES)
        )
        return np.asarray(yes / (yes + no))

    ends = wilson(rate, effective_size(values, people), people.alpha)
    return Estimate(rate, *ends, n, Method.WILSON, resampled=resampled)


def mean_of_proportions(parts: list[Estimate]) -> Estimate:
    """Each end's distances from the value add in quadrature, as in Newcombe's method."""
    for part in parts:
        if part.value is None:
            return part
    values, lows, highs = np.array([part[:3] for part in parts]).T / len(parts)
    value = float(values.sum())
    below, above = math.hypot(*(values - lows)), math.hypot(*(highs - values))
    each = [part.resampled for part in parts if part.resampled]
    n = sum(part.n for part in parts)
    estimate = Estimate(value, value - below, value + above, n, Method.NEWCOMBE)
    return estimate._replace(resampled=lambda random: np.mean([of(random) for of in each], 0))


def bootstrapped(
    statistic: Callable[[Values], Values],
    counted: Mask,
    people: People,
    sample_size: int | None = None,
    classes: Mask | None = None,
    corrected: Callable[[float], float] = float,
) -> Estimate:
    """`statistic` takes rows of weights for the counted pairs, and gives a value for each row.

    The interval is Student's, on the bootstrap's standard error, since percentiles are too narrow
    with few people. Give `sample_size` for a statistic from 0 to 1: the count of yes-or-no outcomes
    that it is at least as precise as. Its interval is then made on the logit scale. Give `classes`
    for one that compares two classes of pairs, each of which costs a degree of freedom.
    `corrected` enlarges a margin that resampling is known to understate.
    """
    values = people.resampled(lambda weights: statistic(weights[:, counted]))
    estimate = _from_resamples(values, counted, people, sample_size, classes, corrected)
    return estimate._replace(resampled=lambda _: values[1:])


def _from_resamples(
    values: Values,
    counted: Mask,
    people: People,
    sample_size: int | None,
    classes: Mask | None,
    corrected: Callable[[float], float],
) -> Estimate:
    value, n, size = float(values[0]), int(counted.sum()), people.independent(counted)
    error = float(values[1:].std())
    parts = [counted] if classes is None else [counted & classes, counted & ~classes]
    fewest = min(map(people.independent, parts))
    if sample_size and (error < 1e-9 or fewest < 2):
        ends = wilson(value, max(1, sample_size * size / n), people.alpha)
        return Estimate(value, *ends, n, Method.WILSON)
    if error < 1e-9 or fewest < 2:
        return Estimate(value, n=n).also(Reason.NO_INTERVAL)
    freedom = max(size - len(parts), 1)
    margin = (
        error
        * math.sqrt((fewest + 1) / (fewest - 1))
        * float(stdtrit(freedom, 1 - people.alpha / 2))
    )
    margin = corrected(margin)
    if not sample_size:
        return Estimate(value, value - margin, value + margin, n, Method.BOOTSTRAP)
    low, high = expit(logit(value) + np.array([-margin, margin]) / (value * (1 - value)))
    return Estimate(value, float(low), float(high), n, Method.BOOTSTRAP)


def mean(values: Values, people: People, if_none: Reason, share: bool = False) -> Estimate:
    """With `share`, the values run from 0 to 1."""
    if not (counted := ~np.isnan(values)).any():
        return missing(if_none)
    sample_size = int(counted.sum()) if share else None
    return bootstrapped(lambda w: w @ values[counted] / w.sum(1), counted, people, sample_size)


def spanning(plain: Estimate, imputed: list[Estimate], lacking: int) -> Estimate:
    """With an interval that holds those under each imputation of the `lacking` answers."""
    ends = [end for each in (plain, *imputed) for end in (each.ci_low, each.ci_high)]
    if None in ends:
        return missing(Reason.TOO_FEW_ANSWERS)
    known = [end for end in ends if end is not None]
    values = [each.value for each in (plain, *imputed) if each.value is not None]
    spanned = plain._replace(ci_low=min(known), ci_high=max(known), span=(min(values), max(values)))
    return spanned.also(Reason.WIDENED, count=lacking)
