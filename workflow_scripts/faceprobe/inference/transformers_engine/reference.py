"""Runs the checkpoint's own code as a reference: one forward pass a request, with no tuning."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import BatchFeature

from faceprobe.config.models import Model, without_nulls
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import Picture, spellings
from faceprobe.inference.transformers_engine.checkpoint import load_model, load_processor
from faceprobe.inference.transformers_engine.inputs import Prompts


class Reference:
    def __init__(self, settings: Model, folder: Path) -> None:
        self.settings = settings
        self.processor = load_processor(settings, folder)
        if not hasattr(self.processor, "tokenizer"):
            raise UserError("its checkpoint has no processor for images")
        self.model = load_model(settings, folder, self.processor.tokenizer)
        # Molmo's processor has this method in place of a call. It writes the turns itself, and
        # would put the features of two images in the place of the first.
        self.takes_one_image = hasattr(self.processor, "process")
        vocabulary = self.processor.tokenizer.get_vocab()
        self.yes, self.no = spellings(vocabulary, "yes"), spellings(vocabulary, "no")

    def answer(self, pictures: Sequence[Picture], prompt: str) -> tuple[float, int]:
        """Returns the log-odds of yes at the first token, and the length of the prompt."""
        inputs = self._inputs(pictures, prompt).to(self.model.device, self.model.dtype)
        with torch.inference_mode():
            logits = self.model(**inputs, use_cache=False).logits[0, -1].double()
        log_odds = logits[self.yes].logsumexp(0) - logits[self.no].logsumexp(0)
        if not log_odds.isfinite():
            raise UserError(f"its logits are not finite in {self.settings.dtype}")
        return float(log_odds), inputs["input_ids"].shape[1]

    def _inputs(self, pictures: Sequence[Picture], prompt: str) -> Any:
        if not self.takes_one_image:
            return Prompts(self.processor, self.settings).inputs(pictures, prompt)
        images = [picture.pixels for picture in pictures]
        options = without_nulls(self.settings.processor)
        inputs = self.processor.process(images=images, text=prompt, **options)
        return BatchFeature({name: value[None] for name, value in inputs.items()})
