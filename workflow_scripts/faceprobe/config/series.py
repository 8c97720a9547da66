"""A glob of checkpoints or adapters, spelled out as one entry for each training step."""

import glob
import os
import re
from pathlib import Path
from typing import Any

from faceprobe.config.models import catalogue
from faceprobe.core.errors import UserError


def with_series(values: dict[str, Any]) -> dict[str, Any]:
    """Of a config that is not yet validated, and so may hold anything."""
    if not isinstance(values.get("models"), list):
        return values
    return values | {"models": [each for entry in values["models"] for each in _steps(entry)]}


def _steps(given: Any) -> list[Any]:
    entry = {"checkpoint": given} if isinstance(given, str) else given
    if not isinstance(entry, dict) or entry.get("server"):
        return [given]
    keys = [key for key in ("checkpoint", "adapter") if _is_a_glob(entry.get(key))]
    if not keys:
        return [given]
    if len(keys) > 1:
        raise UserError("A series has a glob in its `checkpoint` or in its `adapter`, not in both.")
    pattern = os.path.expanduser(os.path.expandvars(entry[keys[0]]))  # noqa: PTH111
    fixed = re.split(r"[*?\[]", pattern)[0]
    name = entry.get("name") or Path(f"{fixed}x").resolve().parent.name
    if known := catalogue().get(str(name)):  # Its steps have other names.
        entry = {"checkpoint": known["checkpoint"]} | entry
    return [
        entry | {keys[0]: folder, "name": f"{name}-{step}", "series": str(name), "step": step}
        for step, folder in sorted(_by_step(pattern, fixed).items())
    ]


def _is_a_glob(path: object) -> bool:
    return isinstance(path, str) and glob.escape(path) != path and not os.path.isdir(path)  # noqa: PTH112


def _by_step(pattern: str, fixed: str) -> dict[int, str]:
    """A folder's step is the last number in its path that differs between the folders."""
    folders = sorted(each for each in glob.glob(pattern) if Path(each).is_dir())  # noqa: PTH207
    if not folders:
        raise UserError(f"No folder matches {pattern}. Check its spelling, and where you run.")
    tail, found = re.split(r"[*?\]]", pattern)[-1], dict[int, str]()
    for folder in folders:
        varying = folder.removeprefix(fixed.rstrip("0123456789"))
        if not (numbers := re.findall(r"\d+", varying.removesuffix(tail.lstrip("0123456789")))):
            raise UserError(
                f"{pattern} matches {folder}, whose name holds no step. Narrow the glob, as in "
                "checkpoint-[0-9]*, and list that folder as a model of its own."
            )
        if (other := found.setdefault(int(numbers[-1]), folder)) != folder:
            raise UserError(f"{other} and {folder} are both step {numbers[-1]}. Narrow the glob.")
    return found
