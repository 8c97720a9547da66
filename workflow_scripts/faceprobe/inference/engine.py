"""What an engine is asked, and what it gives back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from PIL import Image

from faceprobe.base.errors import UserError


@dataclass(frozen=True)
class Picture:
    digest: str  # Of the content. Engines cache by it, so two pictures must never share one.
    pixels: Image.Image


@dataclass(frozen=True)
class Scene:
    """Pictures with prompts. Each prompt follows the pictures in a conversation of its own."""

    pictures: Sequence[Picture]
    prompts: Sequence[str]


@dataclass(frozen=True)
class Answer:
    text: str
    finish_reason: str  # "stop" at the turn's end, "length" at the limit, or "content_filter".
    # Each generated token, and the log-probability there of all spellings of yes and of no.
    tokens: list[str]
    log_yes: list[float | None]
    log_no: list[float | None]
    prompt: str  # After the chat template.
    prompt_tokens: int | None
    cached_tokens: int | None  # Prompt tokens whose computation was reused.


class Interrupted(UserError):
    """A batch failed midway. Its answers so far are good, and None stands for the others."""

    def __init__(self, message: str, answers: Sequence[Answer | None]) -> None:
        super().__init__(message)
        self.answers = answers


class Engine(Protocol):
    device: str

    def answer(self, scenes: Sequence[Scene]) -> list[Answer]:
        """Decode greedily. One answer per prompt, in order."""


def spellings(vocabulary: Mapping[str, int], word: str) -> list[int]:
    """The tokens that spell a word, in any usual case, with or without a space before it."""
    pattern = re.compile(f"[ Ġ▁]?(?:{word}|{word.title()}|{word.upper()})")
    return sorted(id_ for token, id_ in vocabulary.items() if pattern.fullmatch(token))


def require_question(model: str, question: str, prompt: str) -> None:
    """A template that does not fit its engine can drop the question, and still get an answer."""

    def letters(text: str) -> str:
        return re.sub("[^a-z]", "", text.lower())  # A tokenizer may respell all else.

    if letters(question) not in letters(prompt):
        raise UserError(
            f"The chat template of {model} left the question out of the prompt {prompt[:200]!r}. "
            "Give it a `chat_template` that loops over `messages`, and over each one's `content`."
        )


def no_gpu(model: str) -> UserError:
    return UserError(
        f"{model} is set to run on a GPU, but torch sees none. Run with `--profile slurm`, "
        "check the node's driver with nvidia-smi, or give the model `device: cpu`."
    )
