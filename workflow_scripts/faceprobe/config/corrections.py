"""Where a library computes something else than a model was trained with, and we correct it."""

from typing import Any, Literal

Correction = Literal["llama_taps", "llava_pairs", "molmo_patch_embedding"]

# The engine that has each fault. docs/models.md describes them.
FAULTY_ENGINE: dict[str, str] = {
    "llama_taps": "transformers",
    "llava_pairs": "transformers",
    "molmo_patch_embedding": "vllm",
}


def correction_for(config: dict[str, Any]) -> Correction | None:
    """Returns the correction that a checkpoint with this config.json needs."""
    model_type = config.get("model_type")
    tower_type = (config.get("vision_config") or {}).get("model_type")
    if model_type == "mllama":
        return "llama_taps"
    if model_type == "llavaonevision1_5" or tower_type == "rice_vit":
        return "llava_pairs"
    if model_type == "molmo":
        return "molmo_patch_embedding"
    return None
