"""The architectures for which a library computes something else than they were trained with.

An engine's record in `config/engines.py` lists the corrections that the engine needs.
"""

from typing import Any, Literal

# `llama_taps` is only the first half of `llama`.
Correction = Literal["llama", "llama_taps", "llava", "molmo"]

# Molmo pools each four patches with one query. On a GPU, vLLM's other kernels for images take the
# number of queries for that of the keys, and so pool the wrong patches, of any image in the batch.
SAFE_POOLING = {"mm_encoder_attn_backend": "TORCH_SDPA"}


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


def needs_safe_pooling(config: dict[str, Any]) -> bool:
    """Returns whether a checkpoint with this config.json needs SAFE_POOLING in vLLM."""
    model_type = config.get("model_type")
    if model_type == "molmo2":
        # With a mask, Molmo 2 does not pool through the faulty kernels.
        return not (config.get("adapter_config") or {}).get("pooling_attention_mask")
    return model_type == "molmo"
