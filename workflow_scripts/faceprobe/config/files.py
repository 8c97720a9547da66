"""The files that a config names, wherever in it they stand."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from faceprobe.config.study import Study

FOLDERS = ("work", "dataset.root")


def named_files(study: Study) -> dict[str, Path]:
    """By their keys, such as `probes.questions`."""
    found: dict[str, Path] = {}
    _replaced(study, "", lambda key, path: found.setdefault(key, path))
    return {key: path for key, path in found.items() if key not in FOLDERS}


def with_files(study: Study, files: Mapping[str, Path]) -> Study:
    replaced: Study = _replaced(study, "", lambda key, path: files.get(key, path))
    return replaced


def _replaced(value: Any, key: str, replace: Callable[[str, Path], Path]) -> Any:
    def inner(name: object, each: Any) -> Any:
        return _replaced(each, f"{key}.{name}".removeprefix("."), replace)

    match value:
        case Path():
            return replace(key, value)
        case BaseModel():
            changed = {name: new for name, old in value if (new := inner(name, old)) != old}
            return value.model_copy(update=changed)
        case dict():
            return {name: inner(name, each) for name, each in value.items()}
        case list():
            return [inner(getattr(each, "name", place), each) for place, each in enumerate(value)]
    return value
