"""Taking requests as far as the model's inputs, which needs no GPU and no weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.core.images import Size
from faceprobe.inference.engine import FrontEnd, Picture, Rendered, require_question, spellings
from faceprobe.inference.loading import load_front_end
from faceprobe.inference.pictures import drawn, laid_out
from faceprobe.inference.thinking import OPEN

PORTRAIT = 1024, 1024
SMALL = 224, 224
FEW_TOKENS = 64

# By architecture, words that show a template to be that of the language model inside it.
# With Qwen's system prompt, InternVL3 fell from 95% to 75% (vLLM's issue 23988).
FOREIGN_PROMPTS = {"internvl": "You are Qwen", "internvl_chat": "You are Qwen"}


@dataclass(frozen=True)
class Demands:
    """The most that a study asks of a model."""

    prompts: dict[int, str]  # The longest, by the number of images that it follows.
    sizes: list[Size]  # Of the images that may take the most tokens, the largest first.
    usual: str | None = None  # The prompt to count a pair's tokens with, if not the longest.


@dataclass(frozen=True)
class Rehearsal:
    pair_tokens: int  # Of a request about two images of 1,024 px.
    longest: int  # Of the study's longest request, with its answer.
    context: int | None


def rehearse(model: Model, folder: Path, demands: Demands) -> Rehearsal:
    """Raises a UserError, with the fix, where the model's job would fail or be misled."""
    with _explained(model):
        front = load_front_end(model, folder)
        _require_yes_and_no(model, front)
        _require_both_images(model, front, demands.prompts[2])
        longest = _require_room(model, front, demands)
        pair = front.render(_grey(model, 2, PORTRAIT), demands.usual or demands.prompts[2])
    return Rehearsal(pair.tokens, longest, front.context)


def _require_yes_and_no(model: Model, front: FrontEnd) -> None:
    for word in "yes", "no":
        if not spellings(front.vocabulary, word):
            raise UserError(
                f"The tokenizer of {model.name} has no token for {word!r}, so its answers would "
                "have no odds. Check that the checkpoint has all of its tokenizer's files."
            )


def _require_both_images(model: Model, front: FrontEnd, prompt: str) -> None:
    """Each image must change its own part of the pixels that the model gets."""

    def shown(*colours: str) -> Rendered:
        pictures = [drawn(colour, SMALL) for colour in colours]
        return front.render(laid_out(pictures, model.layout), prompt)

    both = shown("black", "grey")
    first = np.flatnonzero(shown("white", "grey").pixels != both.pixels)
    second = np.flatnonzero(shown("black", "white").pixels != both.pixels)
    separate = model.layout == "separate"
    fix = "Check its `chat_template`, or show it a pair as one image with `layout: stitched`."
    if not len(first):
        raise UserError(f"The first image of a pair does not reach {model.name}. {fix}")
    if not len(second) or (separate and both.tokens == shown("black").tokens):
        raise UserError(f"The second image of a pair does not reach {model.name}. {fix}")
    if separate and first.mean() >= second.mean():
        raise UserError(f"The images of a pair reach {model.name} in swapped order. {fix}")


def _require_room(model: Model, front: FrontEnd, demands: Demands) -> int:
    longest = 0
    for images, prompt in demands.prompts.items():
        for size in demands.sizes:
            rendered = front.render(_grey(model, images, size), prompt)
            _require_sound_text(model, front, prompt, rendered.text)
            longest = max(longest, rendered.tokens + model.token_limit)
    if front.context and longest > front.context:
        more = ", or raise `engine_args.max_model_len` if the model has more"
        raise UserError(
            f"The longest request of {model.name} takes {longest:,} tokens, "
            f"{model.token_limit:,} of them for the answer, and its context holds "
            f"{front.context:,}. Shrink the images through `processor`, or lower `max_tokens` or "
            f"`thinking_tokens`{more if model.engine == 'vllm' else ''}."
        )
    return longest


def _require_sound_text(model: Model, front: FrontEnd, prompt: str, text: str) -> None:
    require_question(model.name, prompt, text)
    if text.rstrip().endswith(OPEN) and not (
        model.thinking_tokens or model.max_tokens > FEW_TOKENS
    ):
        raise UserError(
            f"{model.name} reasons before it answers, and has {model.token_limit} tokens for both. "
            "Give it `thinking_tokens: 2000` or, if its template allows, "
            "`chat_template_kwargs: {enable_thinking: false}`."
        )
    foreign = FOREIGN_PROMPTS.get(front.architecture)
    if foreign and foreign in text:
        raise UserError(
            f"The chat template of {model.name} says {foreign!r}, which is not the system prompt "
            "that it was trained with, and costs it accuracy. Use a later `revision`, or give it "
            "the `chat_template` of InternVL3-8B in faceprobe's catalogue.yaml."
        )


def _grey(model: Model, images: int, size: Size) -> list[Picture]:
    return laid_out([drawn(colour, size) for colour in ("grey", "silver")[:images]], model.layout)


@contextmanager
def _explained(model: Model) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # A checkpoint's own code can raise anything.
        cause = error.__cause__ or error  # vLLM wraps it in one that lists the request.
        said = " ".join(str(cause).split()).rstrip(".")
        raise UserError(
            f"{model.name} fails on {model.engine} with {type(cause).__name__}: {said[:600]}. "
            f"{_fix(model, cause, said)}"
        ) from error


def _fix(model: Model, error: BaseException, said: str) -> str:
    for key, arguments in ("processor", model.processor), ("engine_args", model.engine_args):
        if named := [name for name in arguments if name in said]:
            return f"Correct or remove `{named[0]}` in its `{key}`."
    if "trust_remote_code" in said and not model.trust_remote_code:
        return "If you trust its authors, give it `trust_remote_code: true`."
    if isinstance(error, ImportError):
        return f"The environment {model.environment} lacks a package. Name another `environment`."
    code = " Its own code may need a later `revision`." * model.trust_remote_code
    return f"Check its `chat_template`, `processor`, `engine_args` and `environment`.{code}"
