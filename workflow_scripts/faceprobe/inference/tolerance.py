"""How far answers may stray by rounding or by sampling, and what to try when they stray more."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from faceprobe.config.models import Model

ROUNDING = {"float32": 0.01, "float16": 0.15, "bfloat16": 0.75}  # docs/checks.md has the figures.
LOGIT_ROUNDING = {"float32": 1e-3, "float16": 0.03, "bfloat16": 0.15}

# A server that samples as it is asked to reaches this evidence in at most 1 job in 1,000.
GREED_THRESHOLD = np.log(1000)
TOO_GREEDY = 0.25  # In the rival hypothesis, the less likely word has this share of its chance.
TOP_P_MARGIN = 0.05


def odds_limit(model: Model) -> float:
    """Returns how far rounding may move log-odds. A server gets the widest default limit."""
    return model.self_test_tolerance or ROUNDING["bfloat16" if model.is_remote else model.dtype]


def logit_limit(model: Model) -> float:
    """Returns the limit for all logits, as a share of their spread over the vocabulary."""
    return LOGIT_ROUNDING[model.dtype] * odds_limit(model) / ROUNDING[model.dtype]


def feature_limit(model: Model) -> float:
    """Returns the limit for an image's features, as a share of their spread over its tokens."""
    return odds_limit(model) / 3


def rounding_advice(model: Model) -> str:
    """Returns advice for a user whose failed check may be a false alarm, caused by rounding."""
    setting = f"`self_test_tolerance`, which is now {odds_limit(model):g}"
    if model.dtype == "float32":
        return f"If you know that this is rounding, raise its {setting}."
    return f"If its trial passes with `dtype: float32`, this is rounding: raise its {setting}."


def kernel_advice(model: Model) -> str:
    """Returns advice on another way to compute the same model."""
    safer_kernels = model.engine_spec.safer_kernels
    untried = safer_kernels(model.engine_args, model.trust_remote_code) if safer_kernels else {}
    if not untried:
        return "Try another `revision` of it."
    arguments = ", ".join(f"{name}: {value}" for name, value in untried.items())
    return f"Try `engine_args: {{{arguments}}}`."


def evidence_of_greed(
    log_odds: ArrayLike, said_yes: ArrayLike, sampling: Mapping[str, float]
) -> float:
    """Returns the log-likelihood ratio that the less likely of yes and no comes too rarely.

    The ratio is a martingale, so its running total may be held against GREED_THRESHOLD after every
    answer, with no more false alarms (Ville's inequality).
    """
    if sampling.get("top_k") == 1:
        return 0
    odds = np.asarray(log_odds, float)
    # Some servers report the odds after the temperature, so one above 1 is not relied on.
    scaled = np.abs(odds) / min(sampling["temperature"], 1)
    rarer_chance = np.exp(-np.logaddexp(0, scaled))
    top_p = sampling.get("top_p", 1)
    cut_off = 1 - top_p + TOP_P_MARGIN if top_p < 1 else 0
    rarer_can_come = (odds != 0) & (rarer_chance > cut_off)
    rarer_came = np.asarray(said_yes, bool) != (odds > 0)
    ratios = np.where(rarer_came, TOO_GREEDY, (1 - TOO_GREEDY * rarer_chance) / (1 - rarer_chance))
    return float(np.log(ratios[rarer_can_come]).sum())
