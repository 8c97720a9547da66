"""The paper's metrics."""

import numpy as np
from scipy.special import ndtri

from faceprobe.analysis.equations import coherence, corrected, d_prime_and_c
from faceprobe.analysis.intervals import (
    Estimate,
    Measures,
    effective_size,
    mean,
    mean_of_proportions,
    missing,
    outcomes,
    proportion,
)
from faceprobe.analysis.people import Mask, Values
from faceprobe.analysis.per_pair import coherent
from faceprobe.analysis.responses import Pairs, Responses, Verdicts
from faceprobe.base.config import Scoring

NOT_ASKED = "the answers hold no identity probe for these pairs"
NO_AGREEMENT = "no question was answered yes or no for both images"
NO_COHERENCE = "no pair has both a verdict and an agreement"
POSTERIOR_DRAWS = 4000


def right(verdicts: Verdicts, truth: Mask) -> Values:
    """A pair with no verdict is not right, unless no pair was asked at all."""
    return outcomes(verdicts.yes == truth, np.full(len(truth), verdicts.asked.any()))


def accuracy(responses: Responses) -> Measures:
    pairs, verdicts = responses.pairs, responses.identity
    correct = right(verdicts, pairs.same)
    yield "accuracy", proportion(correct, pairs.people, NOT_ASKED)
    answered = outcomes(verdicts.decided, ~np.isnan(correct))
    yield "answered", proportion(answered, pairs.people, NOT_ASKED)
    if len({mask.sum() for mask in pairs.setups.values()}) > 1:
        parts = [
            proportion(
                np.where(mask & verdicts.asked[mask].any(), correct, np.nan),
                pairs.people,
                "a setup has no accuracy",
            )
            for mask in pairs.setups.values()
        ]
        yield "accuracy_mean_of_setups", mean_of_proportions(parts)


def consistency(responses: Responses, settings: Scoring) -> Measures:
    people = responses.pairs.people
    answers = np.vstack([responses.first, responses.second])
    varies = ((answers == 1).any(0) & (answers == 0).any(0)).any()
    caution = None if varies else "uninformative: every image got the same answers"
    yield "agreement", mean(responses.agreement, people, NO_AGREEMENT, share=True).marked(caution)

    values = coherent(responses, settings)
    share = proportion(values, people, NO_COHERENCE)
    if share.ci_low is None or share.ci_high is None:
        yield from (("coherence", share), ("incoherent", share))
        return
    yield "coherence", share._replace(value=coherence(values[~np.isnan(values)].tolist()))
    ends = share.n * (1 - share.ci_high), share.n * (1 - share.ci_low)
    yield "incoherent", Estimate(float((values == 0).sum()), *ends, share.n)


def bias(responses: Responses) -> Measures:
    pairs = responses.pairs
    yield from _rates(responses.identity.yes, pairs)
    d_prime, criterion = sensitivity(responses.identity.yes, pairs)
    yield from (("d_prime", d_prime), ("criterion", criterion))


def _rates(said: Values, pairs: Pairs) -> Measures:
    for name, same, kind in ("hit_rate", True, "same"), ("false_alarm_rate", False, "different"):
        values = np.where(pairs.same == same, said, np.nan)
        yield name, proportion(values, pairs.people, f"no {kind}-identity pair has a verdict")


def sensitivity(said: Values, pairs: Pairs) -> tuple[Estimate, Estimate]:
    """d′ and c. Their intervals come from Jeffreys posteriors, which have width at a rate of 0."""
    random = np.random.default_rng(0)
    rates, exact, draws = [], [], []
    for (_, rate), same in zip(_rates(said, pairs), (True, False), strict=True):
        if rate.value is None:
            return missing(rate.reason or ""), missing(rate.reason or "")
        size = effective_size(np.where(pairs.same == same, said, np.nan), pairs.people)
        posterior = random.beta(
            rate.value * size + 0.5, (1 - rate.value) * size + 0.5, POSTERIOR_DRAWS
        )
        rates.append(rate.value)
        exact.append(corrected(round(rate.value * rate.n), rate.n))
        draws.append(ndtri(posterior.clip(1e-12, 1 - 1e-12)))

    caution = None
    if rates[0] == rates[1] and rates[0] in (0, 1):
        caution = f'uninformative: every verdict is "{"same" if rates[0] else "different"}"'
    elif {0, 1} & set(rates):
        caution = "rests on a rate of 0 or 1, so its size comes from the correction"

    def estimate(value: float, sample: Values) -> Estimate:
        low, high = np.quantile(sample, [0.025, 0.975]).tolist()
        return Estimate(
            value, min(low, value), max(high, value), int((~np.isnan(said)).sum()), caution
        )

    d_prime, c = d_prime_and_c(*exact)
    return estimate(d_prime, draws[0] - draws[1]), estimate(c, -(draws[0] + draws[1]) / 2)
