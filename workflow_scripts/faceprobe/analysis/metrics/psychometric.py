"""The psychometric function: a logistic curve of P("same") against the embedder's cosine."""

import numpy as np
from scipy.special import expit, stdtrit

from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics import logistic
from faceprobe.analysis.statistics.intervals import Estimate, Method, missing
from faceprobe.analysis.statistics.people import People, Values

FEWEST = 3  # Of each verdict.
LEAST_LOG_LIKELIHOOD_RATIO = 1.92  # Half of chi-squared at 95%, for the slope.


def psychometric(responses: Responses) -> dict[str, Estimate]:
    """The `midpoint` is the cosine of even odds. The `slope` is in log-odds per unit of cosine."""
    cosines, said = responses.pairs.table["cosine"].to_numpy(), responses.identity.yes
    counted = ~np.isnan(cosines + said)
    same, different = cosines[counted & (said == 1)], cosines[counted & (said == 0)]
    if min(len(same), len(different)) < FEWEST or not np.ptp(cosines[counted]):
        return dict.fromkeys(["midpoint", "slope"], missing(Reason.TOO_FEW_TO_FIT, count=FEWEST))
    for below, above in (different, same), (same, different):
        if (low := float(below.max())) <= (high := float(above.min())):
            midpoint = Estimate((low + high) / 2, low, high, int(counted.sum())).also(
                Reason.ONE_STEP
            )
            return {"midpoint": midpoint, "slope": missing(Reason.ONE_STEP)}
    return _fitted(cosines[counted], said[counted], responses.pairs.people.where(counted))


def _fitted(cosines: Values, said: Values, people: People) -> dict[str, Estimate]:
    intercept, slope = logistic.fitted(cosines[:, None], said, np.ones(len(said))).tolist()
    design = np.column_stack([np.ones(len(said)), cosines])
    chance = expit(intercept + slope * cosines)
    covariance = np.linalg.pinv(design.T * chance * (1 - chance) @ design)
    influence = (design * (said - chance)[:, None]) @ covariance
    size = max(2, people.independent(np.ones(len(said), bool)))

    def estimate(value: float, gradient: list[float]) -> Estimate:
        """By the delta method, with the larger of the plain variance and the clustered one."""
        clustered = people.linked_sum(influence @ gradient) * size / (size - 1)
        variance = max(np.array(gradient) @ covariance @ gradient, clustered)
        margin = float(variance**0.5 * stdtrit(size - 1, 0.975))
        return Estimate(value, value - margin, value + margin, len(said), Method.SANDWICH)

    def log_likelihood(same: Values) -> float:
        return float(np.log(np.where(said == 1, same, 1 - same)).sum())

    gain = log_likelihood(chance) - log_likelihood(np.full(len(said), said.mean()))
    midpoint = missing(Reason.NO_SLOPE)
    if gain > LEAST_LOG_LIKELIHOOD_RATIO:
        midpoint = estimate(-intercept / slope, [-1 / slope, intercept / slope**2])
        beyond = not cosines.min() <= -intercept / slope <= cosines.max()
        midpoint = midpoint.marked(Reason.BEYOND_THE_COSINES if beyond else None)
    return {"midpoint": midpoint, "slope": estimate(slope, [0, 1])}
