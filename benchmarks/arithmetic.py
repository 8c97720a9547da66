"""The floor: the multiplications that a model must do, at the rate of a large matrix product."""

import time
from collections.abc import Callable
from typing import Any

import torch


class FlopCount:
    """Counts a model's passes, and the arithmetic of its linear layers, convolutions and attention.

    A token attends to those before it in its own prompt. What a mask throws away is not counted.
    `keys_seen` takes the tower's config and the patches of one pass, and counts the keys that a
    patch attends to over all of its layers.
    """

    def __init__(self, model: Any, keys_seen: Callable[[Any, int], int]) -> None:
        self.text, self.tower = model.config.get_text_config(), model.config.vision_config
        self.keys_seen = keys_seen
        self.reset()
        for module in model.modules():
            if isinstance(module, torch.nn.Linear | torch.nn.Conv2d | torch.nn.Conv3d):
                module.register_forward_hook(self._weights)
            if isinstance(module, torch.nn.Conv2d | torch.nn.Conv3d):  # It embeds the patches.
                module.register_forward_hook(self._tower_attention)
        model.register_forward_pre_hook(self._text_attention, with_kwargs=True)

    def reset(self) -> None:
        # Threads may append to these, where they could not add.
        self.of_weights: list[int] = []
        self.of_towers: list[int] = []
        self.of_texts: list[Any] = []
        self.image_keys = 0

    @property
    def flops(self) -> int:
        return int(sum(self.of_weights) + sum(self.of_towers) + sum(self.of_texts))

    @property
    def tower_passes(self) -> int:
        return len(self.of_towers)

    @property
    def text_passes(self) -> int:
        return len(self.of_texts)

    def _weights(self, module: Any, _: Any, output: Any) -> None:
        self.of_weights.append(2 * output.numel() * module.weight.shape[1:].numel())

    def _tower_attention(self, module: Any, _: Any, output: Any) -> None:
        patches = output.numel() // module.out_channels
        keys = self.keys_seen(self.tower, patches)
        self.of_towers.append(4 * patches * keys * self.tower.hidden_size)

    def _text_attention(self, _: Any, __: Any, inputs: dict[str, Any]) -> None:
        rows, tokens = inputs["input_ids"].shape
        seen = rows * tokens**2 // 2
        if (mask := inputs.get("attention_mask")) is not None and mask.ndim == 4:
            seen = (mask == 0).count_nonzero()
        # Some of Llama's layers attend to the images instead, which come with a batch's first pass.
        cross_layers = len(getattr(self.text, "cross_attention_layers", ()))
        if (states := inputs.get("cross_attention_states")) is not None:
            self.image_keys = states.shape[:-1].numel() // rows
        keys = seen * (self.text.num_hidden_layers - cross_layers)
        keys += rows * tokens * self.image_keys * cross_layers
        self.of_texts.append(4 * keys * self.text.hidden_size)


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
