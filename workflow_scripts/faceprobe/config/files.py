"""The files that a config names, wherever in it they stand."""

import os
from collections.abc import Callable, Iterator, Mapping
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


def named_paths(value: object) -> Iterator[Path]:
    """Yields every path in a config, and every text in it that is the path of something.

    A checkpoint, an adapter, a pack or an engine's argument may be a folder or a name.
    """
    match value:
        case Path():
            yield value
        case str() if value and os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111
            yield Path(value).expanduser()
        case BaseModel():
            yield from named_paths([each for key, each in value if key != "work"])
        case dict():
            yield from named_paths(list(value.values()))
        case list():
            for each in value:
                yield from named_paths(each)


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
