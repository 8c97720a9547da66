"""The scorecard's measures, each with an interval that holds however missing answers are imputed.

Its low end is that of the least favourable imputation, and its high end that of the most.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import BEYOND_ANY_ODDS, Responses
from faceprobe.analysis.metrics.controls import levels_of
from faceprobe.analysis.metrics.paper import NO_COHERENCE, sensitivity
from faceprobe.analysis.statistics.auc import auc_within, with_interval
from faceprobe.analysis.statistics.intervals import Estimate, mean, missing, spanning, wilson
from faceprobe.analysis.statistics.people import Mask, People, Values
from faceprobe.analysis.statistics.roc import ONE_CLASS

OF_THE_VERDICTS = "of the verdicts, as there are no odds"
CUTS = np.linspace(0, 1, 11)


def sees(responses: Responses) -> Estimate:
    verdicts = responses.identity
    worst, best = (imputed_scores(responses, verdicts.has_odds, each) for each in (False, True))
    scores = verdicts.ranks if verdicts.has_odds else verdicts.yes
    estimate = _bounded(partial(_auc, pairs=responses.pairs), scores, worst, best)
    if not verdicts.has_odds:
        return estimate.also(OF_THE_VERDICTS)
    return estimate.also(verdicts.graded and f"by its {verdicts.graded}").also(verdicts.caution)


def imputed_scores(responses: Responses, by_odds: bool, favourably: bool) -> Values:
    """Its odds or its verdicts. A missing one is as right as can be, or as wrong."""
    verdicts, says_same = responses.identity, responses.pairs.same == favourably
    if by_odds:
        extreme = np.where(says_same, 2, -2) * BEYOND_ANY_ODDS
        return np.where(np.isnan(verdicts.ranks), extreme, verdicts.ranks)
    return np.where(verdicts.decided, verdicts.yes, says_same)


def biased(responses: Responses) -> Estimate:
    said = responses.identity.yes
    return _bounded(lambda each: sensitivity(each, responses.pairs)[1], said, 1, 0)


def describes(responses: Responses) -> Estimate:
    pairs = responses.pairs
    return _bounded(partial(_auc, pairs=pairs), responses.agreement, pairs.same, ~pairs.same)


def tracks(responses: Responses) -> Estimate:
    """Within each setup and truth, since both would otherwise merely follow the truth."""
    pairs, agreement, verdicts = responses.pairs, responses.agreement, responses.identity
    strata = [rows & kind for rows in pairs.setups.values() for kind in (pairs.same, ~pairs.same)]
    given = verdicts.ranks if verdicts.has_odds else verdicts.yes
    if len(np.unique(given[~np.isnan(given)])) == 1:
        # One answer for every pair has no two sides to tell apart, so the two change roles.
        said = np.where(np.isnan(given), np.nan, 0.5)
        estimate = _association(said, _above_the_median(agreement, strata), strata, pairs.people)
        return estimate.also("its answer is the same for every pair")
    if not verdicts.has_odds:
        return _association(agreement, given, strata, pairs.people).also(OF_THE_VERDICTS)
    return _association(agreement, _above_the_median(given, strata), strata, pairs.people)


def obeys(responses: Responses) -> Estimate:
    """The verdicts that turn to "same" from the least to the most stated agreement.

    Those that do so in the irrelevant arm are taken off.
    """
    arms = [dict(levels_of(responses, arm)) for arm in ("graded", "irrelevant")]
    if len(levels := sorted(arms[0].keys() & arms[1].keys())) < 2:
        return missing("it needs two levels of agreement, in the graded and the irrelevant arm")
    verdicts = np.column_stack(
        [arm[level].yes for arm in arms for level in (levels[-1], levels[0])]
    )
    signs = np.array([1, -1, -1, 1])  # A difference of two differences.
    people = responses.pairs.people
    return _bounded(lambda said: _mean_flips(said @ signs, people), verdicts, signs < 0, signs > 0)


def _above_the_median(values: Values, strata: Sequence[Mask]) -> Values:
    """1, 0 or NaN. Those that tie with the median join the smaller side."""
    labels = np.full(len(values), np.nan)
    for rows in (each & ~np.isnan(values) for each in strata):
        if rows.any():
            own, median = values[rows], np.median(values[rows])
            above, below = own > median, own < median
            labels[rows] = ~below if above.sum() < below.sum() else above
    return labels


def _association(
    scores: Values, labels: Values, strata: Sequence[Mask], people: People
) -> Estimate:
    """The AUC of scores from 0 to 1, where a pair may lack its score, its label or both."""

    def measure(scores: Values, labels: Values) -> Estimate:
        if auc := auc_within(scores, labels, strata):
            return with_interval(auc, people)
        unvaried = "its verdicts do not vary among pairs of one kind"
        return missing(NO_COHERENCE if np.isnan(scores + labels).all() else unvaried)

    plain, lacking = measure(scores, labels), np.isnan(scores + labels)
    if plain.value is None or not lacking.any():
        return plain
    # The extreme imputations give the label 1 on one side of some score, within each stratum.
    place = np.zeros(len(scores))
    for rows in strata:
        place[rows] = (np.argsort(np.argsort(scores[rows])) + 0.5) / max(1, rows.sum())
    imputed = []
    for cut, rising in product(CUTS, (True, False)):
        filled = np.where(np.isnan(labels), (place > cut) == rising, labels)
        imputed.append(measure(np.where(np.isnan(scores), filled == rising, scores), filled))
    return spanning(plain, imputed, int(lacking.sum()))


def _mean_flips(flips: Values, people: People) -> Estimate:
    """A bootstrap cannot show flips that are too rare to have been seen, so those widen it."""
    estimate = mean(flips, people, "no pair has all 4 verdicts")
    if (value := estimate.value) is None:
        return estimate
    _, unseen = wilson(0, people.independent(~np.isnan(flips)), people.alpha)
    low = min(value - unseen, estimate.ci_low or value)
    high = max(value + unseen, estimate.ci_high or value)
    return Estimate(value, low, high, estimate.n)


def _auc(scores: Values, pairs: PairSet) -> Estimate:
    if auc := auc_within(scores, pairs.same.astype(float)):
        return with_interval(auc, pairs.people)
    return missing("no pair has an answer" if np.isnan(scores).all() else ONE_CLASS)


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
