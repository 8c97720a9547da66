"""The scorecard's measures, each with an interval that holds however missing answers are imputed.

Its low end is that of the least favourable imputation, and its high end that of the most.
A measure is None where its question was not asked.
"""

from collections.abc import Callable

import numpy as np

from faceprobe.analysis.answers.responses import BEYOND_ANY_ODDS, PairSet, Responses
from faceprobe.analysis.metrics.controls import levels_of
from faceprobe.analysis.metrics.gap import coupling_within
from faceprobe.analysis.metrics.paper import sensitivity
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    mean,
    mean_of_proportions,
    proportion,
    spanning,
    wilson,
)
from faceprobe.analysis.statistics.people import People, Values
from faceprobe.analysis.statistics.roc import ONE_CLASS, roc_estimate

STATED = 0.75  # The lower of the two agreements. Real models seldom agree with themselves less.
NEAR = 0.1  # With few questions, no count of lines gives just that share.


def sees(responses: Responses) -> Estimate | None:
    verdicts = responses.identity
    if not verdicts.asked.any():
        return None
    has_odds = not np.isnan(verdicts.log_odds).all()
    estimate = _bounded_auc(verdicts.ranks if has_odds else verdicts.yes, responses.pairs)
    return estimate.also(verdicts.caution if has_odds else "of the verdicts, as there are no odds")


def biased(responses: Responses) -> Estimate | None:
    if not responses.identity.asked.any():
        return None
    said = responses.identity.yes
    return _bounded(lambda each: sensitivity(each, responses.pairs)[1], said, 1, 0)


def describes(responses: Responses) -> Estimate | None:
    return _bounded_auc(responses.agreement, responses.pairs) if responses.questions else None


def tracks(responses: Responses) -> Estimate | None:
    """Within each setup and truth, since both would otherwise merely follow the truth."""
    if not (responses.questions and responses.identity.asked.any()):
        return None
    pairs, agreement, said = responses.pairs, responses.agreement, responses.identity.yes
    strata = [rows & kind for rows in pairs.setups.values() for kind in (pairs.same, ~pairs.same)]

    def measure(verdicts: Values) -> Estimate:
        return coupling_within(agreement, verdicts, strata, pairs.people)

    if (plain := measure(said)).value is None or not np.isnan(said).any():
        return plain
    # The extreme imputations say "same" on one side of some agreement, within each stratum.
    place = np.zeros(len(said))
    for rows in strata:
        place[rows] = (np.argsort(np.argsort(agreement[rows])) + 0.5) / max(1, rows.sum())
    imputations = [side for cut in np.linspace(0, 1, 11) for side in (place > cut, place < cut)]
    imputed = [measure(np.where(np.isnan(said), imputation, said)) for imputation in imputations]
    return spanning(plain, imputed, int(np.isnan(said).sum()))


def obeys(responses: Responses) -> Estimate | None:
    """Verdicts that turn to "same" between 75% and 100% stated, less the irrelevant arm's."""
    graded, irrelevant = (_at_both_levels(responses, arm) for arm in ("graded", "irrelevant"))
    if not (graded and irrelevant):
        return None
    verdicts = np.column_stack([*graded, *irrelevant])
    signs = np.array([1, -1, -1, 1])  # A difference of two differences.
    people = responses.pairs.people
    return _bounded(lambda said: _mean_flips(said @ signs, people), verdicts, signs < 0, signs > 0)


def _at_both_levels(responses: Responses, arm: str) -> tuple[Values, Values] | None:
    """The arm's verdicts with 100% stated, and with about 75%."""
    levels = dict(levels_of(responses, arm))
    lower = min(levels, key=lambda level: abs(level - STATED), default=0)
    if 1 not in levels or abs(lower - STATED) > NEAR or not levels[1].asked.any():
        return None
    return levels[1].yes, levels[lower].yes


def _mean_flips(flips: Values, people: People) -> Estimate:
    """A bootstrap cannot show flips that are too rare to have been seen, so those widen it."""
    estimate = mean(flips, people, "no pair has all 4 verdicts")
    if (value := estimate.value) is None:
        return estimate
    _, unseen = wilson(0, people.independent(~np.isnan(flips)), people.alpha)
    low = min(value - unseen, estimate.ci_low or value)
    high = max(value + unseen, estimate.ci_high or value)
    return Estimate(value, low, high, estimate.n)


def _bounded_auc(scores: Values, pairs: PairSet) -> Estimate:
    known = scores[~np.isnan(scores)]
    is_verdicts = np.isin(known, [0, 1]).all()
    top, bottom = (1, 0) if is_verdicts else (2 * BEYOND_ANY_ODDS, -2 * BEYOND_ANY_ODDS)
    worst, best = np.where(pairs.same, bottom, top), np.where(pairs.same, top, bottom)
    return _bounded(lambda each: _auc(each, pairs), scores, worst, best)


def _auc(scores: Values, pairs: PairSet) -> Estimate:
    """Of two values it is a mean of two proportions, whose interval has width at 0 and 1 too."""
    known = ~np.isnan(scores)
    if not 0 < len(np.unique(scores[known])) <= 2:
        return roc_estimate(scores, pairs.same, pairs.people, "no pair has an answer")
    right = (scores == scores[known].max()) == pairs.same
    parts = (np.where(known & kind, right, np.nan) for kind in (pairs.same, ~pairs.same))
    return mean_of_proportions([proportion(each, pairs.people, ONE_CLASS) for each in parts])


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
