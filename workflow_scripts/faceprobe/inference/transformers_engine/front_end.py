"""Runs transformers as far as the model's inputs, with no GPU and no weights."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from faceprobe.config.models import Model
from faceprobe.core.conversations import Prompt
from faceprobe.inference.engine import Picture, Rendered, context_of
from faceprobe.inference.transformers_engine.checkpoint import load_processor, without_weights
from faceprobe.inference.transformers_engine.inputs import Prompts


class TransformersFrontEnd:
    def __init__(self, model: Model, folder: Path) -> None:
        config = without_weights(model, folder).config
        processor = load_processor(model, folder)
        self.prompts = Prompts(processor, model)
        self.vocabulary = processor.tokenizer.get_vocab()
        self.context = context_of(config)
        self.config = config
        self.image_token = getattr(config, "image_token_id", None)

    def render(self, pictures: Sequence[Picture], prompt: Prompt) -> Rendered:
        """Returns the request as it would enter the model. Lost images leave it no pixels."""
        text = self.prompts.rendered(len(pictures), prompt).text
        inputs = dict(self.prompts.inputs(pictures, prompt))
        tokens = inputs.pop("input_ids")[0].tolist()
        shows_images = pictures and (self.image_token is None or self.image_token in tokens)
        arrays = [np.concatenate([[], *_flattened(value)]) for value in inputs.values()]
        # Processors differ in their name for the pixels, which are always the largest input.
        pixels = max(arrays, key=len) if shows_images else np.empty(0)
        return Rendered(text, len(tokens), pixels)


def _flattened(value: Any) -> Iterator[Any]:
    """Yields each tensor in a value, however deeply lists nest it, as a flat float array."""
    if torch.is_tensor(value):
        yield value.flatten().float().numpy()
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _flattened(item)
