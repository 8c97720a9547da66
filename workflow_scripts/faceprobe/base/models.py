"""A model's entry in the config, filled in from the catalogue of known models."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import JsonValue, field_validator

from faceprobe.base.errors import suggestion
from faceprobe.base.settings import Count, Name, Resources, Section

Layout = Literal["separate", "stitched"]

DEFAULTS_BY_DEVICE = {
    "cuda": {"engine": "vllm", "dtype": "bfloat16"},
    "cpu": {"engine": "transformers", "dtype": "float32"},
}

# Arguments that faceprobe passes to an engine itself, with the key that sets each.
RESERVED_ARGUMENTS = {
    "model": "checkpoint",
    "revision": "revision",
    "dtype": "dtype",
    "trust_remote_code": "trust_remote_code",
    "mm_processor_kwargs": "processor",
    "tensor_parallel_size": "resources.gpus",
    "device_map": "device",
}


class Model(Section):
    name: Name
    checkpoint: str
    revision: str = "main"
    device: Literal["cuda", "cpu"] = "cuda"
    engine: Literal["vllm", "transformers"]
    environment: str
    dtype: Literal["bfloat16", "float16", "float32"]
    trust_remote_code: bool = False
    chat_template: str | None = None
    layout: Layout = "separate"
    max_tokens: Count = 64
    processor: dict[str, JsonValue] = {}
    engine_args: dict[str, JsonValue] = {}
    stop_if_unreadable: bool = True
    shards: Count = 1
    resources: Resources = Resources()

    @field_validator("engine_args")
    @classmethod
    def _not_reserved(cls, arguments: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in arguments.keys() & RESERVED_ARGUMENTS:
            raise ValueError(f"set {name!r} with the model's own key {RESERVED_ARGUMENTS[name]!r}.")
        return arguments


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    known: dict[str, dict[str, Any]] = yaml.safe_load(
        Path(__file__).with_name("catalogue.yaml").read_bytes()
    )
    return known


def merged(base: dict[str, Any], overlay: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge and everything else is replaced, as with Snakemake's --configfile."""
    result = dict(base)
    for key, value in overlay.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both else value
    return result


def complete_entry(entry: Any) -> Any:
    """Expand a known name, a checkpoint or a partial mapping to all that a Model needs."""
    if isinstance(entry, str):
        entry = {"checkpoint" if "/" in entry else "name": entry}
    if not isinstance(entry, dict):
        return entry
    name = str(entry.get("name") or Path(str(entry.get("checkpoint", ""))).name)
    if name in catalogue():
        if catalogue()[name].get("trust_remote_code") and "trust_remote_code" not in entry:
            raise ValueError(
                f"{name} runs Python code from its checkpoint. In its entry in the config, "
                "allow that with `trust_remote_code: true`."
            )
        entry = merged(catalogue()[name], entry)
    elif entry.keys() <= Model.model_fields.keys() - {"checkpoint"}:
        raise ValueError(
            f"{name!r} is not a known model. {suggestion(name, catalogue())} "
            "Any other model needs a `checkpoint`: a Hugging Face id or a folder."
        )
    device = "cpu" if entry.get("device") == "cpu" else "cuda"
    entry = DEFAULTS_BY_DEVICE[device] | entry
    large = (device, entry["engine"]) == ("cuda", "transformers")
    environment = "transformers-torchvision" if large else entry["engine"]
    return {"name": name, "environment": environment} | entry
