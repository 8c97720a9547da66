"""The same arithmetic, arranged to run faster on a CPU."""

import math
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface

BLOCKED = "blocked_sdpa"
ROWS_PER_BLOCK = 96


def tune_for_cpu(model: Any) -> None:
    if model.config.get_text_config()._attn_implementation == "sdpa":
        AttentionInterface.register(BLOCKED, _blocked_attention)
        AttentionMaskInterface.register(BLOCKED, AttentionMaskInterface()["sdpa"])
        model.config.get_text_config()._attn_implementation = BLOCKED
    if model.dtype != torch.float32:
        return
    for module in model.modules():
        if type(module) is torch.nn.Linear and module.weight.dtype == torch.float32:
            # The same values, stored by column, which BLAS multiplies by faster.
            module.weight.data = module.weight.data.T.contiguous().T
        elif type(module).__name__ == "GELUTanh":
            module.forward = _gelu_tanh
        elif type(module).__name__ == "Idefics3VisionEmbeddings":
            # They come transposed. The residual would stay so, and be copied in every layer.
            module.register_forward_hook(lambda _, __, output: output.contiguous())


def _gelu_tanh(x: Any) -> Any:
    """(1 + tanh u) / 2 is sigmoid 2u, which torch computes faster."""
    scale = 2 * math.sqrt(2 / math.pi)
    return (
        torch.addcmul(x.new_tensor(scale), x, x, value=scale * 0.044715).mul_(x).sigmoid_().mul_(x)
    )


def _blocked_attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> tuple[Any, None]:
    """Under a trie's mask, neighbouring tokens see few of the keys. The rest are not scored."""
    sdpa, mask = AttentionInterface()["sdpa"], attention_mask
    causal = getattr(module, "is_causal", False)  # Llama's cross-attention has masks of its own.
    if mask is None or mask.dtype == torch.bool or mask.shape[:2] != (1, 1) or not causal:
        return sdpa(module, query, key, value, mask, **options)[0], None
    blocks = []
    for queries, rows in zip(
        *(each.split(ROWS_PER_BLOCK, 2) for each in (query, mask)), strict=True
    ):
        seen = (rows[0, 0].amax(0) > torch.finfo(mask.dtype).min).nonzero()[:, 0]
        keys, values = key.index_select(2, seen), value.index_select(2, seen)
        blocks.append(sdpa(module, queries, keys, values, rows.index_select(3, seen), **options)[0])
    return torch.cat(blocks, 1), None
