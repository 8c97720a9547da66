"""How much two computations of one thing may differ, and what to try when they differ more."""

from faceprobe.config.models import SAFE_POOLING, Model

ROUNDING = {"float32": 0.01, "float16": 0.15, "bfloat16": 0.75}  # docs/checks.md has the figures.
LOGIT_ROUNDING = {"float32": 1e-3, "float16": 0.03, "bfloat16": 0.15}


def odds_limit(model: Model) -> float:
    """Returns the limit in log-odds. A server's precision is not known."""
    return model.self_test_tolerance or ROUNDING["bfloat16" if model.server else model.dtype]


def logit_limit(model: Model) -> float:
    """Returns the limit for all logits, as a share of their spread over the vocabulary."""
    return LOGIT_ROUNDING[model.dtype] * odds_limit(model) / ROUNDING[model.dtype]


def feature_limit(model: Model) -> float:
    """Returns the limit for an image's features, as a share of their spread over its tokens."""
    return odds_limit(model) / 3


def if_it_is_rounding(model: Model) -> str:
    """Returns the way out of a false alarm."""
    now = f"`self_test_tolerance`, which is now {odds_limit(model):g}"
    if model.dtype == "float32":
        return f"If you know that this is rounding, raise its {now}."
    return f"If its trial passes with `dtype: float32`, this is rounding: raise its {now}."


def other_kernels(model: Model) -> str:
    """Returns advice on another way to compute the same model."""
    if model.engine == "vllm":
        safer = {"enforce_eager": "true"} | SAFE_POOLING
        untried = [f"{name}: {v}" for name, v in safer.items() if not model.engine_args.get(name)]
        if untried:
            return f"Try `engine_args: {{{', '.join(untried)}}}`."
    # A checkpoint's own code may have no eager attention that works, as LLaVA's has not.
    elif not model.trust_remote_code and "attn_implementation" not in model.engine_args:
        return "Try `engine_args: {attn_implementation: eager}`."
    return "Try another `revision` of it."
