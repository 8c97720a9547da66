"""Chooses each prompt's next token by a seed of its own, whatever else is asked beside it."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from faceprobe.config.models import Sampling


class TokenSampler:
    """Samples with one random stream for each prompt. With no settings or seeds, it is greedy."""

    def __init__(self, settings: Sampling | None, seeds: Sequence[int]) -> None:
        self.streams = [random.Random(seed) for seed in seeds]
        self.warpers: list[Any] = []
        if settings and seeds:
            self.warpers.append(TemperatureLogitsWarper(settings.temperature))
            if settings.top_k:
                self.warpers.append(TopKLogitsWarper(settings.top_k))
            if settings.top_p < 1:
                self.warpers.append(TopPLogitsWarper(settings.top_p))

    def tokens(self, prompt_indices: Sequence[int], logits: Any) -> list[int]:
        """Returns the next token of each of these prompts, for which `logits` has a row each."""
        if not self.warpers:
            return list(logits.argmax(-1).tolist())
        scores = logits.float()
        for warper in self.warpers:
            scores = warper(None, scores)
        # A uniform draw in (0, 1] picks the token at which the cumulative probability reaches it.
        cumulative = scores.double().softmax(-1).cumsum(-1)
        draws = cumulative.new_tensor([[1 - self.streams[i].random()] for i in prompt_indices])
        return list(torch.searchsorted(cumulative, draws * cumulative[:, -1:])[:, 0].tolist())

    def __call__(self, _: Any, logits: Any) -> Any:
        """Acts as a logits processor, which leaves `generate` only the sampled token to take."""
        forced = torch.full_like(logits, -torch.inf)
        forced[0, self.tokens([0], logits)] = 0
        return forced


GREEDY = TokenSampler(None, ())
