"""Cutting a study down to the settings that a step may read, and turning those into a key."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from faceprobe.config.servers import Server

Section = TypeVar("Section", bound=BaseModel)

# These say where and how a job runs, and never what it finds. No key covers them.
HOW_IT_RUNS = {"work", "cluster", "resources", "shards", "stop_if_unreadable", "rehearse"}


def with_only(section: Section, keys: Collection[str]) -> Section:
    """Returns a copy with only these fields. A key such as `pairs.seed` keeps an inner one."""
    copy = section.model_copy()
    for name, value in section:
        if name in keys:
            continue
        inner_keys = [key.removeprefix(f"{name}.") for key in keys if key.startswith(f"{name}.")]
        if inner_keys:
            vars(copy)[name] = with_only(value, inner_keys)
        else:
            del vars(copy)[name]
    return copy


def plain_values(value: Any, of_path: Callable[[Path], object]) -> Any:
    """Returns settings as JSON values for a key, without those that only say how a job runs."""
    match value:
        case Path():
            return of_path(value)
        case Server():
            return [*value.identity, value.may_blur]
        case BaseModel():
            fields = {name: field for name, field in value if name not in HOW_IT_RUNS}
            return plain_values(fields, of_path)
        case dict():  # Its order is kept, since that is the order of the tables' rows.
            return [[name, plain_values(item, of_path)] for name, item in value.items()]
        case list():
            return [plain_values(item, of_path) for item in value]
    return value
