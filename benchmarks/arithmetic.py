"""The floor: the multiplications that a model must do, at the rate of a large matrix product."""

import time
from collections.abc import Callable
from typing import Any

import torch


class FlopCount:
    """Counts a model's linear layers and convolutions, and its text's attention.

    A token attends to those before it in its own prompt. What a mask throws away is not counted.
    """

    def __init__(self, model: Any) -> None:
        self.counts: list[int] = []  # Threads may append, where they could not add.
        self.text = model.config.get_text_config()
        for module in model.modules():
            if isinstance(module, torch.nn.Linear | torch.nn.Conv2d | torch.nn.Conv3d):
                module.register_forward_hook(self._weights)
        model.register_forward_pre_hook(self._attention, with_kwargs=True)

    def _weights(self, module: Any, _: Any, output: Any) -> None:
        self.counts.append(2 * output.numel() * module.weight[0].numel())

    def _attention(self, _: Any, __: Any, given: dict[str, Any]) -> None:
        tokens = given["input_ids"].shape[1]
        seen = (
            int((given["attention_mask"] == 0).sum())
            if given["attention_mask"].ndim == 4
            else tokens**2 // 2
        )
        self.counts.append(4 * seen * self.text.hidden_size * self.text.num_hidden_layers)


def matmul_rate(device: str, dtype: Any, seconds: float = 1.5) -> float:
    """FLOP/s held for that long, by the fastest of torch's kernels."""
    side = 8192 if device == "cuda" else 2048
    a, b = torch.randn(2, side, side, device=device, dtype=dtype)
    kernels: list[Callable[[], Any]] = [lambda: a @ b]
    if device == "cpu" and torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(b, side)
        kernels.append(lambda: torch.ops.mkldnn._linear_pointwise(a, packed, None, "none", [], ""))

    def rate(kernel: Callable[[], Any]) -> float:
        kernel()[0, 0].item()
        started, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - started) < seconds:
            kernel()[0, 0].item()  # Reading a value waits for a GPU.
            count += 1
        return 2 * side**3 * count / elapsed

    return max(map(rate, kernels))
