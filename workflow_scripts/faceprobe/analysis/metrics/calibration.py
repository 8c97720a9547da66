"""Whether a responder is right as often as the confidence that it states."""

from collections.abc import Iterator

import numpy as np

from faceprobe.analysis.answers.readings import CONFIDENCE, LEVEL
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.clusters import Values
from faceprobe.analysis.statistics.intervals import Estimate, mean, missing, outcomes, proportion
from faceprobe.analysis.statistics.roc import auc_estimate, smaller_class_size

BINS = 10

METRICS = Metrics()


@METRICS.add("Confidence", "percent", None)
def confidence(responses: Responses) -> Estimate | None:
    return _mean_if_confidence_is_stated(_stated_confidence(responses), responses, share=True)


@METRICS.add("Overconfidence", "percent", None)
def overconfidence(responses: Responses) -> Estimate | None:
    excess = _stated_confidence(responses) - _correctness(responses)
    return _mean_if_confidence_is_stated(excess, responses, share=False)


@METRICS.add("Brier score", table=None)
def brier_score(responses: Responses) -> Estimate | None:
    squared_errors = (_stated_confidence(responses) - _correctness(responses)) ** 2
    return _mean_if_confidence_is_stated(squared_errors, responses, share=True)


@METRICS.add("AUC for being right", table=None)
def confidence_auc(responses: Responses) -> Estimate | None:
    """Returns how well confidence tells right verdicts from wrong. Ordered levels suffice."""
    if responses.identity.graded not in (CONFIDENCE, LEVEL):
        return None
    stated = _stated_confidence(responses)
    correct = _correctness(responses) == 1
    if not smaller_class_size(correct[~np.isnan(stated)]):
        return missing(Reason.ALL_RIGHT_OR_WRONG)
    return auc_estimate(stated, correct, responses.pairs.people, Reason.NO_CONFIDENCE)


def accuracy_by_confidence(responses: Responses) -> Iterator[tuple[float, Estimate]]:
    """Yields the mean confidence and the accuracy in each tenth of the scale that was used."""
    if responses.identity.graded != CONFIDENCE:
        return
    stated = _stated_confidence(responses)
    bins = np.minimum(np.floor(stated * BINS + 1e-9), BINS - 1)
    for tenth in np.unique(bins[~np.isnan(bins)]):
        correct = np.where(bins == tenth, _correctness(responses), np.nan)
        share = proportion(correct, responses.pairs.people, Reason.NO_CONFIDENCE)
        yield float(stated[bins == tenth].mean()), share


def _stated_confidence(responses: Responses) -> Values:
    return np.abs(responses.identity.evidence)


def _correctness(responses: Responses) -> Values:
    """Returns 1 for a right verdict, 0 for a wrong one, and NaN for a pair without one."""
    verdicts = responses.identity
    return outcomes(verdicts.yes == responses.pairs.same, verdicts.decided)


def _mean_if_confidence_is_stated(
    values: Values, responses: Responses, share: bool
) -> Estimate | None:
    """Returns the mean of `values`, or None unless the confidence was stated as a probability."""
    if responses.identity.graded != CONFIDENCE:
        return None
    return mean(values, responses.pairs.people, Reason.NO_CONFIDENCE, share).within_one()
