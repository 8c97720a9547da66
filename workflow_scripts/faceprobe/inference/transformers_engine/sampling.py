"""Choosing each prompt's next token, by a seed of its own and so whatever is asked beside it."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from faceprobe.config.models import Sampling


class Chooser:
    """It is greedy where there are no seeds."""

    def __init__(self, settings: Sampling | None, seeds: Sequence[int]) -> None:
        self.randoms = list(map(random.Random, seeds))
        self.warpers: list[Any] = []
        if settings and seeds:
            self.warpers = [TemperatureLogitsWarper(settings.temperature)]
            self.warpers += [TopKLogitsWarper(settings.top_k)] if settings.top_k else []
            self.warpers += [TopPLogitsWarper(settings.top_p)] if settings.top_p < 1 else []

    def tokens(self, prompts: Sequence[int], logits: Any) -> list[int]:
        """`logits` has a row for each of these prompts."""
        if not self.warpers:
            return list(logits.argmax(-1).tolist())
        scores = logits.float()
        for warper in self.warpers:
            scores = warper(None, scores)
        below = scores.double().softmax(-1).cumsum(-1)
        draws = below.new_tensor([[1 - self.randoms[each].random()] for each in prompts])
        return list(torch.searchsorted(below, draws * below[:, -1:])[:, 0].tolist())

    def __call__(self, _: Any, logits: Any) -> Any:
        """As a logits processor for `generate`, which then has no other token to take."""
        forced = torch.full_like(logits, -torch.inf)
        forced[0, self.tokens([0], logits)] = 0
        return forced


GREEDY = Chooser(None, ())
