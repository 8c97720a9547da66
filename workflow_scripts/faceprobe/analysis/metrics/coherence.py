"""How a model's verdicts go with its attribute answers. None of this shows cause.

The first metrics ask whether coherence is more than any verdicts would get, and how it hangs on its
thresholds. The rest are AUCs, which need no threshold.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from faceprobe.analysis.answers.responses import Responses, coherent
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics import logistic
from faceprobe.analysis.statistics.clusters import Mask, Values
from faceprobe.analysis.statistics.intervals import Estimate, bootstrapped, missing, proportion
from faceprobe.analysis.statistics.roc import (
    auc_difference_estimate,
    auc_estimate,
    auc_within,
    smaller_class_size,
    with_interval,
)

SHUFFLES = 9999
SWEEP = np.arange(50, 101, 2)  # The thresholds to try, in percent.
FEWEST_TO_WEIGH = 10  # Weighing the questions takes this many pairs of each kind.
PENALTY = 10  # It is strong, since pairs are few beside 50 questions.

METRICS = Metrics()


class CalibratedFold(NamedTuple):
    """A fold's test pairs, with the thresholds of coherence that its training pairs give."""

    test: Mask
    tau_s: float
    tau_d: float


@METRICS.add("Always same", "percent", None, of_attributes=True)
def coherence_always_same(responses: Responses) -> Estimate:
    """Returns the coherence that these attribute answers would get if every verdict were "same"."""
    if_same, _ = _coherent_by_verdict(responses)
    return proportion(if_same, responses.pairs.people, Reason.NO_COHERENCE)


@METRICS.add("Always different", "percent", None, of_attributes=True)
def coherence_always_different(responses: Responses) -> Estimate:
    """Returns the coherence that the model would get if every verdict were "different"."""
    _, if_different = _coherent_by_verdict(responses)
    return proportion(if_different, responses.pairs.people, Reason.NO_COHERENCE)


@METRICS.add("Shuffled", "percent", None, of_attributes=True)
def coherence_null(responses: Responses) -> Estimate:
    """Returns the coherence to expect if the verdicts were shuffled within each setup."""
    setups = _setups_of_counted_pairs(responses)
    if not setups:
        return missing(Reason.NO_COHERENCE)
    counted = _has_verdict_and_agreement(responses)
    says_same = responses.identity.yes[counted]
    if_same, if_different = (values[counted] for values in _coherent_by_verdict(responses))

    def expected(weights: Values) -> Values:
        total = np.zeros(len(weights))
        for rows in setups:
            part = weights[:, rows]
            rate = part @ says_same[rows] / part.sum(1)
            total += rate * (part @ if_same[rows]) + (1 - rate) * (part @ if_different[rows])
        return np.asarray(total / weights.sum(1))

    return bootstrapped(expected, counted, responses.pairs.people, len(says_same))


@METRICS.add("p", "p", None, of_attributes=True)
def coherence_p_value(responses: Responses) -> Estimate:
    """Returns the one-sided p-value of the coherence, against verdicts shuffled within setups.

    Saying "same" changes a pair's coherence by -1, 0 or 1, so a shuffle is a draw from an urn.
    """
    setups = _setups_of_counted_pairs(responses)
    if not setups:
        return missing(Reason.NO_COHERENCE)
    if responses.pairs.people.repeats > 1:
        return missing(Reason.SEVERAL_TRIALS)
    counted = _has_verdict_and_agreement(responses)
    says_same = responses.identity.yes[counted]
    if all(np.ptp(says_same[rows]) == 0 for rows in setups):
        return missing(Reason.NOTHING_TO_SHUFFLE)
    if_same, if_different = _coherent_by_verdict(responses)
    gains = (if_same - if_different)[counted].astype(int)
    random = np.random.default_rng(0)
    shuffled_gains = np.zeros(SHUFFLES)
    for rows in setups:
        urn = [(gains[rows] == gain).sum() for gain in (-1, 0, 1)]
        drawn = random.multivariate_hypergeometric(urn, int(says_same[rows].sum()), SHUFFLES)
        shuffled_gains += drawn[:, 2] - drawn[:, 0]
    as_coherent = (shuffled_gains >= says_same @ gains).sum()
    return Estimate(float((1 + as_coherent) / (1 + SHUFFLES)), n=len(says_same))


@METRICS.add("Calibrated", "percent", None, of_attributes=True)
def coherence_calibrated(responses: Responses) -> Estimate | None:
    """Returns the coherence at thresholds that come from the agreement of other people's pairs."""
    if not responses.settings.calibration:
        return None
    folds = _calibrated_folds(responses)
    if not folds:
        return missing(Reason.TOO_FEW_TO_CALIBRATE)
    agreement = responses.agreement
    says_same = responses.identity.yes == 1
    is_coherent = np.full(len(says_same), np.nan)
    for test, tau_s, tau_d in folds:
        judged = test & _has_verdict_and_agreement(responses)
        is_coherent[judged] = np.where(says_same, agreement >= tau_s, agreement <= tau_d)[judged]
    return proportion(is_coherent, responses.pairs.people, Reason.NO_COHERENCE)


@METRICS.add("Calibrated τ_s", table=None, of_attributes=True)
def tau_same_calibrated(responses: Responses) -> Estimate | None:
    return _mean_threshold([fold.tau_s for fold in _calibrated_folds(responses)], responses)


@METRICS.add("Calibrated τ_d", table=None, of_attributes=True)
def tau_different_calibrated(responses: Responses) -> Estimate | None:
    return _mean_threshold([fold.tau_d for fold in _calibrated_folds(responses)], responses)


@METRICS.add("AUC of agreement", table=None, of_attributes=True)
def auc_agreement(responses: Responses) -> Estimate:
    """Returns how well the attribute agreement tells pairs of one person from pairs of two."""
    pairs = responses.pairs
    return auc_estimate(responses.agreement, pairs.same, pairs.people, Reason.NO_AGREEMENT)


@METRICS.add("AUC of weighted agreement", table=None, of_attributes=True)
def auc_weighted_attributes(responses: Responses) -> Estimate:
    """Returns the AUC of a logistic regression on which questions agree, tested on other people."""
    pairs = responses.pairs
    counted = responses.compared > 0
    if not counted.any():
        return missing(Reason.NO_AGREEMENT)
    fewest = smaller_class_size(pairs.same[counted])
    if fewest < FEWEST_TO_WEIGH:
        return missing(Reason.TOO_FEW_PEOPLE if fewest else Reason.ONE_CLASS)
    features = np.nan_to_num(responses.alike, nan=0.5)
    if not np.ptp(features[counted], axis=0).any():
        return missing(Reason.CONSTANT_AGREEMENT)
    scores = np.full(len(counted), np.nan)
    for train, test in pairs.cross_validation():
        same = pairs.same[train & counted]
        if not smaller_class_size(same):
            return missing(Reason.TOO_FEW_PEOPLE)
        class_weights = 0.5 / np.where(same, same.mean(), 1 - same.mean())
        fit = logistic.fitted(features[train & counted], same.astype(float), class_weights, PENALTY)
        # Rounding keeps pairs that nothing tells apart tied across folds.
        scores[test] = (fit[0] + features[test] @ fit[1:]).round(6)
    auc = auc_within(np.where(counted, scores, np.nan), pairs.same)
    assert auc
    return with_interval(auc.cross_validated(), pairs.people)


@METRICS.add("Gap", table=None, of_attributes=True)
def gap(responses: Responses) -> Estimate:
    """Returns the AUC of the attribute agreement less the AUC of the verdicts' log-odds."""
    pairs, verdicts = responses.pairs, responses.identity
    if_none = Reason.NO_AGREEMENT if verdicts.has_odds else Reason.NO_ODDS
    estimate = auc_difference_estimate(
        responses.agreement, verdicts.ranks, pairs.same, pairs.people, if_none
    )
    return verdicts.with_caution(estimate)


@METRICS.add("Coupling", table=None, of_attributes=True)
def coupling(responses: Responses) -> Estimate:
    """Returns the AUC with which the agreement predicts the model's own verdict, within setups.

    Across setups, verdicts and agreement would both merely follow the pairs' similarity.
    """
    pairs, says_same = responses.pairs, responses.identity.yes
    count = int((~np.isnan(responses.agreement + says_same)).sum())
    if auc := auc_within(responses.agreement, says_same, list(pairs.setups.values())):
        return with_interval(auc, pairs.people)._replace(n=count)
    return missing(Reason.ONE_VERDICT_A_SETUP if count else Reason.NO_COHERENCE)


def sweep(responses: Responses) -> pl.DataFrame:
    """Returns the coherence, and what shuffled verdicts would get, at every two thresholds."""
    counted = _has_verdict_and_agreement(responses)
    says_same = responses.identity.yes[counted]
    # This is each pair's agreement beyond each threshold. Whole numbers keep its sign exact.
    excess = 100 * responses.agreed[counted] - SWEEP[:, None] * responses.compared[counted]
    setup_codes = np.unique(responses.pairs.setup[counted], return_inverse=True)[1]
    rate_in_setup = (np.bincount(setup_codes, says_same) / np.bincount(setup_codes))[setup_codes]

    def coherence_grid(p_same: Values) -> pl.Series:
        counts = ((excess >= 0) @ p_same)[:, None] + (excess <= 0) @ (1 - p_same)
        return pl.Series(counts.ravel() / (len(says_same) or np.nan), nan_to_null=True)

    return pl.DataFrame(
        {
            "tau_same": np.repeat(SWEEP, len(SWEEP)) / 100,
            "tau_different": np.tile(SWEEP, len(SWEEP)) / 100,
            "coherence": coherence_grid(says_same),
            "coherence_null": coherence_grid(rate_in_setup),
        }
    )


def _has_verdict_and_agreement(responses: Responses) -> Mask:
    return responses.identity.decided & (responses.compared > 0)


def _setups_of_counted_pairs(responses: Responses) -> list[Mask]:
    """Returns a mask for each setup, over just the pairs that have a verdict and an agreement."""
    counted = _has_verdict_and_agreement(responses)
    masks = [in_setup[counted] for in_setup in responses.pairs.setups.values()]
    return [mask for mask in masks if mask.any()]


@lru_cache(maxsize=1)
def _coherent_by_verdict(responses: Responses) -> tuple[Values, Values]:
    """Returns whether each pair would be coherent with "same", and whether with "different"."""
    count = len(responses.compared)
    return coherent(responses, np.ones(count)), coherent(responses, np.zeros(count))


@lru_cache(maxsize=1)
def _calibrated_folds(responses: Responses) -> list[CalibratedFold]:
    """Sets each fold's τ_s and τ_d at quantiles of the agreement of its training pairs.

    The list is empty if calibration is off, or if any fold lacks a kind of pair to train on.
    """
    quantiles = responses.settings.calibration
    if not quantiles:
        return []
    pairs, agreement = responses.pairs, responses.agreement
    known = ~np.isnan(agreement)
    folds = []
    for train, test in pairs.cross_validation():
        same = agreement[train & known & pairs.same]
        different = agreement[train & known & ~pairs.same]
        if not (len(same) and len(different)):
            return []
        tau_s = np.quantile(same, quantiles.same, method="lower")
        tau_d = np.quantile(different, quantiles.different, method="higher")
        folds.append(CalibratedFold(test, float(tau_s), float(tau_d)))
    return folds


def _mean_threshold(thresholds: list[float], responses: Responses) -> Estimate | None:
    """Returns the mean of the folds' thresholds, without an interval, or None if there are none."""
    if not thresholds:
        return None
    return Estimate(sum(thresholds) / len(thresholds), n=int((responses.compared > 0).sum()))
