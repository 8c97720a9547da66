"""What an engine is asked, and what it gives back."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from faceprobe.core.conversations import Prompt, turns_of
from faceprobe.core.errors import UserError
from faceprobe.inference.thinking import CLOSE

DIGITS = "0123456789"


@dataclass(frozen=True)
class Picture:
    digest: str  # Of the content. Engines cache by it, so two pictures must never share one.
    pixels: Image.Image
    name: str = "a test picture"  # For messages.


@dataclass(frozen=True)
class Scene:
    """Pictures with prompts. Each prompt follows the pictures in a conversation of its own."""

    pictures: Sequence[Picture]
    prompts: Sequence[Prompt]  # They differ only in their last turn's text.
    seeds: Sequence[int] = ()  # To sample each prompt's answer with. With none, it is greedy.
    digits: bool = False  # Whether the answers are to have `log_digits`.


@dataclass(frozen=True)
class Answer:
    text: str
    finish_reason: str  # "stop" at the turn's end, "length" at the limit, FILTERED or FAILED.
    # Each generated token, and the log-probability there of all spellings of yes and of no.
    tokens: list[str]
    log_yes: list[float | None]
    log_no: list[float | None]
    prompt: str  # After the chat template.
    prompt_tokens: int | None
    cached_tokens: int | None  # Prompt tokens whose computation was reused.
    tied: list[bool]  # At each token, whether the likeliest yes and no were exactly as likely.
    # For each of the tokens that is a digit, the log-probabilities there of 0 to 9.
    log_digits: list[list[float | None]] = field(default_factory=list)
    served_as: str | None = None  # What a server says that its model is.
    reasoning_tokens: int = 0  # Those that a server counts apart.


Finished = dict[int, Answer]  # By the place of each one's prompt among all that were given.


class Room(NamedTuple):
    """What an engine must be started with room for, beyond a pair and its answer."""

    pictures: int = 0  # The most in one request.
    tokens: int = 0


NO_ROOM = Room()


@dataclass(frozen=True)
class Rendered:
    """A request as it would enter the model."""

    text: str
    tokens: int
    pixels: NDArray[np.floating]  # Of its processed images, flat, in the order of the prompt.


class Interrupted(UserError):
    """A batch failed midway. Its answers so far are good, and None stands for the others."""

    def __init__(self, message: str, answers: Sequence[Answer | None]) -> None:
        super().__init__(message)
        self.answers = answers


class Engine(Protocol):
    device: str

    def answer(self, scenes: Sequence[Scene]) -> list[Answer]:
        """One answer per prompt, in order."""


class LocalEngine(Engine, Protocol):
    plain: bool  # One cold pass per prompt, which reuses nothing.
    token_limit: int

    @property
    def pictures_kept(self) -> int:
        """How many it can be shown, and still have what it made of the first."""

    def check_pair_features(self) -> float | None:
        """Raises unless an image's features in a pair equal its features alone, up to rounding.

        It returns their difference, or None if the engine does not expose them.
        """


@runtime_checkable
class Streaming(Protocol):
    """An engine that works on many scenes at once, and so is kept busy only by a queue."""

    def stream(self, scenes: Iterable[Scene]) -> Iterator[Finished]:
        """Every few seconds, the answers that have come."""


class FrontEnd(Protocol):
    """All of an engine that comes before the weights."""

    vocabulary: Mapping[str, int]
    context: int | None
    config: Any  # The checkpoint's, as transformers reads it.

    def render(self, pictures: Sequence[Picture], prompt: Prompt) -> Rendered: ...


def first_odds(answer: Mapping[str, Any]) -> float | None:
    """The log-odds of yes at the first token, from an answer's fields."""
    yes, no = (next(iter(answer[name] or []), None) for name in ("log_yes", "log_no"))
    return None if yes is None or no is None else float(yes - no)


def verdict_of(text: str) -> str:
    """Its first word after any reasoning. That serves to compare two answers, not to read one."""
    return next(iter(re.findall(r"\w+", text.rpartition(CLOSE)[2].lower())), "")


def limit_for(prompt: Prompt, usual: int, thinking_tokens: int) -> int:
    """The most tokens of its answer."""
    own = None if isinstance(prompt, str) else prompt.max_tokens
    return thinking_tokens + own if own else usual


def spellings(vocabulary: Mapping[str, int], word: str) -> list[int]:
    """The tokens that spell a word, in any usual case, with or without a space before it."""
    pattern = re.compile(f"[ Ġ▁]?(?:{word}|{word.title()}|{word.upper()})")
    return sorted(id_ for token, id_ in vocabulary.items() if pattern.fullmatch(token))


def digit_spellings(vocabulary: Mapping[str, int]) -> list[list[int]]:
    """Of 0 to 9."""
    short = {token: id_ for token, id_ in vocabulary.items() if len(token) < 3}
    return [spellings(short, digit) for digit in DIGITS]


def is_a_digit(token: str) -> bool:
    return token.strip() in list(DIGITS)


def context_of(config: Any) -> int | None:
    """The most tokens by a transformers config, unless it stretches its positions beyond them."""
    text = config.get_text_config()
    rope = getattr(text, "rope_scaling", None) or {}
    stretched = "factor" in rope and "original_max_position_embeddings" not in rope
    return None if stretched else getattr(text, "max_position_embeddings", None)


def dropped_turn(prompt: Prompt, rendered: str) -> str | None:
    """The role of the first turn that a template left out or put out of order."""

    def letters(text: str) -> str:
        return re.sub("[^a-z]", "", text.lower())  # A tokenizer may respell all else.

    rest = letters(rendered)
    for turn in turns_of(prompt):
        if (start := rest.find(wanted := letters(turn.text))) < 0:
            return turn.role
        rest = rest[start + len(wanted) :]
    return None


def require_question(model: str, prompt: Prompt, rendered: str) -> None:
    """A template that does not fit its engine can drop the question, and still get an answer."""
    if role := dropped_turn(prompt, rendered):
        lost = "the question" if isinstance(prompt, str) else f"a turn of the {role}"
        raise UserError(
            f"The chat template of {model} left {lost} out of the prompt {rendered[:200]!r}. "
            "Give it a `chat_template` that loops over `messages`, and over each one's `content`."
        )
