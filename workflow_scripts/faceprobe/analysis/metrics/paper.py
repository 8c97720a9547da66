"""The paper's metrics."""

from functools import lru_cache

import numpy as np

from faceprobe.analysis.answers.responses import Responses, Verdicts, coherent
from faceprobe.analysis.metrics import equations
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.metrics.sensitivity import (
    ONE_VERDICT,
    mean_of_observers,
    rate_of_same,
    sensitivity,
)
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.clusters import Mask, Values
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    mean,
    mean_of_proportions,
    outcomes,
    proportion,
)

METRICS = Metrics()


def why_uninformative(metric: str, estimate: Estimate, pooled: Responses) -> Reason | None:
    """Returns why an accuracy or a coherence says nothing about the model, or None if it does.

    The estimate may be of one setup, but it is judged by the `pooled` pairs of all setups.
    """
    same = pooled.pairs.same
    if metric == "accuracy" and same.all():
        return Reason.ALL_OF_ONE
    if metric == "accuracy" and not same.any():
        return Reason.ALL_OF_TWO
    if metric == "coherence" or (metric == "accuracy" and estimate.value in (0, 1)):
        verdicts = pooled.identity.yes[pooled.identity.decided]
        if len(verdicts) > 1 and np.ptp(verdicts) == 0:
            return ONE_VERDICT[verdicts[0]]
    return None


def correctness(verdicts: Verdicts, truth: Mask) -> Values:
    """Returns 1 for each right verdict, and 0 for a wrong or missing one.

    A rating at the scale's midpoint gets a half. If no pair was asked at all, every value is NaN.
    """
    if not verdicts.asked.any():
        return np.full(len(truth), np.nan)
    return np.nan_to_num(np.where(truth, verdicts.said, 1 - verdicts.said))


@METRICS.add("Accuracy", "percent", None)
def accuracy(responses: Responses) -> Estimate:
    pairs = responses.pairs
    correct = correctness(responses.identity, pairs.same)
    return proportion(correct, pairs.people, Reason.NO_IDENTITY_PROBE)


@METRICS.add("Answered", "percent", None)
def answered(responses: Responses) -> Estimate:
    """Returns the share of all pairs that got a verdict, if the identity probe was asked."""
    verdicts = responses.identity
    decided = outcomes(verdicts.decided, np.full(len(verdicts.asked), verdicts.asked.any()))
    return proportion(decided, responses.pairs.people, Reason.NO_IDENTITY_PROBE)


@METRICS.add("Mean of setups", "percent", None)
def accuracy_mean_of_setups(responses: Responses) -> Estimate | None:
    """Returns the mean of the setups' accuracies. With setups of one size, there is no need."""
    pairs, verdicts = responses.pairs, responses.identity
    if len({mask.sum() for mask in pairs.setups.values()}) == 1:
        return None
    correct = correctness(verdicts, pairs.same)
    accuracies = []
    for in_setup in pairs.setups.values():
        was_asked = verdicts.asked[in_setup].any()
        values = np.where(in_setup & was_asked, correct, np.nan)
        accuracies.append(proportion(values, pairs.people, Reason.SETUP_WITHOUT_ACCURACY))
    return mean_of_proportions(accuracies)


@METRICS.add("Agreement", "percent", None, of_attributes=True)
def agreement(responses: Responses) -> Estimate:
    """Returns the mean attribute agreement, with a remark if no question's answer ever varies."""
    answers = np.vstack([responses.first, responses.second])
    varies = ((answers == 1).any(0) & (answers == 0).any(0)).any()
    estimate = mean(responses.agreement, responses.pairs.people, Reason.NO_AGREEMENT, share=True)
    return estimate.marked(None if varies else Reason.SAME_ANSWERS)


@METRICS.add("Coherence", "percent", None, of_attributes=True)
@lru_cache(maxsize=1)
def coherence(responses: Responses) -> Estimate:
    """Returns the share of coherent pairs by the paper's Eq. 3, with a proportion's interval."""
    values = coherent(responses)
    share = proportion(values, responses.pairs.people, Reason.NO_COHERENCE)
    if share.value is None:
        return share
    return share._replace(value=equations.coherence(values[~np.isnan(values)].tolist()))


@METRICS.add("Incoherent pairs", table=None, of_attributes=True)
def incoherent(responses: Responses) -> Estimate:
    """Returns the count of pairs that are not coherent, with the interval of the coherence."""
    share = coherence(responses)
    if share.value is None or share.ci_low is None or share.ci_high is None:
        return share
    n = share.n
    count = float(round(n * (1 - share.value)))
    return Estimate(count, n * (1 - share.ci_high), n * (1 - share.ci_low), n, share.method)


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
