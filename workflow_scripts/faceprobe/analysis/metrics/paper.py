"""The paper's metrics."""

from functools import lru_cache

import numpy as np

from faceprobe.analysis.answers.per_pair import coherent
from faceprobe.analysis.answers.responses import Responses, Verdicts
from faceprobe.analysis.metrics import equations
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.metrics.sensitivity import (
    ONE_VERDICT,
    mean_of_observers,
    rate_of_same,
    sensitivity,
)
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    mean,
    mean_of_proportions,
    outcomes,
    proportion,
)
from faceprobe.analysis.statistics.people import Mask, Values

METRICS = Metrics()


def why_empty(metric: str, estimate: Estimate, pooled: Responses) -> Reason | None:
    """Why a number of one setup, or of all, means nothing, as the `pooled` pairs show."""
    said, same = pooled.identity.yes[pooled.identity.decided], pooled.pairs.same
    constant = ONE_VERDICT[said[0]] if len(said) > 1 and not np.ptp(said) else None
    if metric == "accuracy" and (same.all() or not same.any()):
        return Reason.ALL_OF_ONE if same.all() else Reason.ALL_OF_TWO
    if metric == "coherence" or (metric == "accuracy" and estimate.value in (0, 1)):
        return constant
    return None


def right(verdicts: Verdicts, truth: Mask) -> Values:
    """A pair with no verdict is not right, unless no pair was asked at all."""
    if not verdicts.asked.any():
        return np.full(len(truth), np.nan)
    return np.nan_to_num(np.where(truth, verdicts.said, 1 - verdicts.said))


@METRICS.add("Accuracy", "percent", None)
def accuracy(responses: Responses) -> Estimate:
    pairs = responses.pairs
    return proportion(right(responses.identity, pairs.same), pairs.people, Reason.NO_IDENTITY_PROBE)


@METRICS.add("Answered", "percent", None)
def answered(responses: Responses) -> Estimate:
    verdicts = responses.identity
    decided = outcomes(verdicts.decided, np.full(len(verdicts.asked), verdicts.asked.any()))
    return proportion(decided, responses.pairs.people, Reason.NO_IDENTITY_PROBE)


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
    reason = Reason.SETUP_WITHOUT_ACCURACY
    return mean_of_proportions([proportion(each, pairs.people, reason) for each in parts])


@METRICS.add("Agreement", "percent", None, of_attributes=True)
def agreement(responses: Responses) -> Estimate:
    answers = np.vstack([responses.first, responses.second])
    varies = ((answers == 1).any(0) & (answers == 0).any(0)).any()
    estimate = mean(responses.agreement, responses.pairs.people, Reason.NO_AGREEMENT, share=True)
    return estimate.marked(None if varies else Reason.SAME_ANSWERS)


@METRICS.add("Coherence", "percent", None, of_attributes=True)
@lru_cache(maxsize=1)
def coherence(responses: Responses) -> Estimate:
    values = coherent(responses)
    share = proportion(values, responses.pairs.people, Reason.NO_COHERENCE)
    if share.value is None:
        return share
    return share._replace(value=equations.coherence(values[~np.isnan(values)].tolist()))


@METRICS.add("Incoherent pairs", table=None, of_attributes=True)
def incoherent(responses: Responses) -> Estimate:
    share, low, high, n, *_ = estimate = coherence(responses)
    if share is None or low is None or high is None:
        return estimate
    return Estimate(
        float(round(n * (1 - share))), n * (1 - high), n * (1 - low), n, estimate.method
    )


@METRICS.add("H", table=None)
def hit_rate(responses: Responses) -> Estimate:
    return rate_of_same(responses.identity.said, responses.pairs, same=True)


@METRICS.add("FA", table=None)
def false_alarm_rate(responses: Responses) -> Estimate:
    return rate_of_same(responses.identity.said, responses.pairs, same=False)


@METRICS.add("d′", table=None)
def d_prime(responses: Responses) -> Estimate:
    if responses.pairs.people.observers is not None:
        return mean_of_observers(responses.identity.said, responses.pairs)
    return _d_prime_and_c(responses)[0]


@METRICS.add("c", table=None)
def criterion(responses: Responses) -> Estimate:
    return _d_prime_and_c(responses)[1]


@lru_cache(maxsize=1)
def _d_prime_and_c(responses: Responses) -> tuple[Estimate, Estimate]:
    return sensitivity(responses.identity.said, responses.pairs)
