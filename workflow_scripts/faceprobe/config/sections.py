"""What the sections of the config share: strict keys, types of values, and a check for secrets."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_serializer,
    model_validator,
)

from faceprobe.core.digests import file_digest
from faceprobe.core.errors import suggestion
from faceprobe.core.user_code import needs_two_arguments


def _safe_name(value: object) -> str:
    """Returns the value as a name that can be a file's, or raises a ValueError."""
    if isinstance(value, bool | float):  # --config reads the name 1.10 as the number 1.1.
        raise ValueError(f"it was read as {value!r}, not as a name. Put it in quotes.")
    name = "" if value is None else str(value)
    has_safe_characters = all(character.isalnum() or character in "._+-" for character in name)
    if not (name.isascii() and name[:1].isalnum() and has_safe_characters):
        raise ValueError(
            f"{name!r} becomes a file name, so it may hold only letters, digits and . _ + -, "
            "and must start with a letter or a digit."
        )
    return name


def expand_variables(path: str) -> str:
    """Returns the path with variables such as $SCRATCH or ${SCRATCH} filled in, as by a shell."""
    if not (names := re.findall(r"\$\{?([A-Za-z_]\w*)", path)):
        return path
    filled = os.path.expandvars(path)
    exists = os.path.lexists(path)
    if filled != path and exists:
        raise ValueError(
            f"{path!r} stands for {filled}, but also exists by that name. Move it there."
        )
    unset = [name for name in names if not os.environ.get(name)]
    if unset and not exists:
        raise ValueError(
            f"the environment variable {unset[0]} is not set. Set it, or write the path out."
        )
    return filled


def _expand_path(path: Path) -> Path:
    """Returns the path with its variables and a leading ~ filled in.

    Path's own expanduser would raise for a name such as ~draft.csv.
    """
    return Path(os.path.expanduser(expand_variables(str(path))))  # noqa: PTH111


def how_to_undo(undoings: Sequence[str]) -> str:
    """Says how to be rid of settings, which the user's own file may have only inherited."""
    lines = " and ".join(f"`{undoing}`" for undoing in undoings)
    return f"A setting carries over from earlier config files, so write {lines} in the last one."


def require_one_kind_of_evidence(scale: object, confidence: object) -> None:
    if scale and confidence:
        raise ValueError("a rating is its own confidence. Keep `scale` or `confidence`.")


def _require_rising_scale(ends: tuple[int, int]) -> tuple[int, int]:
    if not -100 <= ends[0] < ends[1] <= 100:
        raise ValueError("give its lowest rating and then its highest, up to 100, as in [1, 7].")
    return ends


Name = Annotated[str, BeforeValidator(_safe_name)]
PathOrName = Annotated[str, AfterValidator(expand_variables)]
UserPath = Annotated[Path, AfterValidator(_expand_path)]
Proportion = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(strict=True, ge=1)]
Scale = Annotated[tuple[int, int], AfterValidator(_require_rising_scale)]
Listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
GpuType = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.+-]*$", coerce_numbers_to_str=True)]


class Section(BaseModel):
    """A mapping in the config. An unknown key is an error that suggests the nearest known one."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        for key in values:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(str(key), cls.model_fields)}")
        return values


class Function(BaseModel):
    """A function in a user's own file, which a config names as FILE:NAME."""

    model_config = ConfigDict(frozen=True)

    file: UserPath
    name: str
    returns: str | None = None  # The digest of an edit's output on sample images, once known.

    @model_validator(mode="before")
    @classmethod
    def _split_file_and_name(cls, value: Any) -> Any:
        """Splits a text of the form FILE:NAME into the fields `file` and `name`."""
        if isinstance(value, cls):
            return value
        file, _, name = (part.strip() for part in str(value).rpartition(":"))
        if not (file and name.isidentifier()):
            raise ValueError(f'name a file and its function, as "mine.py:flipped", not {value!r}.')
        return {"file": file, "name": name}

    @model_serializer
    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    @property
    def digest(self) -> str:
        return file_digest(self.file)

    @property
    def takes_landmarks(self) -> bool:
        """Tells whether this edit takes the face's landmarks as a second argument."""
        return needs_two_arguments(self.file, self.name)


# Keys and tokens do not belong in a config, which is copied into every report and launch.
A_SECRETS_NAME = re.compile(
    r"^(?:key|token|auth|cookie)$|(?:api|access|secret|subscription)[-_]?key$|secret$|password$"
    r"|(?:hf|hub|auth|api|access|bearer|session)[-_]?token$|authorization$|credentials?$",
    re.IGNORECASE,
)
A_SECRET = re.compile(r"\b(?:sk-|hf_|gsk_|xai-|AIza)[\w-]{16,}|^Bearer \S|://[^/\s]+:[^/\s]+@")


def secrets_in(value: JsonValue, name: str = "") -> Iterator[str]:
    """Yields the key of each text, at any depth in the value, that looks like a secret."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from secrets_in(child, key)
    elif isinstance(value, list):
        for child in value:
            yield from secrets_in(child, name)
    elif isinstance(value, str) and (A_SECRETS_NAME.search(name) or A_SECRET.search(value)):
        yield name
