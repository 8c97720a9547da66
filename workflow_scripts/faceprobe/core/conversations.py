"""A prompt of several turns. A plain one is just its text, which follows its pictures."""

import json
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple


class Turn(NamedTuple):
    role: str
    text: str
    pictures: int = 0  # So many pictures come before the text. A stitched pair is one.


class Conversation(NamedTuple):
    turns: tuple[Turn, ...]
    max_tokens: int | None = None  # It limits the answer, in place of the model's own limit.

    def as_json(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_json(cls, text: str) -> "Conversation":
        turns, max_tokens = json.loads(text)
        return cls(tuple(Turn(*turn) for turn in turns), max_tokens)


Prompt = str | Conversation


def turns_of(prompt: Prompt, pictures: int = 0) -> tuple[Turn, ...]:
    """Returns a prompt's turns. Plain text is one turn of the user's, after so many pictures."""
    return (Turn("user", prompt, pictures),) if isinstance(prompt, str) else prompt.turns


def messages(prompt: Prompt, images: Sequence[Any], all_parts: bool = False) -> list[Any]:
    """Returns the prompt as the chat API's messages. `images` are in the engine's own form.

    A turn that is not the user's is bare text, which every server takes, unless `all_parts` is set.
    """
    unused_images = iter(images)
    chat = []
    for role, text, pictures in turns_of(prompt, len(images)):
        parts = [*islice(unused_images, pictures), {"type": "text", "text": text}]
        chat.append({"role": role, "content": parts if all_parts or role == "user" else text})
    return chat


def transcript(prompt: Prompt) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n".join(f"{role}: {'[image] ' * count}{text}" for role, text, count in prompt.turns)
