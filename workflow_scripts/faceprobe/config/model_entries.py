"""Turns what a user lists under `models` into complete entries.

A known model is filled in from catalogue.yaml. A glob becomes one entry for each training step.
"""

import glob
import os
import re
from functools import cache
from pathlib import Path
from string import digits
from typing import Any

import yaml

from faceprobe.config.engines import ENGINES, OPENAI, TRANSFORMERS, VLLM
from faceprobe.config.imported import Answered
from faceprobe.config.models import ARGUMENTS, Model, without_nulls
from faceprobe.core.errors import UserError, suggestion

DEFAULTS_BY_DEVICE = {
    "cuda": {"dtype": "bfloat16"},
    "cpu": {"engine": TRANSFORMERS.name, "dtype": "float32"},
}
SERVER_DEFAULTS = {
    "engine": OPENAI.name,
    "environment": OPENAI.environment,
    "device": "cpu",
    "dtype": "bfloat16",
}
HUB_PAGE = re.compile(r"^(?:https?://)?(?:huggingface\.co|hf\.co)/([^/]+/[^/]+)/?$")


def validated_entry(entry: Any) -> Any:
    """Validates an entry as imported answers or as a model.

    The kind is settled first, so that an error names no key of the other kind.
    """
    if isinstance(entry, Answered | Model):
        return entry
    if isinstance(entry, dict) and "answers" in entry:
        return Answered.model_validate(entry)
    return Model.model_validate(complete_entry(entry))


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    """Returns the entries of the known models, by their names."""
    known: dict[str, dict[str, Any]] = yaml.safe_load(
        Path(__file__).with_name("catalogue.yaml").read_bytes()
    )
    return known


def known_entry(name: str, checkpoint: str, engine: object) -> dict[str, Any] | None:
    """Returns the catalogue's entry of that name, or else the one with that Hugging Face id.

    An entry that matches only by its id must be for `engine`, unless `engine` is None.
    """
    if name in catalogue():
        return catalogue()[name]
    for entry in catalogue().values():
        if entry["checkpoint"].lower() == checkpoint.lower():
            with_defaults = DEFAULTS_BY_DEVICE[entry.get("device", "cuda")] | entry
            catalogued_engine = with_defaults.get("engine") or VLLM.name
            return entry if engine in (None, catalogued_engine) else None
    return None


def complete_entry(entry: Any) -> Any:
    """Expands a known name, a checkpoint or a partial mapping to all that a Model needs."""
    if isinstance(entry, str):
        entry = {"checkpoint" if "/" in entry else "name": entry}
    if not isinstance(entry, dict):
        return entry  # Validation says what is wrong with it.
    checkpoint = HUB_PAGE.sub(r"\1", str(entry.get("checkpoint", "")))
    name = str(entry.get("name") or Path(str(entry.get("adapter") or checkpoint)).name)
    if entry.get("server") is not None:  # A server has its own names, so no catalogue applies.
        return SERVER_DEFAULTS | {"name": name} | entry
    if isinstance(entry.get("checkpoint"), str):
        entry = entry | {"checkpoint": checkpoint}

    known = known_entry(name, checkpoint, entry.get("engine"))
    if checkpoint and not known:  # A fine-tune needs the settings of the model that it came from.
        known = known_entry("", str(entry.get("processor_from")), entry.get("engine"))
    if known:
        if known.get("trust_remote_code") and "trust_remote_code" not in entry:
            raise ValueError(remote_code_message(name))
        entry = _over_catalogue_entry(known, entry)
    elif entry.keys() <= Model.model_fields.keys() - {"checkpoint"}:
        raise ValueError(
            f"{name!r} is not a known model. {suggestion(name, catalogue())} "
            "Any other model needs a `checkpoint`: a Hugging Face id or a folder."
        )
    return {"name": name} | _with_engine_defaults(entry, is_known=bool(known))


def _with_engine_defaults(entry: dict[str, Any], is_known: bool) -> dict[str, Any]:
    """Adds the default precision, engine and environment to a local model's entry.

    `engine` stays unset where nothing speaks for one, to be chosen by the checkpoint's config.
    """
    device = "cpu" if entry.get("device") == "cpu" else "cuda"
    entry = DEFAULTS_BY_DEVICE[device] | entry
    if is_known or entry.keys() & {"environment", "engine_args"}:
        entry = {"engine": VLLM.name} | entry
    engine = entry.get("engine", VLLM.name)
    if isinstance(engine, str) and engine in ENGINES:
        return {"environment": ENGINES[engine].default_environment(device)} | entry
    return {"environment": engine} | entry  # Validation refuses the unknown engine.


def _over_catalogue_entry(known: dict[str, Any], entry: dict[str, Any]) -> dict[str, Any]:
    """Lays a user's entry over the catalogue's. A null removes what the catalogue sets.

    Laying the result over the catalogue's entry again changes nothing.
    """
    result = merged(known, entry)
    for key in (known.keys() & entry.keys()) - {"chat_template"}:
        if entry[key] is None and key in ARGUMENTS:
            result[key] = dict.fromkeys(known[key])
        elif entry[key] is None:
            del result[key]
        elif key == "resources" and isinstance(entry[key], dict):
            result[key] = without_nulls(result[key])
    return result


def merged(base: dict[str, Any], overlay: dict[str, Any]) -> dict[str, Any]:
    """Lays `overlay` over `base` as Snakemake's --configfile does: only mappings are merged."""
    result = dict(base)
    for key, value in overlay.items():
        both_are_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_are_mappings else value
    return result


def remote_code_message(name: str) -> str:
    return (
        f"{name} runs Python code from its checkpoint. In its entry in the config, "
        "allow that with `trust_remote_code: true`."
    )


def with_series(values: dict[str, Any]) -> dict[str, Any]:
    """Returns a config in which each glob of `models` is replaced by one entry for each step.

    The config is not yet validated, and so may hold anything.
    """
    if not isinstance(values.get("models"), list):
        return values
    entries = []
    for entry in values["models"]:
        entries += _series_entries(entry)
    return values | {"models": entries}


def _series_entries(written: Any) -> list[Any]:
    """Returns an entry for each folder that an entry's glob matches, or else the entry itself."""
    entry = {"checkpoint": written} if isinstance(written, str) else written
    if not isinstance(entry, dict) or entry.get("server"):
        return [written]
    glob_keys = [key for key in ("checkpoint", "adapter") if _is_a_glob(entry.get(key))]
    if not glob_keys:
        return [written]
    if len(glob_keys) > 1:
        raise UserError("A series has a glob in its `checkpoint` or in its `adapter`, not in both.")
    [key] = glob_keys
    pattern = os.path.expanduser(os.path.expandvars(entry[key]))  # noqa: PTH111
    prefix = re.split(r"[*?\[]", pattern)[0]
    # The default name is that of the folder in which the glob starts. The "x" stands for a match.
    name = entry.get("name") or Path(f"{prefix}x").resolve().parent.name
    if known := catalogue().get(str(name)):  # The steps get names that the catalogue lacks.
        entry = {"checkpoint": known["checkpoint"]} | entry
    return [
        entry | {key: folder, "name": f"{name}-{step}", "series": str(name), "step": step}
        for step, folder in sorted(_folders_by_step(pattern, prefix).items())
    ]


def _is_a_glob(path: object) -> bool:
    return isinstance(path, str) and glob.escape(path) != path and not os.path.isdir(path)  # noqa: PTH112


def _folders_by_step(pattern: str, prefix: str) -> dict[int, str]:
    """Returns the folders that match a glob, by their training steps.

    `prefix` is the glob's text before its first wildcard. A folder's step is the last number in
    the part of its path that the wildcards match, with any digits that adjoin that part.
    """
    folders = sorted(path for path in glob.glob(pattern) if Path(path).is_dir())  # noqa: PTH207
    if not folders:
        raise UserError(f"No folder matches {pattern}. Check its spelling, and where you run.")
    suffix = re.split(r"[*?\]]", pattern)[-1]
    by_step: dict[int, str] = {}
    for folder in folders:
        varying = folder.removeprefix(prefix.rstrip(digits)).removesuffix(suffix.lstrip(digits))
        numbers = re.findall(r"\d+", varying)
        if not numbers:
            raise UserError(
                f"{pattern} matches {folder}, whose name holds no step. Narrow the glob, as in "
                "checkpoint-[0-9]*, and list that folder as a model of its own."
            )
        other = by_step.setdefault(int(numbers[-1]), folder)
        if other != folder:
            raise UserError(f"{other} and {folder} are both step {numbers[-1]}. Narrow the glob.")
    return by_step
