"""What a study asks, and in which words."""

from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from faceprobe.config.sections import Count, Scale, Section, UserPath, require_one_kind_of_evidence

SIDE_BY_SIDE = "This image shows two photographs side by side."


class Form(NamedTuple):
    """What an answer about identity is to give, if not a bare yes or no."""

    scale: tuple[int, int] | None
    confidence: bool


class Probes(Section):
    attributes: bool = True
    """`false` asks the identity question alone."""
    questions: UserPath | None = None
    """A [table of questions](data.md#questions), in place of the built-in 50."""
    question_count: Count | None = None
    """Ask only so many of the questions, evenly spaced through their table, as for a pilot."""
    identity: str = "Do these two images show the same person?"
    """The question about a pair. Yes must mean "same"."""
    scale: Scale | None = None
    """Ask `identity` for a [rating](responders.md#ratings) in this range. Higher is more alike."""
    confidence: bool = False
    """Ask for a [confidence](responders.md#confidence) with each verdict."""
    identity_stitched: str = f"{SIDE_BY_SIDE} Do they show the same person?"
    """`identity`, for a stitched pair."""
    inverted: str = "Do these two images show different people?"
    """For the control `inverted`. Yes must mean "different"."""
    inverted_stitched: str = f"{SIDE_BY_SIDE} Do they show different people?"
    """Likewise, for a stitched pair."""
    paraphrases: Annotated[list[str], Field(min_length=1)] = [
        "Is the person in the first photograph also the person in the second?",
        "Were both photographs taken of one individual?",
        "Do these two faces belong to the same person?",
    ]
    """For the control `paraphrase`. Yes must mean "same"."""
    familiar: str = "Is this the face of someone you know from elsewhere, such as a celebrity?"
    """For the control `familiar`. It must never ask for a name."""
    instruction: str = "Answer yes or no."
    """Follows every question that asks for no rating."""
    rating_instruction: str = (
        "Answer with one number, from {low} (least alike) to {high} (most alike)."
    )
    """Follows the question for a rating."""
    confidence_instruction: str = 'Then say how sure you are, as "Confidence: N%".'
    """Follows `instruction`, where a confidence is asked for."""

    @property
    def form(self) -> Form:
        return Form(self.scale, self.confidence)

    @model_validator(mode="after")
    def _one_kind_of_evidence(self) -> Self:
        require_one_kind_of_evidence(self.scale, self.confidence)
        return self
