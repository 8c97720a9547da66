"""Attention under a mask, without a copy of the keys and values for each head of the queries."""

from typing import Any

from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface


def use_attention(attention: Any, config: Any) -> None:
    """Registers an attention function with transformers, and selects it in the config."""
    name = f"sdpa_{attention.__name__.strip('_')}"
    AttentionInterface.register(name, attention)
    AttentionMaskInterface.register(name, AttentionMaskInterface()["sdpa"])
    config._attn_implementation = name


def use_text_attention(attention: Any, model: Any) -> None:
    """Selects an attention function for the text's layers, if those are transformers' own SDPA."""
    for module in model.modules():
        is_native = type(module).__module__.startswith("transformers.") and hasattr(
            module, "q_proj"
        )
        config = getattr(module, "config", None)
        is_text = is_native and config is model.config.get_text_config()
        if is_text and config and config._attn_implementation == "sdpa":
            use_attention(attention, config)
        if type(module).__name__ == "MllamaTextCrossAttention":
            module.is_causal = False  # SDPA would take it for causal wherever it gets no mask.


def grouped_attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> tuple[Any, None]:
    """Computes what SDPA does, with the heads that share their keys laid end to end as one head.

    Under a mask, transformers would copy the whole cache several times in every layer and step.
    """
    if attention_mask is None or attention_mask.shape[1] > 1 or "position_bias" in options:
        sdpa = AttentionInterface()["sdpa"]
        return sdpa(module, query, key, value, attention_mask, **options)[0], None
    rows, heads, tokens, width = query.shape
    key_heads = key.shape[1]
    mask = attention_mask[..., : key.shape[2]].expand(-1, -1, tokens, -1)
    output = scaled_dot_product_attention(
        query.reshape(rows, key_heads, -1, width),
        key,
        value,
        mask.repeat(1, 1, heads // key_heads, 1),
        scale=options.get("scaling"),
    )
    return output.reshape(rows, heads, tokens, -1).transpose(1, 2).contiguous(), None
