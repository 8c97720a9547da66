"""A condition: another way to put the same pairs to a model."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, model_validator

from faceprobe.config.edits import Edit
from faceprobe.config.models import Layout, Model
from faceprobe.config.probes import Form, Probes
from faceprobe.config.sections import (
    Count,
    Listed,
    Scale,
    Section,
    UserPath,
    require_one_kind_of_evidence,
)

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

OF_THE_PROMPT = (
    *("system", "identity", "scale", "confidence", "instruction", "examples"),
    *("reason_first", "max_tokens", "layout"),
)
ALSO_STITCHED = "also stitched"  # The condition of that key of a model. No user's name has a space.
FACE_ONLY = "face_only"  # A control, and the condition that it is asked as.
REASONING_TOKENS = 400


class Condition(Section):
    system: Text | None = None
    """A system prompt."""
    identity: Text | None = None
    """The question to ask in place of `probes.identity`. Yes must mean "same", unless the condition
    also has a `scale`."""
    scale: Scale | None = None
    """Ask for a [rating](responders.md#ratings) in this range."""
    confidence: bool | None = None
    """Ask for a [confidence](responders.md#confidence) with the verdict."""
    instruction: str | None = None
    """The text to use in place of `probes.instruction` or `probes.rating_instruction`."""
    examples: UserPath | None = None
    """A table of pairs of other people, which are shown first with their right answers."""
    reason_first: Text | None = None
    """An instruction to reason in a first turn. The verdict is asked for in a second turn."""
    max_tokens: Annotated[Count, Field(le=100_000)] | None = None
    """The token limit. With `reason_first`, it limits the reasoning and is 400 by default.
    Otherwise it limits the verdict's text."""
    layout: Layout | None = None
    """Show a pair as two images or as one, whatever the model's own layout is."""
    image: Edit | None = None
    """Edits, which are always made in the order that is listed here."""
    attributes: bool | None = None
    """Whether to ask the attribute questions too. By default they are asked only if the condition
    leaves the prompt unchanged."""
    skip: Annotated[list[str], Listed] = []
    """The names of models or series to leave out of this condition."""

    @property
    def changes(self) -> dict[str, Any]:
        return self.model_dump(exclude={"attributes", "skip"}, exclude_none=True)

    @property
    def changes_the_prompt(self) -> bool:
        return any(getattr(self, key) is not None for key in OF_THE_PROMPT)

    @property
    def asks_attributes(self) -> bool:
        return not self.changes_the_prompt if self.attributes is None else self.attributes

    def form(self, plain: Probes) -> Form:
        """The plain scale belongs to the plain question."""
        if self.scale:
            return Form(self.scale, False)
        confidence = plain.confidence if self.confidence is None else self.confidence
        return Form(None if self.identity or confidence else plain.scale, confidence)

    def skips(self, model: Model) -> bool:
        return model.name in self.skip or model.series in self.skip

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        require_one_kind_of_evidence(self.scale, self.confidence)
        if not self.changes:
            keys = ", ".join(f"`{key}`" for key in (*OF_THE_PROMPT, "image"))
            raise ValueError(f"it changes nothing. Give it one of {keys}.")
        return self


# The conditions that a switch asks for, and that no config spells out.
BUILT_IN = {
    ALSO_STITCHED: Condition(layout="stitched"),
    FACE_ONLY: Condition(image=Edit(keep="face"), attributes=False),
}


def unswept(conditions: Mapping[str, Condition]) -> Iterator[tuple[str, Condition]]:
    """A sweep gives a condition for each of its values, such as blurred:2."""
    for name, condition in conditions.items():
        if not (condition.image and condition.image.sweeps):
            yield name, condition
            continue
        [(key, values)] = condition.image.sweeps.items()
        for value in values:
            edit = condition.image.model_copy(update={key: value})
            yield f"{name}:{value:g}", condition.model_copy(update={"image": edit})
