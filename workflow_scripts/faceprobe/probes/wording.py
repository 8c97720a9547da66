"""How questions are put."""

from dataclasses import dataclass
from typing import NamedTuple

from faceprobe.config.models import Layout
from faceprobe.config.probes import SIDE_BY_SIDE, Probes
from faceprobe.core.conversations import Conversation
from faceprobe.tables.schemas import scale_name

DEFAULTS = Probes()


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

    def of_a_pair(self, question: str) -> str:
        """Returns a yes-or-no question, as it is put in this layout."""
        return self.instructed(self._laid_out(question))

    def _laid_out(self, question: str) -> str:
        return f"{SIDE_BY_SIDE} {question}" if self.layout == "stitched" else question

    def _question(self, key: str, is_rated: bool = False) -> str:
        """Returns the question that a key of `probes` holds, as it is put in this layout.

        A default for stitched pairs stands only for the default question, asked for yes or no.
        """
        question: str = getattr(self.settings, key)
        stitched: str = getattr(self.settings, f"{key}_stitched")
        is_the_default = question == getattr(DEFAULTS, key) and not is_rated
        has_its_own = stitched != getattr(DEFAULTS, f"{key}_stitched")
        if self.layout == "stitched" and stitched and (is_the_default or has_its_own):
            return stitched
        return self._laid_out(question)

    @property
    def inverted(self) -> str:
        return self.instructed(self._question("inverted"))

    @property
    def identity(self) -> str:
        settings = self.settings
        question = self._question("identity", is_rated=bool(settings.scale))
        if not settings.scale:
            plain = self.instructed(question)
            return f"{plain} {settings.confidence_instruction * settings.confidence}".strip()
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
