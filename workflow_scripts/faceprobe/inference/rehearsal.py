"""The rehearsal: requests are taken as far as the model's inputs, with no GPU and no weights."""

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
    OPEN,
    Capacity,
    FrontEnd,
    Picture,
    Rendered,
    load_front_end,
    require_question,
    spellings,
)
from faceprobe.inference.memory import MemoryEstimate, memory_needed
from faceprobe.inference.pictures import drawn, laid_out

PORTRAIT = 1024, 1024
SMALL = 224, 224
FEW_TOKENS = 64

# By architecture, words that show a template to be that of the language model inside it.
# With Qwen's system prompt, InternVL3 fell from 95% to 75% (vLLM's issue 23988).
FOREIGN_PROMPTS = {"internvl": "You are Qwen", "internvl_chat": "You are Qwen"}


@dataclass(frozen=True)
class Requirements:
    """The most that a study asks of a model."""

    prompts: dict[int, str]  # The longest prompt for each number of images.
    sizes: list[Size]  # The image sizes that may take the most tokens, the largest first.
    usual: str | None = None  # The prompt to count a pair's tokens with, if not the longest.
    # By each condition's name, its last request, with the most tokens that its answers take.
    conditions: dict[str, Conversation] = field(default_factory=dict)
    layouts: dict[str, Layout] = field(default_factory=dict)  # Some conditions have their own.

    @property
    def capacity(self) -> Capacity:
        """Returns what an engine must reserve for the largest request of any condition."""
        conversations = self.conditions.values()
        return Capacity(
            pictures=max(map(_pictures_in, conversations), default=0),
            tokens=max((conversation.max_tokens or 0 for conversation in conversations), default=0),
        )


@dataclass(frozen=True)
class Rehearsal:
    pair_tokens: int  # The tokens of a request about two images of 1,024 px.
    longest: int  # The tokens of the study's longest request, with its answer.
    context: int | None
    memory: MemoryEstimate | None


def rehearse(
    model: Model, folder: Path, requirements: Requirements, weight_bytes: int | None = None
) -> Rehearsal:
    """Raises a UserError, with the fix, where the model's job would fail or be misled.

    `weight_bytes` is the size of its weights on disk.
    """
    with _errors_explained(model):
        if model.adapter and model.engine_spec.merges_adapter_in_transformers:
            from faceprobe.inference.transformers_engine.checkpoint import without_weights

            without_weights(model, folder)
        front_end = load_front_end(model, folder, requirements.capacity)
        _require_yes_and_no(model, front_end)
        _require_both_images(model, front_end, requirements.prompts[2])
        longest = _require_fit(model, front_end, requirements.prompts, requirements.sizes)
        pair = front_end.render(
            _grey_pictures(model, 2, PORTRAIT), requirements.usual or requirements.prompts[2]
        )
    for name, conversation in requirements.conditions.items():
        in_its_layout = model.model_copy(
            update={"layout": requirements.layouts.get(name, model.layout)}
        )
        tokens = _rehearse_condition(
            name, conversation, in_its_layout, front_end, requirements.sizes
        )
        longest = max(longest, tokens)
    memory = None
    if weight_bytes and model.device == "cuda":
        reserved = front_end.context if model.engine_spec.preallocates else None
        memory = memory_needed(model, front_end.config, weight_bytes, reserved or longest)
    return Rehearsal(pair.tokens, longest, front_end.context, memory)


def _rehearse_condition(
    name: str, conversation: Conversation, model: Model, front_end: FrontEnd, sizes: list[Size]
) -> int:
    """Returns the tokens of a condition's longest request. Raises if a picture of it is lost."""
    count = _pictures_in(conversation)
    images = count * (2 if model.layout == "stitched" else 1)
    try:
        with _errors_explained(model):
            longest = _require_fit(model, front_end, {images: conversation}, sizes)
            grey = [drawn(f"rgb({100 + number},99,99)", SMALL) for number in range(count)]
            pixels = front_end.render(grey, conversation).pixels
            for place in range(count):
                other = [*grey[:place], drawn("white", SMALL), *grey[place + 1 :]]
                if np.array_equal(front_end.render(other, conversation).pixels, pixels):
                    raise UserError(f"Picture {place + 1} of its {count} does not reach the model.")
    except UserError as error:
        if name == ALSO_STITCHED:
            fix = "it `also_stitched: false`"
        else:
            fix = f"that condition `skip: [{model.name}]`"
        raise UserError(
            f"{model.name} cannot take the condition {name}. {error} To ask it under the others "
            f"alone, give {fix}."
        ) from error
    return longest


def _pictures_in(conversation: Conversation) -> int:
    return sum(turn.pictures for turn in conversation.turns)


def _require_yes_and_no(model: Model, front_end: FrontEnd) -> None:
    for word in "yes", "no":
        if not spellings(front_end.vocabulary, word):
            raise UserError(
                f"The tokenizer of {model.name} has no token for {word!r}, so its answers would "
                "have no odds. Check that the checkpoint has all of its tokenizer's files."
            )


def _require_both_images(model: Model, front_end: FrontEnd, prompt: str) -> None:
    """Raises unless each image of a pair changes its own part of the model's pixels, in order."""

    def render(*colours: str) -> Rendered:
        pictures = [drawn(colour, SMALL) for colour in colours]
        return front_end.render(laid_out(pictures, model.layout), prompt)

    both = render("black", "grey")
    first_pixels = np.flatnonzero(render("white", "grey").pixels != both.pixels)
    second_pixels = np.flatnonzero(render("black", "white").pixels != both.pixels)
    separate = model.layout == "separate"
    fix = "Check its `chat_template`, or show it a pair as one image with `layout: stitched`."
    if not len(first_pixels):
        raise UserError(f"The first image of a pair does not reach {model.name}. {fix}")
    if not len(second_pixels) or (separate and both.tokens == render("black").tokens):
        raise UserError(f"The second image of a pair does not reach {model.name}. {fix}")
    if separate and first_pixels.mean() >= second_pixels.mean():
        raise UserError(f"The images of a pair reach {model.name} in swapped order. {fix}")


def _require_fit(
    model: Model, front_end: FrontEnd, prompts: Mapping[int, Prompt], sizes: list[Size]
) -> int:
    """Returns the tokens of the longest request with its answer. Raises if they do not fit.

    `prompts` has a prompt for each number of images. Each one is rendered at every size.
    """
    longest = 0
    answer_tokens = model.token_limit
    for images, prompt in prompts.items():
        if not isinstance(prompt, str):
            answer_tokens += prompt.max_tokens or 0
        for size in sizes:
            rendered = front_end.render(_grey_pictures(model, images, size), prompt)
            _require_sound_text(model, front_end, prompt, rendered.text)
            longest = max(longest, rendered.tokens + answer_tokens)
    if front_end.context and longest > front_end.context:
        advice = model.engine_spec.context_advice
        alternative = f", or {advice}" if advice else ""
        raise UserError(
            f"The longest request of {model.name} takes {longest:,} tokens, "
            f"{answer_tokens:,} of them for the answer, and its context holds "
            f"{front_end.context:,}. Shrink the images through `processor`, or lower `max_tokens` "
            f"or `thinking_tokens`{alternative}."
        )
    return longest


def _require_sound_text(model: Model, front_end: FrontEnd, prompt: Prompt, text: str) -> None:
    """Raises if a rendered prompt lacks a turn, cuts reasoning short, or is another model's."""
    require_question(model.name, prompt, text)
    if text.rstrip().endswith(OPEN) and not (
        model.thinking_tokens or model.max_tokens > FEW_TOKENS
    ):
        raise UserError(
            f"{model.name} reasons before it answers, and has {model.token_limit} tokens for both. "
            "Give it `thinking_tokens: 2000` or, if its template allows, "
            "`chat_template_kwargs: {enable_thinking: false}`."
        )
    foreign = FOREIGN_PROMPTS.get(front_end.config.model_type)
    if foreign and foreign in text:
        raise UserError(
            f"The chat template of {model.name} says {foreign!r}, which is not the system prompt "
            "that it was trained with, and costs it accuracy. Use a later `revision`, or give it "
            "the `chat_template` of InternVL3-8B in faceprobe's catalogue.yaml."
        )


def _grey_pictures(model: Model, images: int, size: Size) -> list[Picture]:
    """Returns so many distinct grey images, in the model's layout."""
    greys = (f"rgb({shade},{shade},{shade})" for shade in range(128, 128 + images))
    return laid_out([drawn(grey, size) for grey in greys], model.layout)


@contextmanager
def _errors_explained(model: Model) -> Iterator[None]:
    """Turns any error of a library or of a checkpoint's code into a UserError with a fix."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # A checkpoint's own code can raise anything.
        cause = error.__cause__ or error  # vLLM wraps it in one that lists the request.
        message = " ".join(str(cause).split()).rstrip(".")
        raise UserError(
            f"{model.name} fails on {model.engine} with {type(cause).__name__}: {message[:600]}. "
            f"{_advice_for(model, cause, message)}"
        ) from error


def _advice_for(model: Model, error: BaseException, message: str) -> str:
    """Returns advice for an error, by the settings that its message names."""
    for key, arguments in ("processor", model.processor), ("engine_args", model.engine_args):
        if named := [name for name in arguments if name in message]:
            return f"Correct or remove `{named[0]}` in its `{key}`."
    if "trust_remote_code" in message and not model.trust_remote_code:
        return "If you trust its authors, give it `trust_remote_code: true`."
    if isinstance(error, ImportError):
        return f"The environment {model.environment} lacks a package. Name another `environment`."
    code = " Its own code may need a later `revision`." if model.trust_remote_code else ""
    return f"Check its `chat_template`, `processor`, `engine_args` and `environment`.{code}"
