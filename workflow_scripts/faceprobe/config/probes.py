"""What a study asks, and in which words."""

from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from faceprobe.config.sections import Count, Scale, Section, UserPath, require_one_kind_of_evidence

SIDE_BY_SIDE = "This image shows two photographs side by side."


class Form(NamedTuple):
    """The form of an answer about identity: a rating, or yes or no with any confidence."""

    scale: tuple[int, int] | None
    confidence: bool


class Probes(Section):
    attributes: bool = True
    """Whether to ask the attribute questions. `false` asks only the identity question."""
    questions: UserPath | None = None
    """A [table of questions](data.md#questions), in place of the built-in 50."""
    question_count: Count | None = None
    """Ask only this many of the questions, evenly spaced through their table. This suits a
    pilot."""
    identity: str = "Do these two images show the same person?"
    """The question about a pair. Yes must mean "same"."""
    scale: Scale | None = None
    """Ask `identity` for a [rating](responders.md#ratings) in this range. Higher is more alike."""
    confidence: bool = False
    """Ask for a [confidence](responders.md#confidence) with each verdict."""
    identity_stitched: str = f"{SIDE_BY_SIDE} Do they show the same person?"
    """The identity question for a pair that is stitched into one picture. If you set only
    `identity`, such a pair is asked that, after "This image shows two photographs side by side".
    """
    inverted: str = "Do these two images show different people?"
    """The question of the control `inverted`. Yes must mean "different"."""
    inverted_stitched: str = f"{SIDE_BY_SIDE} Do they show different people?"
    """The question of that control for a stitched pair. If you set only `inverted`, that is
    asked in the same way."""
    paraphrases: Annotated[list[str], Field(min_length=1)] = [
        "Is the person in the first photograph also the person in the second?",
        "Were both photographs taken of one individual?",
        "Do these two faces belong to the same person?",
    ]
    """The wordings of the control `paraphrase`. Yes must mean "same"."""
    familiar: str = "Is this the face of someone you know from elsewhere, such as a celebrity?"
    """The question of the control `familiar`. It must never ask for a name."""
    instruction: str = "Answer yes or no."
    """The text that follows every yes-or-no question."""
    rating_instruction: str = (
        "Answer with one number, from {low} (least alike) to {high} (most alike)."
    )
    """The text that follows a question that asks for a rating."""
    confidence_instruction: str = 'Then say how sure you are, as "Confidence: N%".'
    """The text that follows `instruction` when a confidence is asked for."""

    @property
    def form(self) -> Form:
        return Form(self.scale, self.confidence)

    @model_validator(mode="after")
    def _one_kind_of_evidence(self) -> Self:
        require_one_kind_of_evidence(self.scale, self.confidence)
        return self
