"""Makes a model faster on a CPU, by other kernels for the same arithmetic and by threads.

Cores that share one operation mostly wait for each other, so threads take separate work instead.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from timeit import timeit
from typing import Any, TypeVar

import torch
from transformers import AttentionInterface, AttentionMaskInterface

from faceprobe.inference.engine import Answer, PromptGroup

Item = TypeVar("Item")
Result = TypeVar("Result")

# oneDNN must win by this factor, so that one machine always chooses one kernel and rounds alike.
CLEAR_SPEEDUP = 1.3
ROWS_PER_BLOCK = 96
MAX_THREADS = 4


def tune_for_cpu(model: Any) -> None:
    """Replaces the model's attention, linear layers and GELU in place by faster equivalents."""
    is_native = type(model).__module__.startswith("transformers.")
    if is_native and model.config.get_text_config()._attn_implementation == "sdpa":
        _use_attention(_blocked_attention, model.config.get_text_config())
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
                _use_attention(_onednn_attention, model.config.vision_config)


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


def _use_attention(attention: Any, config: Any) -> None:
    """Registers an attention function with transformers, and selects it in the config."""
    name = f"sdpa{attention.__name__}"
    AttentionInterface.register(name, attention)
    AttentionMaskInterface.register(name, AttentionMaskInterface()["sdpa"])
    config._attn_implementation = name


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
    sdpa = AttentionInterface()["sdpa"]
    mask = attention_mask
    causal = getattr(module, "is_causal", False)  # Llama's cross-attention has masks of its own.
    if mask is None or mask.dtype == torch.bool or mask.shape[:2] != (1, 1) or not causal:
        return sdpa(module, query, key, value, mask, **options)[0], None
    outputs = []
    blocks = zip(query.split(ROWS_PER_BLOCK, 2), mask.split(ROWS_PER_BLOCK, 2), strict=True)
    for queries, mask_rows in blocks:
        visible = (mask_rows[0, 0].amax(0) > torch.finfo(mask.dtype).min).nonzero()[:, 0]
        keys, values = key.index_select(2, visible), value.index_select(2, visible)
        block_mask = mask_rows.index_select(3, visible)
        outputs.append(sdpa(module, queries, keys, values, block_mask, **options)[0])
    return torch.cat(outputs, 1), None


def is_thread_safe(model: Any) -> bool:
    """Tells whether threads can share a model. Qwen, for one, keeps a prompt's positions on it."""
    return bool(model.config.model_type == "idefics3")


def answer_in_threads(
    answer: Callable[[PromptGroup], list[Answer]], groups: Sequence[PromptGroup]
) -> list[list[Answer]]:
    """Answers several prompt groups at once, and returns each group's answers in their order."""
    answers: dict[int, list[Answer]] = {}
    for wave in _waves(groups, _thread_count()):
        wave_answers = _map_in_threads(answer, [groups[index] for index in wave])
        answers.update(zip(wave, wave_answers, strict=True))
    return [answers[index] for index in range(len(groups))]


def encode_tiles_in_threads(tower: Any) -> None:
    """Patches a vision tower to encode the tiles of its batch separately, in several threads.

    An image of many tiles is a whole batch by itself.
    """
    original_forward = tower.forward

    def forward(pixel_values: Any, patch_attention_mask: Any, **options: Any) -> Any:
        tiles = list(zip(pixel_values.split(1), patch_attention_mask.split(1), strict=True))
        outputs = _map_in_threads(lambda tile: original_forward(*tile, **options), tiles)
        joined = outputs[0]
        joined.last_hidden_state = torch.cat([output.last_hidden_state for output in outputs])
        return joined

    tower.forward = forward


def _thread_count() -> int:
    return int(min(torch.get_num_threads(), MAX_THREADS))


def _map_in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Applies `work` to the items in threads, which share the calling thread's cores evenly."""
    cores = torch.get_num_threads()
    threads = min(_thread_count(), len(items))
    if threads < 2:
        return list(map(work, items))

    def work_on_a_share(item: Item) -> Result:
        torch.set_num_threads(cores // threads)  # This holds for the calling thread alone.
        with torch.inference_mode():
            return work(item)

    try:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work_on_a_share, items))
    finally:
        torch.set_num_threads(cores)


def _waves(groups: Sequence[PromptGroup], threads: int) -> Iterator[list[int]]:
    """Yields the indices of prompt groups in waves, each of which is to be answered at once.

    Up to `threads` groups of a single picture go first. The groups that lay between them follow in
    the next wave, so that a pair can reuse the features of its two pictures.
    """
    singles: list[int] = []
    others: list[int] = []
    for index, group in enumerate(groups):
        if len(group.pictures) != 1:
            others.append(index)
            continue
        if len(singles) == threads:
            yield singles
            yield others
            singles, others = [], []
        singles.append(index)
    yield singles
    yield others
