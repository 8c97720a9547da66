"""Choosing the engine of a model that the catalogue does not know, by its checkpoint's config."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from faceprobe.config.models import TRANSFORMERS_ON_A_GPU, Model, known_entry, needs_remote_code
from faceprobe.core.errors import UserError
from faceprobe.inference.checkpoints import read_config


@cache
def supported() -> dict[str, list[str]]:
    """The `architectures` that the pinned vLLM has, and the `model_types` that need no code."""
    lists: dict[str, list[str]] = yaml.safe_load(
        Path(__file__).with_name("supported.yaml").read_bytes()
    )
    return lists


def with_engine(model: Model, work: Path) -> Model:
    """It reads a few kilobytes from the Hub the first time, and from the disk after that."""
    is_open = "engine" not in model.model_fields_set
    elsewhere = model.server or "/" in model.environment  # Then the lists do not apply.
    if elsewhere or known_entry(model.name, model.checkpoint, model.engine):
        return model
    try:
        config = read_config(model.checkpoint, model.revision, work)
    except UserError:
        return model  # Its own rehearsal says why, and stops no other model.
    if _needs_remote_code(config) and not model.trust_remote_code:
        raise UserError(needs_remote_code(model.name))
    architectures = set(config.get("architectures") or [])
    if is_open and architectures and architectures.isdisjoint(supported()["architectures"]):
        choice = {"engine": "transformers", "environment": TRANSFORMERS_ON_A_GPU}
        return model.model_copy(update=choice)
    return model


def _needs_remote_code(config: dict[str, Any]) -> bool:
    """Many checkpoints keep their code after the libraries have taken the architecture in."""
    native = config.get("model_type") in supported()["model_types"]
    return "AutoConfig" in config.get("auto_map", {}) and not native
