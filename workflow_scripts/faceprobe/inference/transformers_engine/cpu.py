"""The same arithmetic, arranged to run faster on a CPU."""

import math
from functools import cache, partial
from timeit import timeit
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface

CLEARLY = 1.3  # So that one machine always chooses one kernel, and so rounds alike.
ROWS_PER_BLOCK = 96


def tune_for_cpu(model: Any) -> None:
    is_native = type(model).__module__.startswith("transformers.")
    if is_native and model.config.get_text_config()._attn_implementation == "sdpa":
        _attend_with(_blocked_attention, model.config.get_text_config())
    if model.dtype != torch.float32:
        return
    faster = onednn_is_faster()
    for module in model.modules():
        if type(module) is torch.nn.Linear and module.weight.dtype == torch.float32:
            if faster:
                module.forward = partial(_onednn_linear, module)
            else:  # The same values, stored by column, which BLAS multiplies by faster.
                module.weight.data = module.weight.data.T.contiguous().T
        elif type(module).__name__ == "GELUTanh":
            module.forward = _gelu_tanh
        elif type(module).__name__ == "Idefics3VisionEmbeddings":
            # They come transposed. The residual would stay so, and be copied in every layer.
            module.register_forward_hook(lambda _, __, output: output.contiguous())
            if faster:
                _attend_with(_onednn_attention, model.config.vision_config)


@cache
def onednn_is_faster() -> bool:
    """Than torch's default, which on AMD's recent CPUs runs at half of its rate."""
    if not torch.backends.mkldnn.is_available():
        return False
    x, weights = torch.ones(2, 512, 512)
    kernels = torch.nn.functional.linear, _onednn
    times = [[timeit(partial(k, x, weights), number=1) for k in kernels] for _ in range(10)]
    default, onednn = map(min, zip(*times, strict=True))
    return bool(default > CLEARLY * onednn)


def _onednn(x: Any, weights: Any, bias: Any = None) -> Any:
    return torch.ops.mkldnn._linear_pointwise(x, weights, bias, "none", [], "")


def _onednn_linear(module: Any, x: Any) -> Any:
    return _onednn(x, module.weight, module.bias)


def _onednn_attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> tuple[Any, None]:
    """Of an image's patches, head by head. torch's fused kernel multiplies as its default does."""
    if attention_mask is not None or len(query) > 1:
        sdpa = AttentionInterface()["sdpa"]
        return sdpa(module, query, key, value, attention_mask, **options)[0], None
    heads = zip(*(x[0].contiguous() for x in (query * options["scaling"], key, value)), strict=True)
    return torch.stack([_onednn(_onednn(q, k).softmax(-1), v.T) for q, k, v in heads], 1)[
        None
    ], None


def _attend_with(attention: Any, config: Any) -> None:
    name = f"sdpa{attention.__name__}"
    AttentionInterface.register(name, attention)
    AttentionMaskInterface.register(name, AttentionMaskInterface()["sdpa"])
    config._attn_implementation = name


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
