"""A condition: another way to put the same pairs to a model. Three conditions are built in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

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

# The keys of a condition that change the prompt.
OF_THE_PROMPT = (
    *("system", "identity", "scale", "confidence", "instruction", "examples"),
    *("reason_first", "max_tokens", "layout"),
)
ALSO_STITCHED = "also stitched"  # No condition of a user's can have a space in its name.
FACE_ONLY = "face_only"
TRANSPLANT_NAME = "transplant"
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
        """The keys that this condition sets to change the prompt or the images, with values."""
        return self.model_dump(exclude={"attributes", "skip"}, exclude_none=True)

    @property
    def changes_the_prompt(self) -> bool:
        return any(getattr(self, key) is not None for key in OF_THE_PROMPT)

    @property
    def asks_attributes(self) -> bool:
        return not self.changes_the_prompt if self.attributes is None else self.attributes

    def form(self, plain: Probes) -> Form:
        """Returns the form that answers take under this condition, given the baseline's probes.

        The baseline's rating scale holds only for the baseline's question with no confidence.
        """
        if self.scale:
            return Form(scale=self.scale, confidence=False)
        confidence = plain.confidence if self.confidence is None else self.confidence
        if self.identity or confidence:
            return Form(scale=None, confidence=confidence)
        return Form(scale=plain.scale, confidence=confidence)

    def skips(self, model: Model) -> bool:
        return model.name in self.skip or model.series in self.skip

    @model_validator(mode="after")
    def _require_a_change(self) -> Self:
        require_one_kind_of_evidence(self.scale, self.confidence)
        if not self.changes:
            keys = ", ".join(f"`{key}`" for key in (*OF_THE_PROMPT, "image"))
            raise ValueError(f"it changes nothing. Give it one of {keys}.")
        return self


@dataclass(frozen=True)
class BuiltInCondition:
    """A condition that a switch turns on, and that no config spells out."""

    name: str
    switch: str
    switch_in: Literal["controls", "model"]  # The part of the config that has the switch as a key.
    condition: Condition | None  # None if each pair gets images and probes of its own.
    needs_edited_images: bool = False
    needs_donors: bool = False  # Other photographs of the dataset, to graft parts from.
    dropped_without_the_pack: bool = False  # Whether the embedder's fallback turns it off.

    def is_on(self, controls: Mapping[str, bool], model: Model | None) -> bool:
        if self.switch_in == "controls":
            return controls.get(self.switch, False)
        return model is not None and getattr(model, self.switch)


BUILT_IN_CONDITIONS = [
    BuiltInCondition(
        ALSO_STITCHED,
        switch="also_stitched",
        switch_in="model",
        condition=Condition(layout="stitched"),
    ),
    BuiltInCondition(
        FACE_ONLY,
        switch=FACE_ONLY,
        switch_in="controls",
        condition=Condition(image=Edit(keep="face"), attributes=False),
        needs_edited_images=True,
        dropped_without_the_pack=True,
    ),
    BuiltInCondition(
        TRANSPLANT_NAME,
        switch=TRANSPLANT_NAME,
        switch_in="controls",
        condition=None,
        needs_edited_images=True,
        needs_donors=True,
    ),
]


def built_ins_switched_on(
    controls: Mapping[str, bool], model: Model | None = None
) -> list[BuiltInCondition]:
    """Returns the built-in conditions that the controls turn on, and the model if one is given."""
    return [built_in for built_in in BUILT_IN_CONDITIONS if built_in.is_on(controls, model)]


def conditions_by_name(built_ins: Iterable[BuiltInCondition]) -> dict[str, Condition]:
    """Returns the `Condition` of each built-in that has one. The transplant has none."""
    return {built_in.name: built_in.condition for built_in in built_ins if built_in.condition}


BUILT_IN = conditions_by_name(BUILT_IN_CONDITIONS)


def expand_sweeps(conditions: Mapping[str, Condition]) -> dict[str, Condition]:
    """Returns the conditions with each sweep replaced by a condition for each of its values.

    A condition `blurred` with `blur: [2, 4]` becomes `blurred:2` and `blurred:4`.
    """
    expanded = {}
    for name, condition in conditions.items():
        if not (condition.image and condition.image.sweeps):
            expanded[name] = condition
            continue
        [(key, values)] = condition.image.sweeps.items()
        for value in values:
            edit = condition.image.model_copy(update={key: value})
            expanded[f"{name}:{value:g}"] = condition.model_copy(update={"image": edit})
    return expanded
