"""Taking requests as far as the model's inputs, which needs no GPU and no weights."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from faceprobe.config.conditions import ALSO_STITCHED
from faceprobe.config.models import Layout, Model
from faceprobe.core.conversations import Conversation, Prompt
from faceprobe.core.errors import UserError
from faceprobe.core.images import Size
from faceprobe.inference.engine import (
    FrontEnd,
    Picture,
    Rendered,
    Room,
    require_question,
    spellings,
)
from faceprobe.inference.loading import load_front_end
from faceprobe.inference.memory import Need, memory_needed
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
    # By each condition's name, its last request, with the most tokens that its answers take.
    conditions: dict[str, Conversation] = field(default_factory=dict)
    layouts: dict[str, Layout] = field(default_factory=dict)  # Of those that have their own.

    @property
    def room(self) -> Room:
        each = self.conditions.values()
        return Room(
            max(map(_pictures_in, each), default=0),
            max((conversation.max_tokens or 0 for conversation in each), default=0),
        )


@dataclass(frozen=True)
class Rehearsal:
    pair_tokens: int  # Of a request about two images of 1,024 px.
    longest: int  # Of the study's longest request, with its answer.
    context: int | None
    memory: Need | None


def rehearse(model: Model, folder: Path, demands: Demands, stored: int | None = None) -> Rehearsal:
    """Raises a UserError, with the fix, where the model's job would fail or be misled.

    `stored` is the size of its weights' files, in bytes.
    """
    with _explained(model):
        if model.adapter and model.engine == "vllm":  # transformers is to merge it.
            from faceprobe.inference.transformers_engine.loading import without_weights

            without_weights(model, folder)
        front = load_front_end(model, folder, demands.room)
        _require_yes_and_no(model, front)
        _require_both_images(model, front, demands.prompts[2])
        longest = _require_room(model, front, demands.prompts, demands.sizes)
        pair = front.render(_grey(model, 2, PORTRAIT), demands.usual or demands.prompts[2])
    for name, conversation in demands.conditions.items():
        shown = model.model_copy(update={"layout": demands.layouts.get(name, model.layout)})
        longest = max(longest, _under(name, conversation, shown, front, demands.sizes))
    held = front.context or longest if model.engine == "vllm" else longest  # vLLM reserves it all.
    on_a_gpu = model.device == "cuda"
    memory = memory_needed(model, front.config, stored, held) if stored and on_a_gpu else None
    return Rehearsal(pair.tokens, longest, front.context, memory)


def _under(name: str, asked: Conversation, model: Model, front: FrontEnd, sizes: list[Size]) -> int:
    """The tokens of a condition's longest request."""
    count = _pictures_in(asked)
    images = count * (2 if model.layout == "stitched" else 1)
    try:
        with _explained(model):
            longest = _require_room(model, front, {images: asked}, sizes)
            grey = [drawn(f"rgb({100 + number},99,99)", SMALL) for number in range(count)]
            pixels = front.render(grey, asked).pixels
            for place in range(count):
                other = [*grey[:place], drawn("white", SMALL), *grey[place + 1 :]]
                if np.array_equal(front.render(other, asked).pixels, pixels):
                    raise UserError(f"Picture {place + 1} of its {count} does not reach the model.")
    except UserError as error:
        skip = f"that condition `skip: [{model.name}]`"
        raise UserError(
            f"{model.name} cannot take the condition {name}. {error} To ask it under the others "
            f"alone, give {'it `also_stitched: false`' if name == ALSO_STITCHED else skip}."
        ) from error
    return longest


def _pictures_in(conversation: Conversation) -> int:
    return sum(turn.pictures for turn in conversation.turns)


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


def _require_room(
    model: Model, front: FrontEnd, prompts: Mapping[int, Prompt], sizes: list[Size]
) -> int:
    longest, answer = 0, model.token_limit
    for images, prompt in prompts.items():
        answer += 0 if isinstance(prompt, str) else prompt.max_tokens or 0
        for size in sizes:
            rendered = front.render(_grey(model, images, size), prompt)
            _require_sound_text(model, front, prompt, rendered.text)
            longest = max(longest, rendered.tokens + answer)
    if front.context and longest > front.context:
        more = ", or raise `engine_args.max_model_len` if the model has more"
        raise UserError(
            f"The longest request of {model.name} takes {longest:,} tokens, "
            f"{answer:,} of them for the answer, and its context holds "
            f"{front.context:,}. Shrink the images through `processor`, or lower `max_tokens` or "
            f"`thinking_tokens`{more if model.engine == 'vllm' else ''}."
        )
    return longest


def _require_sound_text(model: Model, front: FrontEnd, prompt: Prompt, text: str) -> None:
    require_question(model.name, prompt, text)
    if text.rstrip().endswith(OPEN) and not (
        model.thinking_tokens or model.max_tokens > FEW_TOKENS
    ):
        raise UserError(
            f"{model.name} reasons before it answers, and has {model.token_limit} tokens for both. "
            "Give it `thinking_tokens: 2000` or, if its template allows, "
            "`chat_template_kwargs: {enable_thinking: false}`."
        )
    foreign = FOREIGN_PROMPTS.get(front.config.model_type)
    if foreign and foreign in text:
        raise UserError(
            f"The chat template of {model.name} says {foreign!r}, which is not the system prompt "
            "that it was trained with, and costs it accuracy. Use a later `revision`, or give it "
            "the `chat_template` of InternVL3-8B in faceprobe's catalogue.yaml."
        )


def _grey(model: Model, images: int, size: Size) -> list[Picture]:
    greys = (f"rgb({shade},{shade},{shade})" for shade in range(128, 128 + images))
    return laid_out([drawn(grey, size) for grey in greys], model.layout)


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
