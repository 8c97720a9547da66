"""Makes a model faster on a GPU, by other kernels for the same arithmetic, and sizes batches."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from faceprobe.inference.transformers_engine.attention import grouped_attention, use_text_attention

MOST_ROWS = 64  # Fewer leave the GPU waiting for Python, and more are more work to lose in a kill.
BATCH_SHARE = 0.6  # The rest of the free memory is for the tower and for the pictures' features.

# These compute the plain RMS norm in seven kernels. Some others scale by one plus their weights.
RMS_NORMS = (
    "LlamaRMSNorm",
    "MllamaTextRMSNorm",
    "Qwen2RMSNorm",
    "Qwen2_5_VLRMSNorm",
    "Qwen3RMSNorm",
)


def tune_for_gpu(model: Any) -> None:
    """Replaces the model's attention, norms and output layer in place by faster equivalents."""
    use_text_attention(grouped_attention, model)
    for module in model.modules():
        # On several GPUs, accelerate's own `forward` must stay, since it moves the inputs.
        if type(module).__name__ in RMS_NORMS and "forward" not in vars(module):
            module.forward = partial(_rms_norm, module)
    if model.dtype != torch.float32:
        head = model.get_output_embeddings()
        head.forward = _on_tensor_cores(head.forward)


def bytes_for_a_batch(model: Any) -> int:
    """Returns the memory that a batch may take. The model's GPUs hold equal shares of its cache."""
    torch.cuda.empty_cache()
    devices = {weights.device for weights in model.parameters() if weights.is_cuda}
    free = [torch.cuda.mem_get_info(device)[0] for device in devices]
    return int(BATCH_SHARE * min(free, default=0) * len(free))


def _rms_norm(norm: Any, states: Any) -> Any:
    return torch.nn.functional.rms_norm(
        states, norm.weight.shape, norm.weight, norm.variance_epsilon
    )


def _on_tensor_cores(forward: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Lets the float32 output layer multiply in TF32, which holds its 16-bit operands exactly.

    No other product may do so: it would round the positions in a rotary embedding.
    """

    def in_tf32(states: Any) -> Any:
        precision = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("high")
        try:
            return forward(states)
        finally:
            torch.set_float32_matmul_precision(precision)

    return in_tf32
