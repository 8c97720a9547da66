"""The files that a config names, wherever in it they stand."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from faceprobe.config.study import Study

FOLDERS = ("work", "dataset.root")


def named_files(study: Study) -> dict[str, Path]:
    """Returns the files that a config names, by their keys, such as `probes.questions`."""
    paths: dict[str, Path] = {}

    def record(key: str, path: Path) -> Path:
        return paths.setdefault(key, path)

    _replace_paths(study, "", record)
    return {key: path for key, path in paths.items() if key not in FOLDERS}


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
            yield from named_paths([child for key, child in value if key != "work"])
        case dict():
            yield from named_paths(list(value.values()))
        case list():
            for child in value:
                yield from named_paths(child)


def with_files(study: Study, files: Mapping[str, Path]) -> Study:
    """Returns a copy of the study that names these files, which are given by their keys."""
    replaced: Study = _replace_paths(study, "", lambda key, path: files.get(key, path))
    return replaced


def _replace_paths(value: Any, key: str, replace: Callable[[str, Path], Path]) -> Any:
    """Returns a copy of a config's value, with `replace(dotted key, path)` in place of each path.

    `key` is the dotted key of the value itself. A list's item goes by its name, or else its index.
    """

    def replace_in_child(name: object, child: Any) -> Any:
        return _replace_paths(child, f"{key}.{name}".removeprefix("."), replace)

    match value:
        case Path():
            return replace(key, value)
        case BaseModel():
            changed_fields = {}
            for name, old in value:
                new = replace_in_child(name, old)
                if new != old:
                    changed_fields[name] = new
            return value.model_copy(update=changed_fields)
        case dict():
            return {name: replace_in_child(name, child) for name, child in value.items()}
        case list():
            return [
                replace_in_child(getattr(child, "name", index), child)
                for index, child in enumerate(value)
            ]
    return value
