"""What the sections of the config share: strictness, and the resources of a job."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_serializer,
    model_validator,
)

from faceprobe.core.digests import file_digest
from faceprobe.core.errors import suggestion
from faceprobe.core.user_code import needs_two_arguments


def _safe_name(value: object) -> str:
    if isinstance(value, bool | float):  # As --config makes 1.1 of 1.10.
        raise ValueError(f"it was read as {value!r}, not as a name. Put it in quotes.")
    name = "" if value is None else str(value)
    if not (
        name.isascii() and name[:1].isalnum() and all(c.isalnum() or c in "._+-" for c in name)
    ):
        raise ValueError(
            f"{name!r} becomes a file name, so it may hold only letters, digits and . _ + -, "
            "and must start with a letter or a digit."
        )
    return name


def with_variables(path: str) -> str:
    """With $SCRATCH or ${SCRATCH} filled in, as a shell would."""
    if not (names := re.findall(r"\$\{?([A-Za-z_]\w*)", path)):
        return path
    filled, exists = os.path.expandvars(path), os.path.lexists(path)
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


def _expanded(path: Path) -> Path:
    """Path's own expanduser raises for a name such as ~draft.csv."""
    return Path(os.path.expanduser(with_variables(str(path))))  # noqa: PTH111


def require_one_kind_of_evidence(scale: object, confidence: object) -> None:
    if scale and confidence:
        raise ValueError("a rating is its own confidence. Keep `scale` or `confidence`.")


def _rising(ends: tuple[int, int]) -> tuple[int, int]:
    if not -100 <= ends[0] < ends[1] <= 100:
        raise ValueError("give its lowest rating and then its highest, up to 100, as in [1, 7].")
    return ends


Name = Annotated[str, BeforeValidator(_safe_name)]
PathOrName = Annotated[str, AfterValidator(with_variables)]
UserPath = Annotated[Path, AfterValidator(_expanded)]
Count = Annotated[int, Field(strict=True, ge=1)]
Scale = Annotated[tuple[int, int], AfterValidator(_rising)]
Listed = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
GpuType = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.+-]*$", coerce_numbers_to_str=True)]


class Section(BaseModel):
    """A mapping in the config. An unknown key is an error that suggests the nearest known one."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(str(key), cls.model_fields)}")
        return given


class Function(BaseModel):
    """A function in a user's own file, which a config names as FILE:NAME."""

    model_config = ConfigDict(frozen=True)

    file: UserPath
    name: str
    returns: str | None = None  # A digest of what an edit gives for a sample, once it is tried.

    @model_validator(mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        if isinstance(given, cls):
            return given
        file, _, name = (part.strip() for part in str(given).rpartition(":"))
        if not (file and name.isidentifier()):
            raise ValueError(f'name a file and its function, as "mine.py:flipped", not {given!r}.')
        return {"file": file, "name": name}

    @model_serializer
    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    @property
    def digest(self) -> str:
        return file_digest(self.file)

    @property
    def takes_landmarks(self) -> bool:
        """Whether this edit takes the face's landmarks as a second argument."""
        return needs_two_arguments(self.file, self.name)


class Resources(Section):
    """What one job asks the cluster for. None of it can change a result."""

    gpus: Annotated[int, Field(strict=True, ge=0)] | None = None
    """The GPUs for each job, all on one node. The default is 1, or 0 with `device: cpu`."""
    cpus: Count = 8
    """The CPU cores for each job."""
    memory_gb: Count = 48
    """The main memory for each job."""
    minutes: Count = 60
    """The time limit of each job."""
    partition: str | None = None
    """The partition for these jobs, in place of `cluster.partition`."""
    gpu_type: GpuType | None = None
    """The kind of GPU for these jobs, in place of `cluster.gpu_type`."""

    def gpus_on(self, device: str) -> int:
        return int(device != "cpu") if self.gpus is None else self.gpus
