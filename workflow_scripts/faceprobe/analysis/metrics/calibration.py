"""Whether a responder is right as often as the confidence that it states."""

from collections.abc import Iterator

import numpy as np

from faceprobe.analysis.answers.readings import CONFIDENCE, LEVEL
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.auc import auc_estimate
from faceprobe.analysis.statistics.intervals import Estimate, mean, missing, outcomes, proportion
from faceprobe.analysis.statistics.people import Values
from faceprobe.analysis.statistics.roc import smaller_class

BINS = 10

METRICS = Metrics()


@METRICS.add("Confidence", "percent", None)
def confidence(responses: Responses) -> Estimate | None:
    return _mean_of(_stated(responses), responses, share=True)


@METRICS.add("Overconfidence", "percent", None)
def overconfidence(responses: Responses) -> Estimate | None:
    return _mean_of(_stated(responses) - _right(responses), responses, share=False)


@METRICS.add("Brier score", table=None)
def brier_score(responses: Responses) -> Estimate | None:
    return _mean_of((_stated(responses) - _right(responses)) ** 2, responses, share=True)


@METRICS.add("AUC for being right", table=None)
def confidence_auc(responses: Responses) -> Estimate | None:
    """It needs only their order, so levels will do."""
    if responses.identity.graded not in (CONFIDENCE, LEVEL):
        return None
    stated, right = _stated(responses), _right(responses) == 1
    if not smaller_class(right[~np.isnan(stated)]):
        return missing(Reason.ALL_RIGHT_OR_WRONG)
    return auc_estimate(stated, right, responses.pairs.people, Reason.NO_CONFIDENCE)


def accuracy_by_confidence(responses: Responses) -> Iterator[tuple[float, Estimate]]:
    """For each tenth of the range that was used, its mean confidence and its share right."""
    if responses.identity.graded != CONFIDENCE:
        return
    stated = _stated(responses)
    bins = np.minimum(np.floor(stated * BINS + 1e-9), BINS - 1)
    for each in np.unique(bins[~np.isnan(bins)]):
        right = np.where(bins == each, _right(responses), np.nan)
        share = proportion(right, responses.pairs.people, Reason.NO_CONFIDENCE)
        yield float(stated[bins == each].mean()), share


def _stated(responses: Responses) -> Values:
    return np.abs(responses.identity.evidence)


def _right(responses: Responses) -> Values:
    verdicts = responses.identity
    return outcomes(verdicts.yes == responses.pairs.same, verdicts.decided)


def _mean_of(values: Values, responses: Responses, share: bool) -> Estimate | None:
    if responses.identity.graded != CONFIDENCE:
        return None
    return mean(values, responses.pairs.people, Reason.NO_CONFIDENCE, share).within_one()
