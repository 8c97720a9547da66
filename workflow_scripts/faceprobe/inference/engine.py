"""What an engine is asked, what it gives back, and how the engine of a model is loaded."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from faceprobe.config.models import Model
from faceprobe.core.conversations import Prompt, turns_of
from faceprobe.core.errors import UserError

DIGITS = "0123456789"

# The tags around the reasoning that a thinking model writes before its answer.
OPEN, CLOSE = "<think>", "</think>"


@dataclass(frozen=True)
class Picture:
    digest: str  # Engines cache by this digest of the content, so no two pictures may share one.
    pixels: Image.Image
    name: str = "a test picture"  # Messages call it so.


@dataclass(frozen=True)
class PromptGroup:
    """Pictures with prompts. Each prompt follows the pictures in a conversation of its own."""

    pictures: Sequence[Picture]
    prompts: Sequence[Prompt]  # They differ only in their last turn's text.
    seeds: Sequence[int] = ()  # Each prompt is sampled with its seed. With none, it is greedy.
    digits: bool = False  # Whether the answers are to have `log_digits`.


@dataclass(frozen=True)
class Answer:
    text: str
    finish_reason: str  # "stop" at the turn's end, "length" at the limit, FILTERED or FAILED.
    # Each generated token, and the log-probability there of all spellings of yes and of no.
    tokens: list[str]
    log_yes: list[float | None]
    log_no: list[float | None]
    prompt: str  # The text that the chat template made.
    prompt_tokens: int | None
    cached_tokens: int | None  # Prompt tokens whose computation was reused.
    tied: list[bool]  # At each token, whether the likeliest yes and no were exactly as likely.
    # For each of the tokens that is a digit, the log-probabilities there of 0 to 9.
    log_digits: list[list[float | None]] = field(default_factory=list)
    served_as: str | None = None  # What a server says that its model is.
    reasoning_tokens: int = 0  # The tokens that a server counts apart from the answer.


AnswersByIndex = dict[int, Answer]  # A key is the prompt's index among all that were given.


class Capacity(NamedTuple):
    """What an engine must reserve as it starts, beyond a pair and its answer."""

    pictures: int = 0  # The most pictures in one request.
    tokens: int = 0


NO_EXTRA_CAPACITY = Capacity()


@dataclass(frozen=True)
class Rendered:
    """A request as it would enter the model."""

    text: str
    tokens: int
    pixels: NDArray[np.floating]  # The processed images, flat, in the order of the prompt.


class Interrupted(UserError):
    """A batch failed midway. Its answers so far are good, and None stands for the others."""

    def __init__(self, message: str, answers: Sequence[Answer | None]) -> None:
        super().__init__(message)
        self.answers = answers


class Engine(Protocol):
    device: str

    def answer(self, groups: Sequence[PromptGroup]) -> list[Answer]:
        """Returns one answer for each prompt, in order."""


class LocalEngine(Engine, Protocol):
    plain: bool  # If set, each prompt gets one uncached pass, which reuses nothing.
    token_limit: int

    @property
    def pictures_kept(self) -> int:
        """Returns how many pictures it can be shown before it forgets its work on the first."""

    def answer_apart(self, groups: Sequence[PromptGroup]) -> list[Answer]:
        """Answers each group in a computation of its own, so that like inputs round alike."""

    def check_pair_features(self) -> float | None:
        """Raises unless an image's features in a pair equal its features alone, up to rounding.

        It returns their difference, or None if the engine does not expose them.
        """


@runtime_checkable
class Streaming(Protocol):
    """An engine that works on many prompt groups at once, and so is kept busy only by a queue."""

    def stream(self, groups: Iterable[PromptGroup]) -> Iterator[AnswersByIndex]:
        """Yields the answers as they come, in any order."""


class FrontEnd(Protocol):
    """The part of an engine that comes before the weights: its template and its processor."""

    vocabulary: Mapping[str, int]
    context: int | None
    config: Any  # The checkpoint's config, as transformers reads it.

    def render(self, pictures: Sequence[Picture], prompt: Prompt) -> Rendered: ...


def load_server(model: Model) -> Engine:
    engine: Engine = resolve_name(model.engine_spec.engine_class)(model)
    return engine


def load_engine(model: Model, folder: Path, capacity: Capacity = NO_EXTRA_CAPACITY) -> LocalEngine:
    engine: LocalEngine = _instance_of(model.engine_spec.engine_class, model, folder, capacity)
    return engine


def load_front_end(model: Model, folder: Path, capacity: Capacity) -> FrontEnd:
    class_path = model.engine_spec.front_end_class
    assert class_path, "Only a remote engine has no front end."
    front_end: FrontEnd = _instance_of(class_path, model, folder, capacity)
    return front_end


def _instance_of(class_path: str, model: Model, folder: Path, capacity: Capacity) -> Any:
    """Imports a local engine's class, named as "module:Class", and builds it for this model."""
    engine_class = resolve_name(class_path)
    if model.engine_spec.preallocates:
        return engine_class(model, folder, capacity)
    return engine_class(model, folder)


def in_order(parts: Iterable[AnswersByIndex]) -> list[Answer]:
    """Returns all the answers of a stream, in the order of their prompts."""
    answers = {index: answer for part in parts for index, answer in part.items()}
    return [answers[index] for index in range(len(answers))]


def first_log_odds(answer: Mapping[str, Any]) -> float | None:
    """Returns the log-odds of yes against no at an answer's first token, if both are known."""
    log_yes = answer["log_yes"][0] if answer["log_yes"] else None
    log_no = answer["log_no"][0] if answer["log_no"] else None
    if log_yes is None or log_no is None:
        return None
    return float(log_yes - log_no)


def verdict_of(text: str) -> str:
    """Returns an answer's first word after any reasoning, in lower case.

    That serves to compare two answers, and not to read one.
    """
    words = re.findall(r"\w+", text.rpartition(CLOSE)[2].lower())
    return words[0] if words else ""


def token_limit_for(prompt: Prompt, model_limit: int, thinking_tokens: int) -> int:
    """Returns the most tokens for a prompt's answer: its own limit, or else `model_limit`."""
    prompt_limit = None if isinstance(prompt, str) else prompt.max_tokens
    return thinking_tokens + prompt_limit if prompt_limit else model_limit


def spellings(vocabulary: Mapping[str, int], word: str) -> list[int]:
    """Returns the ids of the tokens that spell a word in any usual case, or after a space."""
    pattern = re.compile(f"[ Ġ▁]?(?:{word}|{word.title()}|{word.upper()})")
    return sorted(id_ for token, id_ in vocabulary.items() if pattern.fullmatch(token))


def digit_spellings(vocabulary: Mapping[str, int]) -> list[list[int]]:
    """Returns, for each digit from 0 to 9, the ids of the tokens that spell it."""
    short = {token: id_ for token, id_ in vocabulary.items() if len(token) < 3}
    return [spellings(short, digit) for digit in DIGITS]


def is_a_digit(token: str) -> bool:
    return token.strip() in list(DIGITS)


def context_of(config: Any) -> int | None:
    """Returns the context length in a transformers config, or None if RoPE scaling exceeds it."""
    text_config = config.get_text_config()
    rope = getattr(text_config, "rope_scaling", None) or {}
    stretched = "factor" in rope and "original_max_position_embeddings" not in rope
    return None if stretched else getattr(text_config, "max_position_embeddings", None)


def dropped_turn(prompt: Prompt, rendered: str) -> str | None:
    """Returns the role of the first turn that a template left out or put out of order."""

    def letters(text: str) -> str:
        return re.sub("[^a-z]", "", text.lower())  # A tokenizer may respell all else.

    rest = letters(rendered)
    for turn in turns_of(prompt):
        wanted = letters(turn.text)
        start = rest.find(wanted)
        if start < 0:
            return turn.role
        rest = rest[start + len(wanted) :]
    return None


def require_question(model: str, prompt: Prompt, rendered: str) -> None:
    """Raises if the chat template dropped a turn, since the model would answer all the same."""
    if role := dropped_turn(prompt, rendered):
        lost = "the question" if isinstance(prompt, str) else f"a turn of the {role}"
        raise UserError(
            f"The chat template of {model} left {lost} out of the prompt {rendered[:200]!r}. "
            "Give it a `chat_template` that loops over `messages`, and over each one's `content`."
        )
