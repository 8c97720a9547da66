"""The same arithmetic, arranged to run faster on a CPU."""

import platform
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface

BLOCKED = "blocked_sdpa"
ROWS_PER_BLOCK = 96
USUAL_ROWS = 256  # oneDNN lays weights out for inputs of about this many rows.


def tune_for_cpu(model: Any) -> None:
    if model.config.get_text_config()._attn_implementation == "sdpa":
        AttentionInterface.register(BLOCKED, _blocked_attention)
        AttentionMaskInterface.register(BLOCKED, AttentionMaskInterface()["sdpa"])
        model.config.get_text_config()._attn_implementation = BLOCKED
    if platform.machine() == "x86_64" and torch.backends.mkldnn.is_available():
        for module in model.modules():
            if type(module) is torch.nn.Linear and module.weight.dtype == torch.float32:
                _pack(module)


def _pack(linear: Any) -> None:
    """The usual kernel lays a weight out anew in every call, which short inputs do not repay."""
    packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), USUAL_ROWS)
    linear.forward = lambda x: torch.ops.mkldnn._linear_pointwise(
        x, packed, linear.bias, "none", [], ""
    )
    # Models read a weight's dtype and shape. Its values would only double the memory.
    hollow = linear.weight.new_full((), torch.nan).expand_as(linear.weight)
    linear.weight = torch.nn.Parameter(hollow, requires_grad=False)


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
