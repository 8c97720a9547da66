"""vLLM against the checkpoint's own code in transformers, on a few real requests.

The self-test holds an engine against itself. Only a second implementation shows an image that
reaches the model whole, and in the wrong order of patches.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from faceprobe.config.engines import TRANSFORMERS
from faceprobe.config.models import Layout, Model
from faceprobe.core.errors import UserError
from faceprobe.inference.pictures import Pictures
from faceprobe.inference.tolerance import kernel_advice, odds_limit, rounding_advice

# With any of these, vLLM rightly computes something else than the checkpoint's own code does.
CHANGE_THE_MODEL = ("chat_template", "hf_overrides", "kv_cache_dtype", "quantization", "tokenizer")


class VllmAnswer(NamedTuple):
    """A request, with what vLLM made of it."""

    images: list[str]
    layout: Layout
    prompt: str
    log_odds: float  # They are those of the first token.
    prompt_tokens: int


class Comparison(NamedTuple):
    requests: int = 0
    distance: float | None = None  # The largest difference in log-odds.
    reason: str | None = None  # Why none was compared.


def compare(model: Model, folder: Path, root: Path, answered: Sequence[VllmAnswer]) -> Comparison:
    """Puts requests that vLLM answered to transformers, and raises if their log-odds disagree.

    This runs in a worker of its own, once vLLM has left the GPU.
    """
    if changing := [name for name in CHANGE_THE_MODEL if model.engine_args.get(name)]:
        return Comparison(reason=f"`engine_args.{changing[0]}` holds for vLLM alone")
    if not answered:
        return Comparison(reason="vLLM gave no odds of yes and no")
    pictures = Pictures(root)
    try:
        from faceprobe.inference.transformers_engine.reference import Reference

        on_transformers = model.model_copy(update={"engine": TRANSFORMERS.name, "engine_args": {}})
        reference = Reference(on_transformers, folder)
        if reference.takes_one_image:
            answered = [
                answer
                for answer in answered
                if len(answer.images) == 1 or answer.layout == "stitched"
            ]
        expected = [
            reference.answer(pictures.shown(answer.images, answer.layout), answer.prompt)
            for answer in answered
        ]
    except Exception as error:  # A checkpoint's own code can raise anything.
        message = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        return Comparison(reason=f"transformers cannot run it: {message}")
    distances = [
        abs(answer.log_odds - odds) for answer, (odds, _) in zip(answered, expected, strict=True)
    ]
    worst = distances.index(max(distances))
    if distances[worst] > odds_limit(model):
        answer = answered[worst]
        odds, tokens = expected[worst]
        advice = kernel_advice(model)
        if not reference.takes_one_image:
            advice += " Or run that code, with `engine: transformers`."
        raise UserError(
            f"vLLM does not compute what the code of {model.name} does in transformers. Asked "
            f"{answer.prompt!r} about {' and '.join(answer.images)}, it gives log-odds of "
            f"{answer.log_odds:.2f} from {answer.prompt_tokens:,} tokens, and that code {odds:.2f} "
            f"from {tokens:,}. {advice} {rounding_advice(model)}"
        )
    return Comparison(len(answered), distances[worst])
