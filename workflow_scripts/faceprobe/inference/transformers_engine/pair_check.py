"""The check that an image has the same features in a pair as it has alone."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import torch

from faceprobe.core.errors import UserError
from faceprobe.inference.engine import Picture
from faceprobe.inference.pictures import noise
from faceprobe.inference.tolerance import feature_limit, if_it_is_rounding
from faceprobe.inference.transformers_engine.layers import (
    CROSS_ATTENTION,
    layer_input,
    run_once,
    stacks_of,
)
from faceprobe.inference.transformers_engine.prompts import Prompts

SIZES = (224, 168), (140, 252)


def require_same_features(model: Any, prompts: Prompts) -> float | None:
    """Returns the larger difference of the two images, as a share of their features' spread.

    It returns None if the features cannot be found, or if the processor gives an image fewer
    tokens in a pair, as some do by design.
    """
    settings, pictures = prompts.settings, [noise(size, seed=0) for size in SIZES]
    alone = [_image_features(model, prompts, [picture]) for picture in pictures]
    in_a_pair, lengths = _image_features(model, prompts, pictures), list(map(len, alone))
    if not len(in_a_pair) or len(in_a_pair) != sum(lengths):
        return None
    spread = torch.cat(alone).var(0).mean().sqrt()
    differences = [
        float((found - expected).square().mean().sqrt() / spread)
        for found, expected in zip(in_a_pair.split(lengths), alone, strict=True)
    ]
    for place, difference in zip(("first", "second"), differences, strict=True):
        if difference > feature_limit(settings):
            raise UserError(
                f"{settings.name} gives the {place} image of a pair other features than that image "
                f"has alone. They differ by {difference:.3g} of their spread, and the limit is "
                f"{feature_limit(settings):.3g}. Nothing was stored. To show it a pair as one "
                f"image, give it `layout: stitched`. {if_it_is_rounding(settings)}"
            )
    return max(differences)


def _image_features(model: Any, prompts: Prompts, pictures: Sequence[Picture]) -> Any:
    """Returns what the language model receives for the pictures, with a row for each token."""
    inputs = prompts.inputs(pictures, "Why?").to(model.device, model.dtype)
    entered = []

    def note(_: Any, arguments: Any, named: Any) -> None:
        states = None
        with suppress(AttributeError, KeyError, TypeError):  # A layer may take them in any form.
            states = layer_input(arguments, named).clone()
        entered.append((states, named.get(CROSS_ATTENTION)))

    with ExitStack() as hooks:
        for stack in stacks_of(model):
            hooks.enter_context(stack[0].register_forward_pre_hook(note, with_kwargs=True))
        run_once(model, inputs)
    states, attended = entered[-1] if entered else (None, None)  # The language model runs last.
    if attended is not None:
        return attended.flatten(0, -2).float()
    tokens, image_token = inputs["input_ids"][0], getattr(model.config, "image_token_id", None)
    if states is None or image_token is None or len(states) != len(tokens):
        return torch.empty(0)
    return states[(tokens == image_token).to(states.device)].float()
