"""Whether coherence is more than any verdicts would get, and how it hangs on its thresholds."""

from functools import lru_cache

import numpy as np
import polars as pl

from faceprobe.analysis.answers.per_pair import coherent
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.metric import Metrics
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import Estimate, bootstrapped, missing, proportion
from faceprobe.analysis.statistics.people import Mask, Values

SHUFFLES = 9999
SWEEP = np.arange(50, 101, 2)  # Thresholds, in percent.

METRICS = Metrics()


@METRICS.add("Always same", "percent", None, of_attributes=True)
def coherence_always_same(responses: Responses) -> Estimate:
    return proportion(_by_verdict(responses)[0], responses.pairs.people, Reason.NO_COHERENCE)


@METRICS.add("Always different", "percent", None, of_attributes=True)
def coherence_always_different(responses: Responses) -> Estimate:
    return proportion(_by_verdict(responses)[1], responses.pairs.people, Reason.NO_COHERENCE)


@METRICS.add("Shuffled", "percent", None, of_attributes=True)
def coherence_null(responses: Responses) -> Estimate:
    if not (setups := _counted_setups(responses)):
        return missing(Reason.NO_COHERENCE)
    counted = _counted(responses)
    said, if_same, if_different = (
        each[counted] for each in (responses.identity.yes, *_by_verdict(responses))
    )

    def expected(weights: Values) -> Values:
        total = np.zeros(len(weights))
        for rows in setups:
            part = weights[:, rows]
            share = part @ said[rows] / part.sum(1)
            total += share * (part @ if_same[rows]) + (1 - share) * (part @ if_different[rows])
        return np.asarray(total / weights.sum(1))

    return bootstrapped(expected, counted, responses.pairs.people, len(said))


@METRICS.add("p", "p", None, of_attributes=True)
def coherence_p_value(responses: Responses) -> Estimate:
    """One-sided. A "same" changes a pair's coherence by -1, 0 or 1, so a shuffle is an urn draw."""
    if not (setups := _counted_setups(responses)):
        return missing(Reason.NO_COHERENCE)
    if responses.pairs.people.repeats > 1:
        return missing(Reason.SEVERAL_TRIALS)
    counted, (if_same, if_different) = _counted(responses), _by_verdict(responses)
    said, gain = responses.identity.yes[counted], (if_same - if_different)[counted].astype(int)
    if all(np.ptp(said[rows]) == 0 for rows in setups):
        return missing(Reason.NOTHING_TO_SHUFFLE)
    random = np.random.default_rng(0)
    shuffled = np.zeros(SHUFFLES)
    for rows in setups:
        urn = [(gain[rows] == each).sum() for each in (-1, 0, 1)]
        drawn = random.multivariate_hypergeometric(urn, int(said[rows].sum()), SHUFFLES)
        shuffled += drawn[:, 2] - drawn[:, 0]
    return Estimate(float((1 + (shuffled >= said @ gain).sum()) / (1 + SHUFFLES)), n=len(said))


@METRICS.add("Calibrated", "percent", None, of_attributes=True)
def coherence_calibrated(responses: Responses) -> Estimate | None:
    """Each pair is judged by thresholds that come from the agreement of other people's pairs."""
    if not responses.settings.calibration:
        return None
    if not (folds := _calibration(responses)):
        return missing(Reason.TOO_FEW_TO_CALIBRATE)
    agreement, said = responses.agreement, responses.identity.yes
    values = np.full(len(said), np.nan)
    for test, tau_s, tau_d in folds:
        judged = test & _counted(responses)
        values[judged] = np.where(said == 1, agreement >= tau_s, agreement <= tau_d)[judged]
    return proportion(values, responses.pairs.people, Reason.NO_COHERENCE)


@METRICS.add("Calibrated τ_s", table=None, of_attributes=True)
def tau_same_calibrated(responses: Responses) -> Estimate | None:
    return _mean_threshold([tau for _, tau, _ in _calibration(responses)], responses)


@METRICS.add("Calibrated τ_d", table=None, of_attributes=True)
def tau_different_calibrated(responses: Responses) -> Estimate | None:
    return _mean_threshold([tau for _, _, tau in _calibration(responses)], responses)


def _counted(responses: Responses) -> Mask:
    return responses.identity.decided & (responses.compared > 0)


def _counted_setups(responses: Responses) -> list[Mask]:
    """Among the counted pairs."""
    masks = (mask[_counted(responses)] for mask in responses.pairs.setups.values())
    return [mask for mask in masks if mask.any()]


@lru_cache(maxsize=1)
def _by_verdict(responses: Responses) -> tuple[Values, Values]:
    """Whether each pair would be coherent with "same", and with "different"."""
    ones = np.ones(len(responses.compared))
    return coherent(responses, ones), coherent(responses, 0 * ones)


@lru_cache(maxsize=1)
def _calibration(responses: Responses) -> list[tuple[Mask, float, float]]:
    """Each fold's pairs, with its τ_s and τ_d. There are none unless every fold has them."""
    if not (quantiles := responses.settings.calibration):
        return []
    pairs, agreement, folds = responses.pairs, responses.agreement, []
    known = ~np.isnan(agreement)
    for fit, test in pairs.people.folds(pairs.same):
        same, different = agreement[fit & known & pairs.same], agreement[fit & known & ~pairs.same]
        if not (len(same) and len(different)):
            return []
        tau_s = np.quantile(same, quantiles.same, method="lower")
        tau_d = np.quantile(different, quantiles.different, method="higher")
        folds.append((test, float(tau_s), float(tau_d)))
    return folds


def _mean_threshold(taus: list[float], responses: Responses) -> Estimate | None:
    return Estimate(sum(taus) / len(taus), n=int((responses.compared > 0).sum())) if taus else None


def sweep(responses: Responses) -> pl.DataFrame:
    """Coherence and its null at every two thresholds. Whole numbers keep the comparisons exact."""
    counted = _counted(responses)
    said, setup = responses.identity.yes[counted], responses.pairs.setup[counted]
    excess = 100 * responses.agreed[counted] - SWEEP[:, None] * responses.compared[counted]
    codes = np.unique(setup, return_inverse=True)[1]
    shuffled = (np.bincount(codes, said) / np.bincount(codes))[codes]

    def grid(same: Values) -> pl.Series:
        counts = ((excess >= 0) @ same)[:, None] + (excess <= 0) @ (1 - same)
        return pl.Series(counts.ravel() / (len(said) or np.nan), nan_to_null=True)

    return pl.DataFrame(
        {
            "tau_same": np.repeat(SWEEP, len(SWEEP)) / 100,
            "tau_different": np.tile(SWEEP, len(SWEEP)) / 100,
            "coherence": grid(said),
            "coherence_null": grid(shuffled),
        }
    )
