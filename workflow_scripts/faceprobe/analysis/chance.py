"""Whether coherence is more than any verdicts would get, and how it hangs on its thresholds."""

import numpy as np
import polars as pl

from faceprobe.analysis.detection import TOO_FEW
from faceprobe.analysis.intervals import Estimate, Measures, bootstrapped, missing, proportion
from faceprobe.analysis.paper import NO_COHERENCE
from faceprobe.analysis.people import Mask, Values
from faceprobe.analysis.per_pair import coherent
from faceprobe.analysis.responses import Responses
from faceprobe.base.config import Calibration, Scoring

SHUFFLES = 9999
SWEEP = np.arange(50, 101, 2)  # Thresholds, in percent.


def chance(responses: Responses, settings: Scoring) -> Measures:
    people, said = responses.pairs.people, responses.identity.yes
    if_same, if_different = (
        coherent(responses, settings, np.full(len(said), verdict)) for verdict in (1.0, 0.0)
    )
    yield "coherence_always_same", proportion(if_same, people, NO_COHERENCE)
    yield "coherence_always_different", proportion(if_different, people, NO_COHERENCE)
    counted = ~np.isnan(if_same)
    setups = [mask[counted] for mask in responses.pairs.setups.values() if mask[counted].any()]
    said, if_same, if_different = said[counted], if_same[counted], if_different[counted]

    def expected(weights: Values) -> Values:
        total = np.zeros(len(weights))
        for rows in setups:
            part = weights[:, rows]
            share = part @ said[rows] / part.sum(1)
            total += share * (part @ if_same[rows]) + (1 - share) * (part @ if_different[rows])
        return np.asarray(total / weights.sum(1))

    if counted.any():
        yield "coherence_null", bootstrapped(expected, counted, people, len(said))
        yield "coherence_p_value", _p_value(said, (if_same - if_different).astype(int), setups)
    else:
        yield from (
            (name, missing(NO_COHERENCE)) for name in ("coherence_null", "coherence_p_value")
        )
    if settings.calibration:
        yield from _calibrated(responses, settings.calibration)


def _p_value(said: Values, gain: Values, setups: list[Mask]) -> Estimate:
    """One-sided. A "same" changes a pair's coherence by -1, 0 or 1, so a shuffle is an urn draw."""
    if all(np.ptp(said[rows]) == 0 for rows in setups):
        return missing("no setup has both verdicts, so shuffling changes nothing")
    random = np.random.default_rng(0)
    shuffled = np.zeros(SHUFFLES)
    for rows in setups:
        urn = [(gain[rows] == each).sum() for each in (-1, 0, 1)]
        drawn = random.multivariate_hypergeometric(urn, int(said[rows].sum()), SHUFFLES)
        shuffled += drawn[:, 2] - drawn[:, 0]
    return Estimate(float((1 + (shuffled >= said @ gain).sum()) / (1 + SHUFFLES)), n=len(said))


def _calibrated(responses: Responses, quantiles: Calibration) -> Measures:
    """Each pair is judged by thresholds that come from the agreement of other people's pairs."""
    pairs, agreement, said = responses.pairs, responses.agreement, responses.identity.yes
    known = ~np.isnan(agreement)
    counted = known & responses.identity.decided
    values, taus = np.full(len(said), np.nan), []
    for fit, test in pairs.people.folds(pairs.same):
        same, different = agreement[fit & known & pairs.same], agreement[fit & known & ~pairs.same]
        if not (len(same) and len(different)):
            yield "coherence_calibrated", missing(f"{TOO_FEW}, with pairs of both kinds")
            return
        tau_s = np.quantile(same, quantiles.same, method="lower")
        tau_d = np.quantile(different, quantiles.different, method="higher")
        judged = np.where(said == 1, agreement >= tau_s, agreement <= tau_d)
        values[test & counted] = judged[test & counted]
        taus.append((tau_s, tau_d))
    yield "coherence_calibrated", proportion(values, pairs.people, NO_COHERENCE)
    for name, value in zip(("tau_same", "tau_different"), np.mean(taus, 0).tolist(), strict=True):
        yield f"{name}_calibrated", Estimate(value, n=int(known.sum()))


def sweep(responses: Responses) -> pl.DataFrame:
    """Coherence and its null at every two thresholds. Whole numbers keep the comparisons exact."""
    counted = responses.identity.decided & (responses.compared > 0)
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
