"""vLLM against the checkpoint's own code in transformers, on a few real requests.

The self-test holds an engine against itself. Only a second implementation shows an image that
reaches the model whole, and in the wrong order of patches.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from faceprobe.config.models import Layout, Model
from faceprobe.core.errors import UserError
from faceprobe.inference.pictures import Pictures
from faceprobe.inference.tolerance import if_it_is_rounding, odds_limit, other_kernels

# With any of these, vLLM rightly computes something else than the checkpoint's own code does.
CHANGE_THE_MODEL = ("chat_template", "hf_overrides", "kv_cache_dtype", "quantization", "tokenizer")


class VllmAnswer(NamedTuple):
    """A request, with what vLLM made of it."""

    images: list[str]
    layout: Layout
    prompt: str
    log_odds: float  # At the first token.
    prompt_tokens: int


class Comparison(NamedTuple):
    requests: int = 0
    distance: float | None = None  # The largest, in log-odds.
    reason: str | None = None  # Why none was compared.


def compare(model: Model, folder: Path, root: Path, answered: Sequence[VllmAnswer]) -> Comparison:
    """For a worker of its own, once vLLM has left the GPU. Raises if the two disagree."""
    if changing := [name for name in CHANGE_THE_MODEL if model.engine_args.get(name)]:
        return Comparison(reason=f"`engine_args.{changing[0]}` holds for vLLM alone")
    if not answered:
        return Comparison(reason="vLLM gave no odds of yes and no")
    pictures = Pictures(root)
    try:
        from faceprobe.inference.transformers_engine.reference import Reference

        on_transformers = model.model_copy(update={"engine": "transformers", "engine_args": {}})
        reference = Reference(on_transformers, folder)
        if reference.takes_one_image:
            answered = [a for a in answered if len(a.images) == 1 or a.layout == "stitched"]
        found = [reference.answer(pictures.shown(a.images, a.layout), a.prompt) for a in answered]
    except Exception as error:  # A checkpoint's own code can raise anything.
        said = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        return Comparison(reason=f"transformers cannot run it: {said}")
    distances = [abs(ours.log_odds - odds) for ours, (odds, _) in zip(answered, found, strict=True)]
    worst = distances.index(max(distances))
    if distances[worst] > odds_limit(model):
        ours, (odds, tokens) = answered[worst], found[worst]
        advice = other_kernels(model)
        if not reference.takes_one_image:
            advice += " Or run that code, with `engine: transformers`."
        raise UserError(
            f"vLLM does not compute what the code of {model.name} does in transformers. Asked "
            f"{ours.prompt!r} about {' and '.join(ours.images)}, it gives log-odds of "
            f"{ours.log_odds:.2f} from {ours.prompt_tokens:,} tokens, and that code {odds:.2f} "
            f"from {tokens:,}. {advice} {if_it_is_rounding(model)}"
        )
    return Comparison(len(answered), distances[worst])
