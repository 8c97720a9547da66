"""The scorecard's measures, each with an interval that holds however missing answers are imputed.

Its low end is that of the least favourable imputation, and its high end that of the most.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from faceprobe.analysis.answers.readings import LARGEST_LOG_ODDS
from faceprobe.analysis.answers.responses import BEYOND_ANY_ODDS, Responses, Verdicts
from faceprobe.analysis.metrics.controls import levels_of
from faceprobe.analysis.metrics.sensitivity import ONE_VERDICT, sensitivity
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.auc import auc_estimate, lead_estimate
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    Method,
    mean,
    missing,
    spanning,
    wilson,
)
from faceprobe.analysis.statistics.people import People, Values


def sees(responses: Responses) -> Estimate:
    verdicts = responses.identity
    worst, best = (imputed_scores(responses, verdicts.has_odds, each) for each in (False, True))
    scores = verdicts.ranks if verdicts.has_odds else verdicts.said
    estimate = _bounded(partial(_auc, responses), scores, worst, best)
    return (
        _ranked_by(verdicts, estimate) if verdicts.has_odds else estimate.also(Reason.BY_VERDICTS)
    )


def imputed_scores(responses: Responses, by_odds: bool, favourably: bool) -> Values:
    """Returns its odds or its verdicts. A missing one is as right as can be, or as wrong."""
    verdicts, says_same = responses.identity, responses.pairs.same == favourably
    if by_odds:
        extreme = np.where(says_same, 2, -2) * BEYOND_ANY_ODDS
        return np.where(np.isnan(verdicts.ranks), extreme, verdicts.ranks)
    return np.where(np.isnan(verdicts.said), says_same, verdicts.said)


def falls(whole: Responses, face_only: Responses) -> bool:
    """Tells whether the AUC is shown to be lower on the face alone, on the pairs that have both."""
    whole = whole.on(face_only.pairs)
    face_only = face_only.on(whole.pairs)
    by_odds = _has_graded_odds(whole.identity) and _has_graded_odds(face_only.identity)
    scores = imputed_scores(whole, by_odds, False), imputed_scores(face_only, by_odds, True)
    return (_lead(whole, np.array(scores)).ci_low or 0) > 0


def biased(responses: Responses) -> Estimate:
    said = responses.identity.said
    return _bounded(lambda each: sensitivity(each, responses.pairs)[1], said, 1, 0)


def describes(responses: Responses) -> Estimate:
    same = responses.pairs.same
    return _bounded(partial(_auc, responses), responses.agreement, same, ~same)


def gap(responses: Responses) -> Estimate:
    """Returns the AUC of the agreement less that of the verdicts.

    A count has many levels, and would beat even the bare verdicts that were made from it. So where
    a verdict has no odds, the count is cut to two levels as well.
    """
    verdicts, same, agreement = responses.identity, responses.pairs.same, responses.agreement
    by_odds = _has_graded_odds(verdicts)
    scores = verdicts.ranks if by_odds else verdicts.said
    if not (both := ~np.isnan(agreement + scores)).any():
        return missing(Reason.NO_COHERENCE)
    if not by_odds:
        if (rate := float(scores[both].mean())) in ONE_VERDICT:
            return missing(ONE_VERDICT[rate]).also(Reason.AGREEMENT_CUT)
        agreement = np.where(np.isnan(agreement), np.nan, agreement >= _cut(agreement[both], rate))
    for_a_gap = [same, imputed_scores(responses, by_odds, False)]
    against_it = [~same, imputed_scores(responses, by_odds, True)]
    given = np.array([agreement, scores])
    estimate = _bounded(partial(_lead, responses), given, for_a_gap, against_it)
    if (estimate.ci_high or 0) < 0 and (sees(responses).ci_low or 0) > 0.5:
        estimate = estimate.also(Reason.VERDICTS_AHEAD)
    return _ranked_by(verdicts, estimate) if by_odds else estimate.also(Reason.AGREEMENT_CUT)


def obeys(responses: Responses) -> Estimate:
    """Returns the share of verdicts that turn to "same" as the stated agreement rises.

    Those that do so in the irrelevant arm are taken off.
    """
    arms = [dict(levels_of(responses, arm)) for arm in ("graded", "irrelevant")]
    if len(levels := sorted(arms[0].keys() & arms[1].keys())) < 2:
        return missing(Reason.ONE_LEVEL)
    verdicts = np.column_stack(
        [arm[level].said for arm in arms for level in (levels[-1], levels[0])]
    )
    signs = np.array([1, -1, -1, 1])  # A difference of two differences.
    people = responses.pairs.people
    return _bounded(lambda said: _mean_flips(said @ signs, people), verdicts, signs < 0, signs > 0)


def _has_graded_odds(verdicts: Verdicts) -> bool:
    """Odds that are mostly lost or certain, or that have two values, say no more than a verdict."""
    known = verdicts.evidence[np.abs(verdicts.evidence) < LARGEST_LOG_ODDS]
    return len(known) > verdicts.decided.sum() / 2 and len(np.unique(known)) != 2


def _cut(agreement: Values, rate: float) -> float:
    """Returns the level of agreement that is reached by the share of pairs nearest to `rate`."""
    levels, counts = np.unique(agreement, return_counts=True)
    reached = counts[::-1].cumsum()[::-1] / len(agreement)
    return float(levels[np.abs(reached - rate).argmin()])


def _ranked_by(verdicts: Verdicts, estimate: Estimate) -> Estimate:
    return verdicts.with_caution(estimate.also(verdicts.by_grade))


def _mean_flips(flips: Values, people: People) -> Estimate:
    """A bootstrap cannot show flips that are too rare to have been seen, so those widen it."""
    estimate = mean(flips, people, Reason.NO_FOUR_VERDICTS)
    if (value := estimate.value) is None:
        return estimate
    _, unseen = wilson(0, people.independent(~np.isnan(flips)), people.alpha)
    low = min(value - unseen, estimate.ci_low or value)
    high = max(value + unseen, estimate.ci_high or value)
    return Estimate(value, low, high, estimate.n, estimate.method or Method.WILSON)


def _auc(responses: Responses, scores: Values) -> Estimate:
    return auc_estimate(scores, responses.pairs.same, responses.pairs.people, Reason.NO_ANSWER)


def _lead(responses: Responses, two_scores: Values) -> Estimate:
    pairs, (ahead, behind) = responses.pairs, two_scores
    return lead_estimate(ahead, behind, pairs.same, pairs.people, Reason.NO_ANSWER)


def _bounded(
    measure: Callable[[Values], Estimate], given: Values, *imputations: object
) -> Estimate:
    plain, lacking = measure(given), np.isnan(given)
    if plain.value is None or not lacking.any():
        return plain
    imputed = [
        measure(np.where(lacking, np.asarray(imputation, float), given))
        for imputation in imputations
    ]
    return spanning(plain, imputed, int(lacking.sum()))
