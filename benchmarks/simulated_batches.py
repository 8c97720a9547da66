"""The transformers engine's batches for Llama and LLaVA at full size, on a simulated H100.

The processor, the rows, the batches and their masks are real. The model is not. A call of it keeps
the GPU busy for its arithmetic or its reads, whichever take longer, and Python for a fixed time.
"""

import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import Mock, patch

import torch

from benchmarks.architectures import END, LLAMA, SPECIAL, Architecture, llava
from benchmarks.random_study import (
    IDENTITY,
    PARTS,
    QUESTIONS,
    ending_after,
    settings_of,
    study_groups,
)
from faceprobe.inference.memory import WORKING_GB, cached_values
from faceprobe.inference.transformers_engine import engine, gpu
from faceprobe.inference.transformers_engine.checkpoint import without_weights
from faceprobe.inference.transformers_engine.features import FeaturePath
from faceprobe.inference.transformers_engine.layers import layer_stacks

RATE, BANDWIDTH, MEMORY = 690e12, 3e12, 78 * 2**30  # FLOP/s at 70% of its peak, bytes/s and bytes.
CALL = 0.045  # Seconds for Python to launch a pass's kernels.
TIMED_PARTS = 5


class SimulatedModel(torch.nn.Module):  # type: ignore[misc]
    """Stands in for a model in bfloat16. It keeps the time, and the arithmetic that was needed."""

    dtype, device = torch.bfloat16, torch.device("cpu")
    generation_config = SimpleNamespace(eos_token_id=[END])

    def __init__(self, real: Any, architecture: Architecture) -> None:
        super().__init__()
        self.config, self.keys_seen = real.config, architecture.keys_seen
        self.text = real.config.get_text_config()
        *tower, text = map(_weights, layer_stacks(real))
        self.tower_weights, self.text_weights = sum(tower), text
        self.free_bytes = MEMORY - 2 * _weights(real) - WORKING_GB * 2**30
        self.cross_layers = len(getattr(self.text, "cross_attention_layers", ()))
        # Python's time hides behind the GPU's at best, and adds to it at worst.
        self.best = self.worst = self.needed = 0.0
        self.tower_passes = self.text_passes = self.image_keys = 0

    def encode(self, _: Any, inputs: Any) -> list[Any]:
        tower, pixels = self.config.vision_config, inputs["pixel_values"]
        patches = pixels.numel() // (3 * tower.patch_size**2)
        attention = 2 * self.keys_seen(tower, patches) * tower.hidden_size
        flops = 2 * patches * (self.tower_weights + attention)
        self._spend(flops, flops, 2 * self.tower_weights)
        self.tower_passes += 1
        tokens = patches if self.cross_layers else patches // 4
        return [torch.empty(tokens, self.text.hidden_size, device="meta")]

    def forward(self, input_ids: Any, logits_to_keep: int, **inputs: Any) -> Any:
        (rows, tokens), mask = input_ids.shape, inputs["attention_mask"]
        width, layers = self.text.hidden_size, self.text.num_hidden_layers
        layer_cache = cached_values(self.text) // layers  # The values of one token in one layer.
        flops = (
            2 * rows * (tokens * self.text_weights + logits_to_keep * width * self.text.vocab_size)
        )
        if mask.ndim == 4:  # The kernel computes what the mask hides too.
            computed, seen = mask.numel(), int((mask == 0).sum())
        else:
            computed = seen = rows * tokens**2 // 2
            self.image_keys = sum(map(len, inputs["features"])) // rows
            flops += 2 * rows * self.image_keys * self.cross_layers * width * layer_cache
        image_keys = rows * self.image_keys * self.cross_layers
        flops += 4 * width * tokens * image_keys
        per_key = 4 * width * (layers - self.cross_layers)
        cached = rows * mask.shape[-1] * (layers - self.cross_layers) + image_keys
        reads = 2 * (self.text_weights + cached * layer_cache)
        self._spend(flops + per_key * computed, flops + per_key * seen, reads)
        self.text_passes += 1
        logits = torch.zeros(rows, logits_to_keep, 512)
        logits[..., len(SPECIAL)] = 1
        return SimpleNamespace(logits=logits, past_key_values=Mock(layers=()))

    def _spend(self, flops: int, needed_flops: int, bytes_read: int) -> None:
        busy = max(flops / RATE, bytes_read / BANDWIDTH)
        self.best += max(CALL, busy)
        self.worst += CALL + busy
        self.needed += needed_flops / RATE


def _weights(module: Any) -> int:
    return sum(weights.numel() for weights in module.parameters())


def main(architecture: Architecture, folder: Path) -> None:
    folder.mkdir()
    architecture.save(folder, [IDENTITY, *QUESTIONS], True)
    settings = settings_of(architecture, device="cpu")
    real = without_weights(settings, folder)
    for kind, tokens in {"short": 2, "wordy": 64}.items():
        model = SimulatedModel(real, architecture)
        path = FeaturePath(model.encode, lambda _, __, features: {"features": features})
        with patch.multiple(
            engine,
            load_model=Mock(return_value=model),
            feature_path=Mock(return_value=path),
            why_sharing_is_unsupported=Mock(return_value=None),
            why_sharing_differs=Mock(return_value=None),
        ):
            started = engine.TransformersEngine(settings, folder)
        started.most_rows, started.most_bytes = (
            gpu.MOST_ROWS,
            int(gpu.BATCH_SHARE * model.free_bytes),
        )
        groups = study_groups(TIMED_PARTS, settings.also_stitched, size=(1024, 1024))
        with ending_after(tokens):
            started.answer(groups)
        pictures = {picture.digest for group in groups for picture in group.pictures}
        minutes = PARTS / TIMED_PARTS / 60
        print(
            f"  {settings.name}, {kind} answers: {model.best * minutes:.1f} to "
            f"{model.worst * minutes:.1f} minutes, {model.best / model.needed:.2f} to "
            f"{model.worst / model.needed:.2f} times its arithmetic. The tower ran "
            f"{model.tower_passes} times for {len(pictures)} pictures, and the text model "
            f"{model.text_passes} times for {len(groups)} prompt groups.",
            flush=True,
        )


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    main(LLAMA, scratch / "llama")
    main(llava(scratch / "authors"), scratch / "llava")
