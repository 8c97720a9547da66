"""The memory that a model needs, and that its job has taken with its engine's processes."""

import os
import re
import resource
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from faceprobe.config.models import Model
from faceprobe.core.devices import nvidia_smi
from faceprobe.inference.checkpoints import quantisation_of

BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}
WORKING_GB = 3  # An allowance for CUDA itself and for the activations of a pass.
# These are the words of torch, of CUDA's libraries, and of vLLM where its caches do not fit.
OUT_OF_MEMORY = re.compile(
    r"MemoryError|out of memory|ALLOC_FAILED|can't allocate memory|No available memory"
    r"|larger than the available KV cache|less than desired GPU memory|available Mamba cache"
)


class MemoryEstimate(NamedTuple):
    """The GPU memory that a job needs by arithmetic, summed over all of its GPUs."""

    weights_gb: float
    total_gb: float

    def __str__(self) -> str:
        return (
            f"It needs about {self.total_gb:.0f} GB of GPU memory, "
            f"{self.weights_gb:.1f} of them for its weights."
        )


def memory_needed(model: Model, config: Any, weight_bytes: int, tokens: int) -> MemoryEstimate:
    """Estimates the GPU memory for a model's weights and for one request of `tokens` tokens.

    `config` is its transformers config, and `weight_bytes` is the size of its weights on disk.
    """
    text_config = config.get_text_config()
    value_bytes = BYTES[model.dtype]
    width = getattr(text_config, "hidden_size", 0)

    weights = float(weight_bytes)
    if not quantisation_of(config):
        saved_as = str(getattr(config, "dtype", None) or getattr(text_config, "dtype", None))
        weights *= value_bytes / BYTES.get(saved_as.removeprefix("torch."), 2)
    if model.engine_spec.float32_head and value_bytes < 4:
        # A head that is tied to the embeddings is copied, and any other is replaced.
        freed_bytes = 0 if getattr(text_config, "tie_word_embeddings", False) else value_bytes
        weights += getattr(text_config, "vocab_size", 0) * width * (4 - freed_bytes)

    kv_cache = cached_values(text_config) * value_bytes * tokens

    total_gb = (weights + kv_cache) / 2**30 + WORKING_GB * max(1, model.resources.gpus_on("cuda"))
    return MemoryEstimate(weights / 2**30, total_gb / model.engine_spec.gpu_share)


def cached_values(text_config: Any) -> int:
    """Returns how many values a token adds to the key-value cache, over all layers."""
    heads = getattr(text_config, "num_attention_heads", 1)
    kv_heads = getattr(text_config, "num_key_value_heads", None) or heads
    width = getattr(text_config, "hidden_size", 0)
    head_width = getattr(text_config, "head_dim", None) or width // heads
    return 2 * kv_heads * head_width * getattr(text_config, "num_hidden_layers", 0)


def ran_out_of_memory(error: BaseException) -> bool:
    return bool(OUT_OF_MEMORY.search(f"{type(error).__name__}: {error}"))


def peak_memory_gb() -> float:
    """Returns the peak resident memory of this process, and on Linux of its descendants too."""
    if sys.platform != "linux":
        return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**30, 2)
    kilobytes = 0
    for process in _process_tree(os.getpid()):
        with suppress(OSError):  # The process has ended since.
            status = Path(f"/proc/{process}/status").read_text()
            kilobytes += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
    return round(kilobytes / 2**20, 2)


def gpu_memory_gb() -> float | None:
    """Returns the GPU memory that this process and its descendants hold now.

    The engines keep what they have once taken, so that is also their peak.
    """
    our_processes = set(map(str, _process_tree(os.getpid())))
    rows = nvidia_smi("compute-apps=pid,used_memory")
    held = [int(size) for process, size in rows if process in our_processes and size.isdigit()]
    return round(sum(held) / 2**10, 2) if held else None


def _process_tree(process: int) -> list[int]:
    """Returns the ids of a process and of all its descendants."""
    processes = [process]
    with suppress(OSError):
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            for child in children.read_text().split():
                processes += _process_tree(int(child))
    return processes
