"""transformers as far as the model's inputs, with no GPU and no weights."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from faceprobe.config.models import Model
from faceprobe.core.conversations import Prompt
from faceprobe.inference.engine import Picture, Rendered, context_of
from faceprobe.inference.transformers_engine.loading import load_processor, without_weights
from faceprobe.inference.transformers_engine.prompts import Prompts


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
        text, _ = self.prompts.rendered(len(pictures), prompt)
        inputs = dict(self.prompts.inputs(pictures, prompt))
        tokens = inputs.pop("input_ids")[0].tolist()
        placed = pictures and (self.image_token is None or self.image_token in tokens)
        arrays = [np.concatenate([[], *_flattened(value)]) for value in inputs.values()]
        return Rendered(text, len(tokens), max(arrays, key=len) if placed else np.empty(0))


def _flattened(value: Any) -> Iterator[Any]:
    if torch.is_tensor(value):
        yield value.flatten().float().numpy()
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _flattened(each)
