"""Whether sampled answers were drawn as often against their own odds as sampling would."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

TOO_MUCH = np.log(1000)  # A server that samples as asked ever gets here in 1 job in 1,000 at most.
TOO_GREEDY = 0.25  # The rival: the less likely word comes at this share of its chance.
TOP_P_MARGIN = 0.05


def evidence_of_greed(
    log_odds: ArrayLike, said_yes: ArrayLike, sampling: Mapping[str, float]
) -> float:
    """Returns the log-likelihood ratio that the less likely of yes and no comes too rarely.

    The ratio is a martingale, so its running total may be held against TOO_MUCH after every
    answer, with no more false alarms (Ville's inequality).
    """
    if sampling.get("top_k") == 1:
        return 0
    odds = np.asarray(log_odds, float)
    # Some servers report the odds after the temperature, so one above 1 is not relied on.
    scaled = np.abs(odds) / min(sampling["temperature"], 1)
    chance = np.exp(-np.logaddexp(0, scaled))
    top_p = sampling.get("top_p", 1)
    can_come = (odds != 0) & (chance > (1 - top_p + TOP_P_MARGIN if top_p < 1 else 0))
    came = np.asarray(said_yes, bool) != (odds > 0)
    ratios = np.where(came, TOO_GREEDY, (1 - TOO_GREEDY * chance) / (1 - chance))
    return float(np.log(ratios[can_come]).sum())
