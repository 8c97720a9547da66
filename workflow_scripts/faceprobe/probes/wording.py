"""How questions are put."""

from dataclasses import dataclass
from typing import NamedTuple

from faceprobe.config.models import Layout
from faceprobe.config.probes import SIDE_BY_SIDE, Probes
from faceprobe.core.conversations import Conversation
from faceprobe.tables.schemas import scale_name


class Ask(NamedTuple):
    """One request of a probe."""

    images: list[str]
    prompt: str
    question: str | None = None  # Its id, for a probe about an image.
    variant: str | None = None  # What tells a probe's requests about one pair apart.
    conversation: Conversation | None = None  # If `prompt` is only its last turn.
    layout: Layout | None = None  # In place of the model's.
    rating_scale: str | None = None
    with_confidence: bool | None = None


@dataclass(frozen=True)
class Wording:
    settings: Probes
    layout: Layout
    questions: dict[str, str]  # The attribute questions, by id.

    def instructed(self, question: str) -> str:
        return f"{question} {self.settings.instruction}".strip()

    def of_a_pair(self, separate: str, stitched: str | None = None) -> str:
        """A yes-or-no question."""
        return self.instructed(self._laid_out(separate, stitched))

    def _laid_out(self, separate: str, stitched: str | None) -> str:
        return (stitched or f"{SIDE_BY_SIDE} {separate}") if self.layout == "stitched" else separate

    @property
    def identity(self) -> str:
        settings = self.settings
        if not settings.scale:
            plain = self.of_a_pair(settings.identity, settings.identity_stitched)
            return f"{plain} {settings.confidence_instruction * settings.confidence}".strip()
        usual = Probes.model_fields["identity_stitched"].default  # It asks yes or no.
        stitched = None if settings.identity_stitched == usual else settings.identity_stitched
        question = self._laid_out(settings.identity, stitched)
        low, high = map(str, settings.scale)
        instruction = settings.rating_instruction.replace("{low}", low).replace("{high}", high)
        return f"{question} {instruction}".strip()

    def same_person(self, images: list[str], preface: str = "") -> Ask:
        """The identity question, with the form that its answer is to take."""
        scale, sure = self.settings.scale, self.settings.confidence or None
        rated = scale_name(*scale) if scale else None
        return Ask(images, preface + self.identity, rating_scale=rated, with_confidence=sure)

    def worked_answer(self, same: bool) -> str:
        if self.settings.scale:
            return str(self.settings.scale[same])
        return ("Yes" if same else "No") + ". Confidence: 100%" * self.settings.confidence

    def attributes(self, image: str) -> list[Ask]:
        return [Ask([image], self.instructed(text), id_) for id_, text in self.questions.items()]
