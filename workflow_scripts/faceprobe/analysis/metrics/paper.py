"""The paper's metrics."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.per_pair import coherent
from faceprobe.analysis.answers.responses import Responses, Verdicts
from faceprobe.analysis.metrics import equations
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    effective_size,
    mean,
    mean_of_proportions,
    missing,
    outcomes,
    proportion,
)
from faceprobe.analysis.statistics.people import Mask, Values

NOT_ASKED = "the answers hold no identity probe for these pairs"
NO_AGREEMENT = "no question was answered yes or no for both images"
NO_COHERENCE = "no pair has both a verdict and an agreement"
SAME_ANSWERS = "uninformative: every image got the same answers"
ONE_VERDICT = {
    1.0: 'uninformative: every verdict is "same"',
    0.0: 'uninformative: every verdict is "different"',
}
ONE_KIND = {
    True: "uninformative: all of these pairs are of one person",
    False: "uninformative: all of these pairs are of two people",
}
UNINFORMATIVE = [SAME_ANSWERS, *ONE_VERDICT.values()]
POSTERIOR_DRAWS, DRAWS_IN_THE_TAILS = 4000, 100

METRICS = Metrics()


def why_empty(metric: str, estimate: Estimate, pooled: Responses) -> str | None:
    """Why a number of one setup, or of all, means nothing, as the `pooled` pairs show."""
    said, same = pooled.identity.yes[pooled.identity.decided], pooled.pairs.same
    constant = ONE_VERDICT[said[0]] if len(said) > 1 and not np.ptp(said) else None
    if metric == "accuracy" and (same.all() or not same.any()):
        return ONE_KIND[bool(same.all())]
    if metric == "coherence" or (metric == "accuracy" and estimate.value in (0, 1)):
        return constant
    return None


def right(verdicts: Verdicts, truth: Mask) -> Values:
    """A pair with no verdict is not right, unless no pair was asked at all."""
    return outcomes(verdicts.yes == truth, np.full(len(truth), verdicts.asked.any()))


@METRICS.add("Accuracy", "percent", "accuracy_intervals")
def accuracy(responses: Responses) -> Estimate:
    pairs = responses.pairs
    return proportion(right(responses.identity, pairs.same), pairs.people, NOT_ASKED)


@METRICS.add("Answered", "percent", None)
def answered(responses: Responses) -> Estimate:
    verdicts = responses.identity
    decided = outcomes(verdicts.decided, np.full(len(verdicts.asked), verdicts.asked.any()))
    return proportion(decided, responses.pairs.people, NOT_ASKED)


@METRICS.add("Mean of setups", "percent", None)
def accuracy_mean_of_setups(responses: Responses) -> Estimate | None:
    pairs, verdicts = responses.pairs, responses.identity
    if len({mask.sum() for mask in pairs.setups.values()}) == 1:
        return None
    correct = right(verdicts, pairs.same)
    parts = [
        np.where(mask & verdicts.asked[mask].any(), correct, np.nan)
        for mask in pairs.setups.values()
    ]
    reason = "a setup has no accuracy"
    return mean_of_proportions([proportion(each, pairs.people, reason) for each in parts])


@METRICS.add("Agreement", "percent", "agreement_intervals", of_attributes=True)
def agreement(responses: Responses) -> Estimate:
    answers = np.vstack([responses.first, responses.second])
    varies = ((answers == 1).any(0) & (answers == 0).any(0)).any()
    estimate = mean(responses.agreement, responses.pairs.people, NO_AGREEMENT, share=True)
    return estimate.marked(None if varies else SAME_ANSWERS)


@METRICS.add("Coherence", "percent", "coherence_intervals", of_attributes=True)
@lru_cache(maxsize=1)
def coherence(responses: Responses) -> Estimate:
    values = coherent(responses)
    share = proportion(values, responses.pairs.people, NO_COHERENCE)
    if share.value is None:
        return share
    return share._replace(value=equations.coherence(values[~np.isnan(values)].tolist()))


@METRICS.add("Incoherent pairs", table=None, of_attributes=True)
def incoherent(responses: Responses) -> Estimate:
    share, low, high, n, *_ = estimate = coherence(responses)
    if share is None or low is None or high is None:
        return estimate
    return Estimate(float(round(n * (1 - share))), n * (1 - high), n * (1 - low), n)


@METRICS.add("H", table="bias_intervals")
def hit_rate(responses: Responses) -> Estimate:
    return _says_same(responses.identity.yes, responses.pairs, same=True)


@METRICS.add("FA", table="bias_intervals")
def false_alarm_rate(responses: Responses) -> Estimate:
    return _says_same(responses.identity.yes, responses.pairs, same=False)


@METRICS.add("d′", table="bias_intervals")
def d_prime(responses: Responses) -> Estimate:
    return _d_prime_and_c(responses)[0]


@METRICS.add("c", table="bias_intervals")
def criterion(responses: Responses) -> Estimate:
    return _d_prime_and_c(responses)[1]


@lru_cache(maxsize=1)
def _d_prime_and_c(responses: Responses) -> tuple[Estimate, Estimate]:
    return sensitivity(responses.identity.yes, responses.pairs)


def _says_same(said: Values, pairs: PairSet, same: bool) -> Estimate:
    reason = f"no {'same' if same else 'different'}-identity pair has a verdict"
    return proportion(np.where(pairs.same == same, said, np.nan), pairs.people, reason)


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
        rate = _says_same(said, pairs, same)
        if rate.value is None or not rate.resampled:
            return missing(rate.reason or ""), missing(rate.reason or "")
        size = effective_size(np.where(pairs.same == same, said, np.nan), pairs.people)
        posterior = random.beta(rate.value * size + 0.5, (1 - rate.value) * size + 0.5, count)
        rates.append(rate.value)
        resamples.append(rate.resampled)
        exact.append(equations.corrected(round(rate.value * rate.n), rate.n))
        draws.append(ndtri(posterior.clip(1e-12, 1 - 1e-12)))

    caution = None
    if rates[0] == rates[1] and rates[0] in (0, 1):
        caution = ONE_VERDICT[rates[0]]
    elif {0, 1} & set(rates):
        caution = "rests on a rate of 0 or 1, so its size comes from the correction"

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
        return Estimate(value, min(low, value), max(high, value), n, caution, resampled)

    d, c = equations.d_prime_and_c(*exact)
    return estimate(d, 1, -1), estimate(c, -0.5, -0.5)
