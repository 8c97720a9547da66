"""The edits of an image. Each is one field: its function, its phrase, and whether it sweeps."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Discriminator, Field, Tag, model_validator

from faceprobe.config.sections import Function, Listed, Section

Value = TypeVar("Value")
# One value, or a list of them, each of which becomes a condition of its own.
Sweep = Annotated[
    Annotated[Value, Tag("value")] | Annotated[list[Value], Tag("sweep")],
    Discriminator(lambda value: "sweep" if isinstance(value, list) else "value"),
]
Part = Literal["eyes", "brows", "nose", "mouth", "face"]
Parts = Annotated[list[Part], Listed]
Blur = Annotated[float, Field(strict=True, gt=0, le=25)]
Width = Annotated[int, Field(strict=True, ge=2)]
Angle = Annotated[float, Field(strict=True, gt=-360, lt=360)]
Quality = Annotated[int, Field(strict=True, ge=1, le=100)]


@dataclass(frozen=True)
class Kind:
    """What a field of `Edit` declares about its kind of edit."""

    function: str  # The name of the edit's function in stimuli/edits.py.
    phrase: str  # How the methods paragraph describes the edit, with {} for the value.
    needs_outlines: bool = False


class Edit(Section):
    """The edits are made in the order of these fields."""

    hide: Annotated[Parts, Kind("hidden", "painted grey over the {}", needs_outlines=True)] = []
    """A part to paint grey, or a list of parts to paint grey together."""
    keep: Annotated[
        Literal["face"] | None, Kind("kept", "painted grey outside the face", needs_outlines=True)
    ] = None
    """Paint grey all that lies around the face."""
    crop: Annotated[
        Literal["face"] | None, Kind("cropped", "cropped to the face", needs_outlines=True)
    ] = None
    """Cut away all that lies around the face."""
    greyscale: Annotated[bool, Kind("in_greyscale", "in greyscale")] = False
    """Take the colour out."""
    negative: Annotated[bool, Kind("inverted", "as negatives")] = False
    """Invert every colour, as in a photographic negative."""
    blur: Annotated[Sweep[Blur] | None, Kind("blurred", "blurred by {}% of the width")] = None
    """Blur by a Gaussian with this standard deviation, in % of the image's width. A list is a
    sweep."""
    resize: Annotated[Sweep[Width] | None, Kind("coarsened", "reduced to a width of {} pixels")] = (
        None
    )
    """Shrink to this width in pixels, and enlarge again. A list is a sweep."""
    rotate: Annotated[Sweep[Angle] | None, Kind("rotated", "rotated by {} degrees")] = None
    """Rotate anticlockwise by this many degrees. A list is a sweep."""
    jpeg: Annotated[
        Sweep[Quality] | None, Kind("compressed", "compressed as JPEG at quality {}")
    ] = None
    """Compress at this quality, from 1 to 100. A list is a sweep."""
    custom: Annotated[Function | None, Kind("by_the_user", "edited by our function {}")] = None
    """[Your own edit](extending.md#an-edit-of-your-own), as `FILE:FUNCTION`."""
    apply_to: Literal["both", "second"] = "both"
    """Which images of a pair to edit."""

    @property
    def steps(self) -> dict[str, Any]:
        """The value of each edit that is set, in the order in which the edits are made.

        Unset edits are left out, so that adding a kind of edit changes no stored image's key.
        """
        steps = {
            name: getattr(self, name)
            for name in KINDS
            if getattr(self, name) != Edit.model_fields[name].default
        }
        if self.hide:
            steps["hide"] = sorted(set(self.hide))
        return steps

    @property
    def reads_outline(self) -> bool:
        """Tells whether any step reads the 106 landmarks that outline the parts of a face."""
        return any(KINDS[name].needs_outlines for name in self.steps)

    @property
    def needs_outlines(self) -> bool:
        """Tells whether faces must be outlined for this edit, whatever the embedder is.

        That also finds the five landmarks which a user's function may take.
        """
        return self.reads_outline or bool(self.custom and self.custom.takes_landmarks)

    @property
    def sweeps(self) -> dict[str, list[float]]:
        """The values of each step that is a sweep. The list in `hide` is parts, and no sweep."""
        lists = {name: value for name, value in self.steps.items() if isinstance(value, list)}
        return {name: values for name, values in lists.items() if name != "hide"}

    @model_validator(mode="after")
    def _require_a_meaningful_edit(self) -> Self:
        if not self.steps:
            raise ValueError("it edits nothing. Give it an edit, such as `blur: 2`.")
        if len(self.sweeps) > 1:
            raise ValueError(f"it sweeps {' and '.join(self.sweeps)}. Make a condition of each.")
        for key, values in self.sweeps.items():
            if not values or len({f"{value:g}" for value in values}) < len(values):
                raise ValueError(f"the sweep of `{key}` needs some values, each only once.")
        if 0 in self.sweeps.get("rotate", [self.rotate]):
            raise ValueError("`rotate: 0` is the plain image, which is always asked. Leave it out.")
        if "face" in self.hide and (self.keep or self.crop or len(set(self.hide)) > 1):
            raise ValueError(
                "with the `face` hidden, there is none to keep, crop to or hide a part of."
            )
        return self


KINDS = {
    name: kind
    for name, field in Edit.model_fields.items()
    for kind in field.metadata
    if isinstance(kind, Kind)
}
