"""An entry of `models` that comes with its answers, and how its file is to be read."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from faceprobe.config.sections import Name, Scale, Section, UserPath, require_one_kind_of_evidence
from faceprobe.core.errors import suggestion

Absent = Annotated[
    Literal["wrong", "not_shown"], BeforeValidator(lambda word: re.sub("[ -]", "_", str(word)))
]
ConfidenceScale = Literal["probability", "percent"] | Scale
ROLES = (
    *("text", "model", "item", "image_a", "image_b", "confidence", "p_yes", "log_odds"),
    *("probe", "question", "variant", "condition", "seed", "truth"),
)
MEANINGS = ("same", "different", "yes", "no", "unclear")
RESPONDER_SEPARATOR = "/"  # It stands between an entry's name and that of a responder in its file.


def _as_written(value: object) -> str:
    """Returns a value as the user wrote it, before YAML made True of `yes` and a number of 1."""
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value).strip()


def _role(name: object) -> object:
    """Returns the role that a key of `columns` names, which may be by an alias."""
    name = {"observer": "model", "pair_id": "item"}.get(str(name), name)
    if name not in ROLES:
        raise ValueError(f"unknown key {name!r}. {suggestion(str(name), ROLES)}")
    return name


def _meaning(value: object) -> str:
    """Returns what a code stands for: one of MEANINGS, or a rating."""
    word = _as_written(value).lower()
    if word not in MEANINGS and not re.fullmatch(r"-?\d+(\.\d+)?", word):
        raise ValueError(f"a code means {', '.join(MEANINGS)} or a rating, and not {word!r}.")
    return word


Cell = Annotated[str, BeforeValidator(_as_written)]


class Answered(Section):
    """It is asked nothing: another lab's model, or human observers."""

    name: Name
    """Its name in tables and files."""
    answers: UserPath
    """A [table of its answers](sharing.md#answers-from-elsewhere)."""
    absent: Absent | None = None
    """How to count a pair that it has no answer for. This overrules `scoring.absent`."""
    columns: dict[Annotated[str, BeforeValidator(_role)], Cell | None] = {}
    """The [header](sharing.md#columns) of each column, or null for one to leave unread."""
    codes: dict[Cell, Annotated[str, BeforeValidator(_meaning)]] = {}
    """What each [key or button](sharing.md#codes) means, as in `{s: same, d: different}`."""
    cells: Literal["trials", "first", "last", "text"] | None = None
    """What [a cell that holds a list](sharing.md#rows-and-cells) is: several `trials`, a list whose
    `first` or `last` item counts, or a model's own `text`."""
    only: dict[Cell, Cell] = {}
    """Keep just the rows with these values, as in `{trial_type: match}`."""
    scale: Scale | None = None
    """The lowest and the highest [rating](responders.md#ratings). Higher is more alike."""
    confidence: bool = False
    """Whether its texts state a [confidence](responders.md#confidence). If that is in a column of
    its own, use `columns`."""
    confidence_scale: ConfidenceScale | None = None
    """The scale of its [column of confidence](sharing.md#confidence): `probability`, `percent`, or
    the lowest and the highest level."""
    panel: bool | None = None
    """Whether to [pool its responders](responders.md#a-panel-of-people) as one panel. By default,
    people are pooled and models are not."""

    @model_validator(mode="before")
    @classmethod
    def _named_by_its_file(cls, entry: dict[str, Any]) -> dict[str, Any]:
        stem = Path(str(entry["answers"])).stem
        name = re.sub(r"[^\w.+-]+", "_", stem, flags=re.ASCII).lstrip("._+-")
        return {"name": name or "answers"} | entry

    @model_validator(mode="after")
    def _one_kind_of_evidence(self) -> Self:
        require_one_kind_of_evidence(self.scale, self.confidence or self.columns.get("confidence"))
        if not self.scale and any(word not in MEANINGS for word in self.codes.values()):
            raise ValueError("`codes` that mean ratings need their `scale`, such as [1, 5].")
        return self


def entry_of(responder: str) -> str:
    """Returns the name of the entry of `models` that a responder belongs to."""
    return responder.partition(RESPONDER_SEPARATOR)[0]
