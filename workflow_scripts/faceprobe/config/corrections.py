"""Where a library computes something else than a model was trained with, and we correct it."""

from typing import Any, Literal

Correction = Literal["llama", "llama_taps", "llava", "molmo"]

# The engine that has each fault. docs/models.md describes them.
FAULTY_ENGINE: dict[str, str] = {
    "llama": "transformers",
    "llama_taps": "transformers",  # Only the first half of `llama`.
    "llava": "transformers",
    "molmo": "vllm",
}


def correction_for(config: dict[str, Any]) -> Correction | None:
    """Returns the correction that a checkpoint with this config.json needs."""
    model_type = config.get("model_type")
    tower_type = (config.get("vision_config") or {}).get("model_type")
    if model_type == "mllama":
        return "llama"
    if model_type == "llavaonevision1_5" or tower_type == "rice_vit":
        return "llava"
    if model_type == "molmo":
        return "molmo"
    return None
