"""A model's entry as transformers runs it, whichever engine gives its answers."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from faceprobe.config.engines import TRANSFORMERS
from faceprobe.config.models import Model


@cache
def _catalogue() -> dict[str, dict[str, Any]]:
    entries = yaml.safe_load(Path(__file__).with_name("catalogue.yaml").read_bytes())
    return {name.lower(): entry for name, entry in entries.items()}


def for_hooks(model: Model) -> Model:
    """Returns the entry that runs a model in transformers, where its layers can take hooks.

    The catalogue may name another checkpoint of the same weights, whose chat template has another
    placeholder for an image. A model on vLLM needs no other environment, since vLLM's hold
    transformers too.
    """
    changes = dict(_catalogue().get(model.checkpoint.lower(), {}))
    if "checkpoint" in changes:
        changes["revision"] = "main"
    placeholders = changes.pop("placeholder", None)
    if placeholders and model.chat_template:
        old, new = placeholders
        changes["chat_template"] = model.chat_template.replace(old, new)
    if not model.is_remote and model.engine != TRANSFORMERS.name:
        changes |= {"engine": TRANSFORMERS.name, "engine_args": {}}
    return model.model_copy(update=changes)
