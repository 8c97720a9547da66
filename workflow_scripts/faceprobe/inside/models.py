"""A model's entry as transformers runs it, whichever engine gives its answers."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from faceprobe.config.models import Model


@cache
def _catalogue() -> dict[str, dict[str, Any]]:
    entries = yaml.safe_load(Path(__file__).with_name("catalogue.yaml").read_bytes())
    return {name.lower(): entry for name, entry in entries.items()}


def for_hooks(model: Model) -> Model:
    """vLLM's environments hold transformers too."""
    changes = dict(_catalogue().get(model.checkpoint.lower(), {}))
    if "checkpoint" in changes:
        changes["revision"] = "main"
    if (placeholder := changes.pop("placeholder", None)) and model.chat_template:
        changes["chat_template"] = model.chat_template.replace(*placeholder)
    if model.engine == "vllm":
        changes |= {"engine": "transformers", "engine_args": {}}
    return model.model_copy(update=changes)
