"""How questions are put."""

from dataclasses import dataclass
from typing import NamedTuple

from faceprobe.config.models import Layout
from faceprobe.config.study import SIDE_BY_SIDE, Probes
from faceprobe.core.conversations import Conversation


class Ask(NamedTuple):
    """One request of a probe."""

    images: list[str]
    prompt: str
    question: str | None = None  # Its id, for a probe about an image.
    variant: str | None = None  # What tells a probe's requests about one pair apart.
    conversation: Conversation | None = None  # If `prompt` is only its last turn.
    layout: Layout | None = None  # In place of the model's.


@dataclass(frozen=True)
class Wording:
    settings: Probes
    layout: Layout
    questions: dict[str, str]  # The attribute questions, by id.

    def instructed(self, question: str) -> str:
        return f"{question} {self.settings.instruction}".strip()

    def of_a_pair(self, separate: str, stitched: str | None = None) -> str:
        stitched = stitched or f"{SIDE_BY_SIDE} {separate}"
        return self.instructed(stitched if self.layout == "stitched" else separate)

    @property
    def identity(self) -> str:
        return self.of_a_pair(self.settings.identity, self.settings.identity_stitched)

    def attributes(self, image: str) -> list[Ask]:
        return [Ask([image], self.instructed(text), id_) for id_, text in self.questions.items()]
