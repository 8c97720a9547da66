"""A condition: another way to put the same pairs to a model."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, StringConstraints, Tag, model_validator

from faceprobe.config.models import Layout
from faceprobe.config.sections import Count, Section, UserPath

Part = Literal["eyes", "brows", "nose", "mouth", "face"]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Blur = Annotated[float, Field(strict=True, gt=0, le=25)]
Width = Annotated[int, Field(strict=True, ge=2)]
Angle = Annotated[float, Field(strict=True, gt=-360, lt=360)]
ONE_OR_SWEEP = Discriminator(lambda given: "sweep" if isinstance(given, list) else "value")
ONE, SWEEP = Tag("value"), Tag("sweep")
Listed = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)

SWEEPABLE = ("blur", "resize", "rotate")
OF_THE_PROMPT = (
    *("system", "identity", "instruction", "examples"),
    *("reason_first", "max_tokens", "layout"),
)
ALSO_STITCHED = "also stitched"  # The condition of that key of a model. No user's name has a space.
REASONING_TOKENS = 400


class Edit(Section):
    hide: Annotated[list[Part], Listed] = []
    """Or a list of them, to paint grey together."""
    crop: Literal["face"] | None = None
    """Cut away all that lies around the face."""
    greyscale: bool = False
    """Take the colour out."""
    blur: Annotated[Annotated[Blur, ONE] | Annotated[list[Blur], SWEEP], ONE_OR_SWEEP] | None = None
    """A Gaussian's standard deviation, in % of the image's width. A list is a sweep."""
    resize: (
        Annotated[Annotated[Width, ONE] | Annotated[list[Width], SWEEP], ONE_OR_SWEEP] | None
    ) = None
    """Shrink to this width in pixels, and enlarge again. A list is a sweep."""
    rotate: (
        Annotated[Annotated[Angle, ONE] | Annotated[list[Angle], SWEEP], ONE_OR_SWEEP] | None
    ) = None
    """Degrees anticlockwise. A list is a sweep."""
    apply_to: Literal["both", "second"] = "both"
    """Which images of a pair to edit."""

    @property
    def steps(self) -> dict[str, Any]:
        """Only what is set, so that a later kind of edit changes no stored one's key."""
        given = self.model_dump(exclude={"apply_to"}, exclude_defaults=True)
        return given | ({"hide": sorted(set(self.hide))} if self.hide else {})

    @property
    def needs_outlines(self) -> bool:
        return bool(self.hide or self.crop)

    @property
    def sweeps(self) -> dict[str, list[float]]:
        return {key: value for key in SWEEPABLE if isinstance(value := getattr(self, key), list)}

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not self.steps:
            raise ValueError("it edits nothing. Give it an edit, such as `blur: 2`.")
        if len(self.sweeps) > 1:
            raise ValueError(f"it sweeps {' and '.join(self.sweeps)}. Make a condition of each.")
        for key, values in self.sweeps.items():
            if not values or len({f"{value:g}" for value in values}) < len(values):
                raise ValueError(f"the sweep of `{key}` needs some values, each only once.")
        if 0 in self.sweeps.get("rotate", [self.rotate]):
            raise ValueError("`rotate: 0` is the plain image, which is always asked. Leave it out.")
        if "face" in self.hide and (self.crop or len(set(self.hide)) > 1):
            raise ValueError("with the `face` hidden, there is none to crop to or hide a part of.")
        return self


class Condition(Section):
    system: Text | None = None
    """A system prompt."""
    identity: Text | None = None
    """In place of `probes.identity`. Yes must mean "same"."""
    instruction: str | None = None
    """In place of `probes.instruction`."""
    examples: UserPath | None = None
    """A table of pairs of other people, which are shown first with their right answers."""
    reason_first: Text | None = None
    """What to do in a first turn. The verdict is asked for in a second."""
    max_tokens: Annotated[Count, Field(le=100_000)] | None = None
    """Of that first turn, and then 400 unless set. Without one, of the verdict."""
    layout: Layout | None = None
    """In place of the model's: a pair as two images, or as one."""
    image: Edit | None = None
    """Edits, which are always made in the order that is listed here."""
    attributes: bool | None = None
    """Whether to ask the attribute questions too. Unless set, only if the prompt is plain."""
    skip: Annotated[list[str], Listed] = []
    """The names of models that are not to be asked under it."""

    @property
    def changes(self) -> dict[str, Any]:
        return self.model_dump(exclude={"attributes", "skip"}, exclude_none=True)

    @property
    def changes_the_prompt(self) -> bool:
        return any(getattr(self, key) is not None for key in OF_THE_PROMPT)

    @property
    def asks_attributes(self) -> bool:
        return not self.changes_the_prompt if self.attributes is None else self.attributes

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.changes:
            keys = ", ".join(f"`{key}`" for key in (*OF_THE_PROMPT, "image"))
            raise ValueError(f"it changes nothing. Give it one of {keys}.")
        return self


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
