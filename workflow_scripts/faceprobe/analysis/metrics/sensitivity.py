"""Psychophysics: the hit and false-alarm rates, d′ and c, and the psychometric function.

In `verdicts`, a pair has 1 for "same", 0 for "different", a half for neither, or NaN.
"""

from fractions import Fraction

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, ndtri, stdtrit

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics import equations
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics import logistic
from faceprobe.analysis.statistics.clusters import Clusters, Mask, Values
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    Method,
    bootstrapped,
    effective_size,
    missing,
    proportion,
)

ONE_VERDICT = {1.0: Reason.ALWAYS_SAME, 0.0: Reason.ALWAYS_DIFFERENT}
POSTERIOR_DRAWS, DRAWS_IN_THE_TAILS = 4000, 100
FEWEST_TO_FIT = 3  # The psychometric function needs this many of each verdict.
LEAST_LOG_LIKELIHOOD_RATIO = 1.92  # A slope must gain this much: half of chi-squared at 95%.


def rate_of_same(verdicts: Values, pairs: PairSet, same: bool) -> Estimate:
    """Returns the rate of "same": the hit rate if `same`, and otherwise the false-alarm rate."""
    if_none = Reason.NO_VERDICT_ON_ONE if same else Reason.NO_VERDICT_ON_TWO
    return proportion(np.where(pairs.same == same, verdicts, np.nan), pairs.people, if_none)


def sensitivity(verdicts: Values, pairs: PairSet) -> tuple[Estimate, Estimate]:
    """Returns d′ and the criterion c.

    Their intervals come from the two rates' Jeffreys posteriors, which have width at a rate of 0.
    """
    random = np.random.default_rng(0)
    alpha = pairs.people.alpha
    draw_count = max(POSTERIOR_DRAWS, round(DRAWS_IN_THE_TAILS / alpha))
    # Each of these lists gets an entry for the hits, and then one for the false alarms.
    rates, corrected_rates, z_draws, resamplers = [], [], [], []
    for same in True, False:
        rate = rate_of_same(verdicts, pairs, same)
        if rate.value is None or not rate.resampled:
            return rate, rate
        rates.append(rate.value)
        resamplers.append(rate.resampled)
        count = Fraction(round(2 * rate.value * rate.n), 2)  # A verdict may count half.
        corrected_rates.append(equations.corrected(count, rate.n))
        size = effective_size(np.where(pairs.same == same, verdicts, np.nan), pairs.people)
        posterior = random.beta(rate.value * size + 0.5, (1 - rate.value) * size + 0.5, draw_count)
        z_draws.append(_finite_z(posterior))
    z_hits, z_alarms = z_draws
    correlation = _correlation_of_rates(verdicts, pairs)

    def estimate(value: float, hit_weight: float, alarm_weight: float) -> Estimate:
        """Gives an interval to a `value` that is this weighted sum of z(H) and z(FA)."""
        draws = hit_weight * z_hits + alarm_weight * z_alarms
        # The rates were drawn independently, so any variance that their correlation adds is put in.
        added = 2 * correlation * hit_weight * alarm_weight * z_hits.std() * z_alarms.std()
        if added > 0:
            draws = draws.mean() + (draws - draws.mean()) * (1 + added / draws.var()) ** 0.5
        low, high = np.quantile(draws, [alpha / 2, 1 - alpha / 2]).tolist()

        def resampled(random: np.random.Generator) -> Values:
            hits, alarms = (_finite_z(resample(random)) for resample in resamplers)
            return np.asarray(hit_weight * hits + alarm_weight * alarms)

        n = int((~np.isnan(verdicts)).sum())
        ends = min(low, value), max(high, value)
        result = Estimate(value, *ends, n, Method.JEFFREYS, resampled=resampled)
        return result.also(_remark_on_rates(*rates))

    d_prime, criterion = equations.d_prime_and_c(*corrected_rates)
    return estimate(d_prime, 1, -1), estimate(criterion, -0.5, -0.5)


def _finite_z(rates: Values) -> Values:
    return np.asarray(ndtri(rates.clip(1e-12, 1 - 1e-12)))


def _remark_on_rates(hit_rate: float, false_alarm_rate: float) -> Reason | None:
    """Returns the remark that d′ and c need if a rate is 0 or 1."""
    if hit_rate == false_alarm_rate and hit_rate in (0, 1):
        return ONE_VERDICT[hit_rate]
    if hit_rate in (0, 1) or false_alarm_rate in (0, 1):
        return Reason.EXTREME_RATE
    return None


def _correlation_of_rates(verdicts: Values, pairs: PairSet) -> float:
    """Returns the correlation between the errors of the hit rate and the false-alarm rate.

    A quartet's images are in both rates, so a lean to some faces moves both alike.
    """

    def residuals(kind: Mask) -> Values:
        counted = kind & ~np.isnan(verdicts)
        rate = verdicts[counted].sum() / max(1, counted.sum())
        return np.where(counted, verdicts - rate, 0)

    hits, alarms = residuals(pairs.same), residuals(~pairs.same)
    hit_variance = pairs.people.cluster_robust_variance(hits)
    alarm_variance = pairs.people.cluster_robust_variance(alarms)
    if min(hit_variance, alarm_variance) <= 0:
        return 0.0
    variance_of_sum = pairs.people.cluster_robust_variance(hits + alarms)
    covariance = (variance_of_sum - hit_variance - alarm_variance) / 2
    return float(np.clip(covariance / (hit_variance * alarm_variance) ** 0.5, -1, 1).round(9))


def mean_of_observers(verdicts: Values, pairs: PairSet) -> Estimate:
    """Returns a panel's d′, as the mean d′ of the observers who judged both kinds of pair.

    Their different criteria would lower a d′ of their pooled trials.
    """
    observers = pairs.people.observers
    assert observers is not None
    decided = ~np.isnan(verdicts)
    judged_same = np.bincount(observers, decided & pairs.same) > 0
    judged_different = np.bincount(observers, decided & ~pairs.same) > 0
    counted = decided & (judged_same & judged_different)[observers]
    if not counted.any():
        return missing(Reason.NO_WHOLE_OBSERVER)
    verdicts, same = verdicts[counted], pairs.same[counted]
    codes = np.unique(observers[counted], return_inverse=True)[1]
    # A product with this matrix sums the trials' values by observer.
    by_observer = csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))

    def rates(weights: Values, kind: Mask) -> Values:
        """Returns each observer's weighted rate of "same" on one kind of pair."""
        said_same = (weights * kind * verdicts) @ by_observer
        return np.asarray(said_same / ((weights * kind) @ by_observer))

    def corrected_z(weights: Values, kind: Mask) -> Values:
        trials = kind @ by_observer
        return np.asarray(ndtri((rates(weights, kind) * trials + 0.5) / (trials + 1)))

    def mean_d_prime(weights: Values) -> Values:
        d_primes = corrected_z(weights, same) - corrected_z(weights, ~same)
        observer_weights = weights @ by_observer / by_observer.sum(0)
        return np.asarray(np.average(d_primes, 1, observer_weights))

    estimate = bootstrapped(mean_d_prime, counted, pairs.people)
    estimate = estimate.also(Reason.MEAN_OF_OBSERVERS, count=by_observer.shape[1])
    observed_rates = [rates(np.ones(len(verdicts)), kind) for kind in (same, ~same)]
    if np.isin(observed_rates, [0, 1]).any():
        return estimate.also(Reason.EXTREME_RATE)
    return estimate


def psychometric(responses: Responses) -> dict[str, Estimate]:
    """Fits a logistic curve of P("same") against the embedder's cosine.

    Its `midpoint` is the cosine of even odds, and its `slope` is in log-odds per unit of cosine.
    """
    cosines = responses.pairs.table["cosine"].to_numpy()
    counted = ~np.isnan(cosines + responses.identity.yes)
    cosines, verdicts = cosines[counted], responses.identity.yes[counted]
    called_same, called_different = cosines[verdicts == 1], cosines[verdicts == 0]
    if min(len(called_same), len(called_different)) < FEWEST_TO_FIT or np.ptp(cosines) == 0:
        too_few = missing(Reason.TOO_FEW_TO_FIT, count=FEWEST_TO_FIT)
        return {"midpoint": too_few, "slope": too_few}
    # If one cosine separates the two verdicts, the slope is infinite.
    for below, above in (called_different, called_same), (called_same, called_different):
        low, high = float(below.max()), float(above.min())
        if low <= high:
            midpoint = Estimate((low + high) / 2, low, high, len(cosines)).also(Reason.ONE_STEP)
            return {"midpoint": midpoint, "slope": missing(Reason.ONE_STEP)}
    return _logistic_curve(cosines, verdicts, responses.pairs.people.where(counted))


def _logistic_curve(cosines: Values, verdicts: Values, clusters: Clusters) -> dict[str, Estimate]:
    """Regresses verdicts on cosines. Returns the slope, and the midpoint if a slope is shown."""
    n = len(verdicts)
    intercept, slope = logistic.fitted(cosines[:, None], verdicts, np.ones(n)).tolist()
    design = np.column_stack([np.ones(n), cosines])
    p_same = expit(intercept + slope * cosines)
    covariance = np.linalg.pinv(design.T * p_same * (1 - p_same) @ design)
    influence = (design * (verdicts - p_same)[:, None]) @ covariance
    size = clusters.t_sample_size

    def estimate(value: float, gradient: list[float]) -> Estimate:
        """Gives a function of the intercept and the slope an interval, by the delta method."""
        unclustered = np.array(gradient) @ covariance @ gradient
        variance = clusters.cluster_robust_variance(influence @ gradient, size, floor=unclustered)
        margin = float(variance**0.5 * stdtrit(size - 1, 0.975))
        return Estimate(value, value - margin, value + margin, n, Method.SANDWICH)

    def log_likelihood(predicted: Values) -> float:
        return float(np.log(np.where(verdicts == 1, predicted, 1 - predicted)).sum())

    gain = log_likelihood(p_same) - log_likelihood(np.full(n, verdicts.mean()))
    midpoint = missing(Reason.NO_SLOPE)
    if gain > LEAST_LOG_LIKELIHOOD_RATIO:
        midpoint = estimate(-intercept / slope, [-1 / slope, intercept / slope**2])
        if not cosines.min() <= -intercept / slope <= cosines.max():
            midpoint = midpoint.also(Reason.BEYOND_THE_COSINES)
    return {"midpoint": midpoint, "slope": estimate(slope, [0, 1])}
