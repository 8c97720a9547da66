"""The memory that a model needs, and that its job has taken with its engine's processes."""

import os
import re
import resource
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from faceprobe.config.models import Model
from faceprobe.core.gpus import nvidia_smi
from faceprobe.inference.quantisation import quantisation_of

BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}
WORKING_GB = 3  # An allowance for CUDA itself and for the activations of a pass.
VLLM_TAKES = 0.9  # Of a GPU, about, unless `gpu_memory_utilization` is set.
# In the words of torch, of CUDA's libraries, and of vLLM where its caches do not fit.
OUT_OF_MEMORY = re.compile(
    r"MemoryError|out of memory|ALLOC_FAILED|can't allocate memory|No available memory"
    r"|larger than the available KV cache|less than desired GPU memory|available Mamba cache"
)


class Need(NamedTuple):
    """By arithmetic, over all of a job's GPUs."""

    weights_gb: float
    total_gb: float

    def __str__(self) -> str:
        return (
            f"It needs about {self.total_gb:.0f} GB of GPU memory, "
            f"{self.weights_gb:.1f} of them for its weights."
        )


def memory_needed(model: Model, config: Any, stored: int, tokens: int) -> Need:
    """For weights whose files take `stored` bytes, and for one request of so many tokens."""
    text, size = config.get_text_config(), BYTES[model.dtype]
    saved_as = str(getattr(config, "dtype", None) or getattr(text, "dtype", None))
    weights = float(stored)
    if not quantisation_of(config):
        weights *= size / BYTES.get(saved_as.removeprefix("torch."), 2)
    width, heads = getattr(text, "hidden_size", 0), getattr(text, "num_attention_heads", 1)
    if model.engine == "transformers" and size < 4:  # It keeps the head in float32.
        replaced = 0 if getattr(text, "tie_word_embeddings", False) else size
        weights += getattr(text, "vocab_size", 0) * width * (4 - replaced)
    keys = (getattr(text, "num_key_value_heads", None) or heads) * (
        getattr(text, "head_dim", None) or width // heads
    )
    cache = 2 * keys * getattr(text, "num_hidden_layers", 0) * size * tokens
    total = (weights + cache) / 2**30 + WORKING_GB * max(1, model.resources.gpus_on("cuda"))
    return Need(weights / 2**30, total / VLLM_TAKES if model.engine == "vllm" else total)


def ran_out_of_memory(error: BaseException) -> bool:
    return bool(OUT_OF_MEMORY.search(f"{type(error).__name__}: {error}"))


def peak_memory_gb() -> float:
    if sys.platform != "linux":
        return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**30, 2)
    kilobytes = 0
    for process in _family(os.getpid()):
        with suppress(OSError):  # It has ended since.
            status = Path(f"/proc/{process}/status").read_text()
            kilobytes += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
    return round(kilobytes / 2**20, 2)


def gpu_memory_gb() -> float | None:
    """What is held now. Both engines keep what they have once taken, so that is their peak."""
    ours = set(map(str, _family(os.getpid())))
    rows = nvidia_smi("compute-apps=pid,used_memory")
    held = [int(size) for process, size in rows if process in ours and size.isdigit()]
    return round(sum(held) / 2**10, 2) if held else None


def _family(process: int) -> list[int]:
    family = [process]
    with suppress(OSError):
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            family += [
                each for child in children.read_text().split() for each in _family(int(child))
            ]
    return family
