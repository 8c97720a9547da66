"""The scorecard's measures, each with an interval that holds however missing answers are imputed.

Its low end is that of the least favourable imputation, and its high end that of the most.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from faceprobe.analysis.answers.readings import LARGEST_LOG_ODDS
from faceprobe.analysis.answers.responses import BEYOND_ANY_ODDS, Responses, Verdicts
from faceprobe.analysis.metrics.controls import intervention_levels
from faceprobe.analysis.metrics.sensitivity import ONE_VERDICT, sensitivity
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.clusters import Clusters, Values
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    Method,
    mean,
    missing,
    widened_for_imputations,
    wilson,
)
from faceprobe.analysis.statistics.roc import auc_difference_estimate, auc_estimate


def sees(responses: Responses) -> Estimate:
    """Returns the AUC of the verdicts' log-odds, or of the bare verdicts if they have none."""
    verdicts = responses.identity
    worst = imputed_scores(responses, verdicts.has_odds, favourably=False)
    best = imputed_scores(responses, verdicts.has_odds, favourably=True)
    scores = verdicts.ranks if verdicts.has_odds else verdicts.said
    estimate = _bounded(partial(_auc, responses), scores, worst, best)
    return (
        _ranked_by(verdicts, estimate) if verdicts.has_odds else estimate.also(Reason.BY_VERDICTS)
    )


def imputed_scores(responses: Responses, by_odds: bool, favourably: bool) -> Values:
    """Returns the log-odds or the verdicts, with each missing one filled in.

    A missing one is made as right as can be if `favourably`, and otherwise as wrong.
    """
    verdicts = responses.identity
    says_same = responses.pairs.same == favourably
    if by_odds:
        extreme = np.where(says_same, 2, -2) * BEYOND_ANY_ODDS
        return np.where(np.isnan(verdicts.ranks), extreme, verdicts.ranks)
    return np.where(np.isnan(verdicts.said), says_same, verdicts.said)


def falls(whole: Responses, face_only: Responses) -> bool:
    """Tells whether the AUC is shown to be lower on the face alone, on the pairs that have both."""
    whole = whole.on(face_only.pairs)
    face_only = face_only.on(whole.pairs)
    by_odds = _has_graded_odds(whole.identity) and _has_graded_odds(face_only.identity)
    scores = (
        imputed_scores(whole, by_odds, favourably=False),
        imputed_scores(face_only, by_odds, favourably=True),
    )
    return (_lead(whole, np.array(scores)).ci_low or 0) > 0


def biased(responses: Responses) -> Estimate:
    """Returns the criterion c. Missing verdicts are imputed as all same, and as all different."""
    said = responses.identity.said
    return _bounded(lambda verdicts: sensitivity(verdicts, responses.pairs)[1], said, 1, 0)


def describes(responses: Responses) -> Estimate:
    """Returns the AUC of attribute agreement, for one person against two."""
    same = responses.pairs.same
    return _bounded(partial(_auc, responses), responses.agreement, same, ~same)


def gap(responses: Responses) -> Estimate:
    """Returns the AUC of the agreement less that of the verdicts.

    A count has many levels, and would beat even the bare verdicts that were made from it. So where
    a verdict has no odds, the count is cut to two levels as well.
    """
    verdicts = responses.identity
    same = responses.pairs.same
    agreement = responses.agreement
    by_odds = _has_graded_odds(verdicts)
    scores = verdicts.ranks if by_odds else verdicts.said
    has_both = ~np.isnan(agreement + scores)
    if not has_both.any():
        return missing(Reason.NO_COHERENCE)
    if not by_odds:
        rate = float(scores[has_both].mean())
        if rate in ONE_VERDICT:
            return missing(ONE_VERDICT[rate]).also(Reason.AGREEMENT_CUT)
        agreement = np.where(
            np.isnan(agreement), np.nan, agreement >= _cut(agreement[has_both], rate)
        )
    for_a_gap = [same, imputed_scores(responses, by_odds, favourably=False)]
    against_it = [~same, imputed_scores(responses, by_odds, favourably=True)]
    observed = np.array([agreement, scores])
    estimate = _bounded(partial(_lead, responses), observed, for_a_gap, against_it)
    if (estimate.ci_high or 0) < 0 and (sees(responses).ci_low or 0) > 0.5:
        estimate = estimate.also(Reason.VERDICTS_AHEAD)
    return _ranked_by(verdicts, estimate) if by_odds else estimate.also(Reason.AGREEMENT_CUT)


def obeys(responses: Responses) -> Estimate:
    """Returns the share of verdicts that turn to "same" as the stated agreement rises.

    Those that do so in the irrelevant arm are taken off.
    """
    arms = [dict(intervention_levels(responses, arm)) for arm in ("graded", "irrelevant")]
    levels = sorted(arms[0].keys() & arms[1].keys())
    if len(levels) < 2:
        return missing(Reason.ONE_LEVEL)
    verdicts = np.column_stack(
        [arm[level].said for arm in arms for level in (levels[-1], levels[0])]
    )
    signs = np.array([1, -1, -1, 1])  # A difference of two differences.
    people = responses.pairs.people
    return _bounded(lambda said: _mean_flips(said @ signs, people), verdicts, signs < 0, signs > 0)


def _has_graded_odds(verdicts: Verdicts) -> bool:
    """Tells whether the log-odds say more than the bare verdicts do.

    They do not if most are lost or certain, or if they take only two values.
    """
    finite = verdicts.evidence[np.abs(verdicts.evidence) < LARGEST_LOG_ODDS]
    return len(finite) > verdicts.decided.sum() / 2 and len(np.unique(finite)) != 2


def _cut(agreement: Values, rate: float) -> float:
    """Returns the level of agreement that is reached by the share of pairs nearest to `rate`."""
    levels, counts = np.unique(agreement, return_counts=True)
    reached = counts[::-1].cumsum()[::-1] / len(agreement)
    return float(levels[np.abs(reached - rate).argmin()])


def _ranked_by(verdicts: Verdicts, estimate: Estimate) -> Estimate:
    """Adds to an estimate the reasons that say what its pairs were ranked by."""
    return verdicts.with_caution(estimate.also(verdicts.by_grade))


def _mean_flips(flips: Values, people: Clusters) -> Estimate:
    """Returns the mean of the flips, with an interval that is at least Wilson's for none seen.

    A bootstrap alone cannot show flips that are too rare to have been seen.
    """
    estimate = mean(flips, people, Reason.NO_FOUR_VERDICTS)
    if (value := estimate.value) is None:
        return estimate
    _, unseen = wilson(0, people.independent_pairs(~np.isnan(flips)), people.alpha)
    low = min(value - unseen, estimate.ci_low or value)
    high = max(value + unseen, estimate.ci_high or value)
    return Estimate(value, low, high, estimate.n, estimate.method or Method.WILSON)


def _auc(responses: Responses, scores: Values) -> Estimate:
    return auc_estimate(scores, responses.pairs.same, responses.pairs.people, Reason.NO_ANSWER)


def _lead(responses: Responses, two_scores: Values) -> Estimate:
    """Returns the AUC of the first row of `two_scores` less that of the second."""
    pairs = responses.pairs
    ahead, behind = two_scores
    return auc_difference_estimate(ahead, behind, pairs.same, pairs.people, Reason.NO_ANSWER)


def _bounded(
    measure: Callable[[Values], Estimate], values: Values, *imputations: object
) -> Estimate:
    """Measures `values`, and widens the interval to hold under each of the `imputations`.

    An imputation is a number or an array that takes the place of the missing values.
    """
    observed = measure(values)
    is_missing = np.isnan(values)
    if observed.value is None or not is_missing.any():
        return observed
    imputed = [
        measure(np.where(is_missing, np.asarray(imputation, float), values))
        for imputation in imputations
    ]
    return widened_for_imputations(observed, imputed, int(is_missing.sum()))
