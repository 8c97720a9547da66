"""The hit and false-alarm rates, d′ and c, with their intervals.

What was `said` of a pair is 1 for "same", 0 for "different", a half for neither, or NaN.
"""

from fractions import Fraction

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.metrics import equations
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    Method,
    bootstrapped,
    effective_size,
    missing,
    proportion,
)
from faceprobe.analysis.statistics.people import Mask, Values

ONE_VERDICT = {1.0: Reason.ALWAYS_SAME, 0.0: Reason.ALWAYS_DIFFERENT}
POSTERIOR_DRAWS, DRAWS_IN_THE_TAILS = 4000, 100


def rate_of_same(said: Values, pairs: PairSet, same: bool) -> Estimate:
    if_none = Reason.NO_VERDICT_ON_ONE if same else Reason.NO_VERDICT_ON_TWO
    return proportion(np.where(pairs.same == same, said, np.nan), pairs.people, if_none)


def _correlation_of_rates(said: Values, pairs: PairSet) -> float:
    """Of H and FA. A quartet's images are in both, so a lean to some faces moves both alike."""
    residuals = []
    for kind in pairs.same, ~pairs.same:
        counted = kind & ~np.isnan(said)
        residuals.append(np.where(counted, said - said[counted].sum() / max(1, counted.sum()), 0))
    hits, alarms, both = map(pairs.people.linked_sum, (*residuals, residuals[0] + residuals[1]))
    if min(hits, alarms) <= 0:
        return 0.0
    return float(np.clip((both - hits - alarms) / 2 / (hits * alarms) ** 0.5, -1, 1).round(9))


def sensitivity(said: Values, pairs: PairSet) -> tuple[Estimate, Estimate]:
    """d′ and c. Their intervals come from Jeffreys posteriors, which have width at a rate of 0."""
    random = np.random.default_rng(0)
    rates, exact, draws, resamples, alpha = [], [], [], [], pairs.people.alpha
    together = _correlation_of_rates(said, pairs)
    count = max(POSTERIOR_DRAWS, round(DRAWS_IN_THE_TAILS / alpha))
    for same in True, False:
        rate = rate_of_same(said, pairs, same)
        if rate.value is None or not rate.resampled:
            return rate, rate
        size = effective_size(np.where(pairs.same == same, said, np.nan), pairs.people)
        posterior = random.beta(rate.value * size + 0.5, (1 - rate.value) * size + 0.5, count)
        rates.append(rate.value)
        resamples.append(rate.resampled)
        exact.append(equations.corrected(Fraction(round(2 * rate.value * rate.n), 2), rate.n))
        draws.append(ndtri(posterior.clip(1e-12, 1 - 1e-12)))

    caution = None
    if rates[0] == rates[1] and rates[0] in (0, 1):
        caution = ONE_VERDICT[rates[0]]
    elif {0, 1} & set(rates):
        caution = Reason.EXTREME_RATE

    def estimate(value: float, of_hits: float, of_alarms: float) -> Estimate:
        """Each is a weighted sum of the two rates' z."""
        sample = of_hits * draws[0] + of_alarms * draws[1]
        shared = 2 * together * of_hits * of_alarms * draws[0].std() * draws[1].std()
        if shared > 0:
            sample = sample.mean() + (sample - sample.mean()) * (1 + shared / sample.var()) ** 0.5
        low, high = np.quantile(sample, [alpha / 2, 1 - alpha / 2]).tolist()

        def resampled(random: np.random.Generator) -> Values:
            hits, alarms = (ndtri(each(random).clip(1e-12, 1 - 1e-12)) for each in resamples)
            return np.asarray(of_hits * hits + of_alarms * alarms)

        n = int((~np.isnan(said)).sum())
        ends = min(low, value), max(high, value)
        return Estimate(value, *ends, n, Method.JEFFREYS, resampled=resampled).also(caution)

    d, c = equations.d_prime_and_c(*exact)
    return estimate(d, 1, -1), estimate(c, -0.5, -0.5)


def mean_of_observers(said: Values, pairs: PairSet) -> Estimate:
    """Returns a panel's d′. Their different criteria would lower a d′ of their pooled trials."""
    observers = pairs.people.observers
    assert observers is not None
    decided, count = ~np.isnan(said), observers.max() + 1
    on_one, on_two = (np.bincount(observers, decided & k, count) for k in (pairs.same, ~pairs.same))
    counted = decided & ((on_one > 0) & (on_two > 0))[observers]
    if not counted.any():
        return missing(Reason.NO_WHOLE_OBSERVER)
    own = np.unique(observers[counted], return_inverse=True)[1]
    of_each = csr_array((np.ones(len(own)), (np.arange(len(own)), own)))  # By trial and observer.
    said, kinds = said[counted], (pairs.same[counted], ~pairs.same[counted])

    def rates(weights: Values, kind: Mask) -> Values:
        return np.asarray((weights * kind * said) @ of_each / ((weights * kind) @ of_each))

    def z(weights: Values, kind: Mask) -> Values:
        trials = kind @ of_each
        return np.asarray(ndtri((rates(weights, kind) * trials + 0.5) / (trials + 1)))

    def mean_d_prime(weights: Values) -> Values:
        shares = weights @ of_each / of_each.sum(0)
        return np.asarray(np.average(z(weights, kinds[0]) - z(weights, kinds[1]), 1, shares))

    estimate = bootstrapped(mean_d_prime, counted, pairs.people)
    is_extreme = any(np.isin(rates(np.ones(len(said)), kind), [0, 1]).any() for kind in kinds)
    estimate = estimate.also(Reason.MEAN_OF_OBSERVERS, count=of_each.shape[1])
    return estimate.also(Reason.EXTREME_RATE if is_extreme else None)
