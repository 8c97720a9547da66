"""Makes a model faster on a CPU, by other kernels for the same arithmetic and by threads.

Cores that share one operation mostly wait for each other, so threads take separate work instead.
"""

import math
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from timeit import timeit
from typing import Any

import torch
from transformers import AttentionInterface

from faceprobe.inference.transformers_engine.attention import (
    grouped_attention,
    use_attention,
    use_text_attention,
)

MOST_ROWS = 12  # The work on the pictures of waiting rows is what a kill can lose.
BYTES_FOR_A_BATCH = 2**28  # Running out cannot be caught on a CPU, and each thread has a batch.

# oneDNN must win by this factor, so that one machine always chooses one kernel and rounds alike.
CLEAR_SPEEDUP = 1.3
ROWS_PER_BLOCK = 96
MAX_THREADS = 4


def tune_for_cpu(model: Any) -> None:
    """Replaces the model's attention, linear layers and GELU in place by faster equivalents."""
    use_text_attention(_blocked_attention, model)
    if model.dtype != torch.float32:
        return
    use_onednn = onednn_is_faster()
    for module in model.modules():
        if type(module) is torch.nn.Linear and module.weight.dtype == torch.float32:
            if use_onednn:
                module.forward = partial(_onednn_linear, module)
            else:  # BLAS multiplies faster by the same values when they are stored by column.
                module.weight.data = module.weight.data.T.contiguous().T
        elif type(module).__name__ == "GELUTanh":
            module.forward = _gelu_tanh
        elif type(module).__name__ == "Idefics3VisionEmbeddings":
            # The embeddings come transposed. The residual would stay so, and every layer copy it.
            module.register_forward_hook(lambda _, __, output: output.contiguous())
            if use_onednn:
                use_attention(_onednn_attention, model.config.vision_config)
    if use_onednn:
        _fuse_gelu(model)


def _fuse_gelu(model: Any) -> None:
    """Has oneDNN apply the GELU of SmolVLM's tower as it writes the product before it."""
    for module in model.modules():
        is_mlp = type(module).__name__ == "Idefics3VisionMLP"
        has_gelu = is_mlp and type(module.activation_fn).__name__ == "GELUTanh"
        if has_gelu and type(module.fc1) is torch.nn.Linear:
            module.fc1.forward = partial(_onednn_linear_and_gelu, module.fc1)
            module.activation_fn = torch.nn.Identity()


@cache
def onednn_is_faster() -> bool:
    """Tells whether oneDNN multiplies matrices clearly faster here than torch's default kernel.

    On AMD's recent CPUs, the default runs at half speed.
    """
    if not torch.backends.mkldnn.is_available():
        return False
    x, weights = torch.ones(2, 512, 512)
    default_seconds, onednn_seconds = [], []
    for _ in range(10):
        default_seconds.append(timeit(partial(torch.nn.functional.linear, x, weights), number=1))
        onednn_seconds.append(timeit(partial(_onednn, x, weights), number=1))
    return bool(min(default_seconds) > CLEAR_SPEEDUP * min(onednn_seconds))


def _onednn(x: Any, weights: Any, bias: Any = None) -> Any:
    """Returns `x @ weights.T + bias`, computed by oneDNN."""
    return torch.ops.mkldnn._linear_pointwise(x, weights, bias, "none", [], "")


def _onednn_linear(module: Any, x: Any) -> Any:
    return _onednn(x, module.weight, module.bias)


def _onednn_linear_and_gelu(module: Any, x: Any) -> Any:
    return torch.ops.mkldnn._linear_pointwise(x, module.weight, module.bias, "gelu", [], "tanh")


def _onednn_attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> tuple[Any, None]:
    """Computes attention over one image's patches with oneDNN, head by head.

    torch's fused kernel would multiply as slowly as its default does. It still serves for a mask
    or a batch.
    """
    if attention_mask is not None or len(query) > 1:
        sdpa = AttentionInterface()["sdpa"]
        return sdpa(module, query, key, value, attention_mask, **options)[0], None
    queries = (query * options["scaling"])[0].contiguous()
    heads = zip(queries, key[0].contiguous(), value[0].contiguous(), strict=True)
    outputs = [_onednn(_onednn(q, k).softmax(-1), v.T) for q, k, v in heads]
    return torch.stack(outputs, 1)[None], None


def _gelu_tanh(x: Any) -> Any:
    """Computes GELU's tanh approximation. (1 + tanh u) / 2 is sigmoid 2u, which is faster."""
    scale = 2 * math.sqrt(2 / math.pi)
    twice_u = torch.addcmul(x.new_tensor(scale), x, x, value=scale * 0.044715).mul_(x)
    return twice_u.sigmoid_().mul_(x)


def _blocked_attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> tuple[Any, None]:
    """Computes attention for a block of queries at a time, over only the keys that the block sees.

    Under the mask of prompts that are packed as a trie, neighbouring tokens see few of the keys.
    """
    mask = attention_mask
    causal = getattr(module, "is_causal", False)  # Llama's cross-attention has masks of its own.
    if mask is None or mask.dtype == torch.bool or not causal or query.shape[2] == 1:
        return grouped_attention(module, query, key, value, mask, **options)
    outputs = []
    blocks = zip(query.split(ROWS_PER_BLOCK, 2), mask.split(ROWS_PER_BLOCK, 2), strict=True)
    for queries, mask_rows in blocks:
        visible = (mask_rows.amax((0, 1, 2)) > torch.finfo(mask.dtype).min).nonzero()[:, 0]
        keys, values = key.index_select(2, visible), value.index_select(2, visible)
        block_mask = mask_rows.index_select(3, visible)
        outputs.append(grouped_attention(module, queries, keys, values, block_mask, **options)[0])
    return torch.cat(outputs, 1), None


def encode_tile_by_tile(tower: Any) -> None:
    """Patches SmolVLM's tower to take one tile at a time, whose work fits the processor's cache."""
    original_forward = tower.forward

    def forward(pixel_values: Any, patch_attention_mask: Any, **options: Any) -> Any:
        tiles = zip(pixel_values.split(1), patch_attention_mask.split(1), strict=True)
        outputs = [original_forward(*tile, **options) for tile in tiles]
        joined = outputs[0]
        joined.last_hidden_state = torch.cat([output.last_hidden_state for output in outputs])
        return joined

    tower.forward = forward


def is_thread_safe(model: Any) -> bool:
    """Tells whether threads can share a model. Qwen, for one, keeps a prompt's positions on it."""
    return bool(model.config.model_type == "idefics3")


@contextmanager
def thread_pool() -> Iterator[tuple[Executor, int]]:
    """Yields a pool whose threads share the calling thread's cores evenly, and their number."""
    cores = torch.get_num_threads()
    threads = min(cores, MAX_THREADS)
    # That setting holds for the thread that makes it, and for any that starts later.
    pool = ThreadPoolExecutor(
        threads, initializer=torch.set_num_threads, initargs=(cores // threads,)
    )
    try:
        yield pool, threads
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
