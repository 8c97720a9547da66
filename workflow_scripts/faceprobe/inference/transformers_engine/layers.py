"""Finds the layers of any model, and checks by hooks on them what an image brings to the text."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from inspect import signature
from typing import Any

import torch

from faceprobe.core.errors import UserError
from faceprobe.inference.engine import Picture
from faceprobe.inference.pictures import noise
from faceprobe.inference.tolerance import feature_limit, rounding_advice
from faceprobe.inference.transformers_engine.inputs import Prompts

# Llama's image has no tokens, and reaches a layer of the text through this argument.
CROSS_ATTENTION = "cross_attention_states"
TEST_SIZES = (224, 168), (140, 252)


def layer_stacks(model: Any) -> list[Any]:
    """Returns a model's lists of layers with attention, but no list that lies within another."""
    stacks: dict[str, Any] = {}
    for name, module in model.named_modules():
        is_a_stack = isinstance(module, torch.nn.ModuleList) and any(
            "att" in part_name for part_name, _ in module.named_modules()
        )
        if is_a_stack and not name.startswith(tuple(stacks)):
            stacks[f"{name}."] = module
    return list(stacks.values())


def layer_input(args: Any, kwargs: Any) -> Any:
    """Returns the hidden states that a layer was called with, for the one prompt of its batch."""
    batch = args[0] if args else kwargs["hidden_states"]
    return batch[0]


def run_once(model: Any, inputs: Any) -> None:
    """Makes one forward pass for the sake of its hooks, with as few logits as the model allows."""
    options = {}
    if "logits_to_keep" in signature(model.forward).parameters:
        options["logits_to_keep"] = 1
    with torch.inference_mode():
        model(**inputs, use_cache=False, **options)


def require_same_features(model: Any, prompts: Prompts) -> float | None:
    """Raises unless each of two test images has the same features in a pair as it has alone.

    It returns the larger of their two differences, as a share of the features' spread. It returns
    None if the features cannot be found, or if the processor gives an image fewer tokens in a
    pair, as some do by design.
    """
    settings = prompts.settings
    pictures = [noise(size, seed=0) for size in TEST_SIZES]
    alone = [_image_features(model, prompts, [picture]) for picture in pictures]
    in_a_pair = _image_features(model, prompts, pictures)
    lengths = [len(features) for features in alone]
    if not len(in_a_pair) or len(in_a_pair) != sum(lengths):
        return None
    spread = torch.cat(alone).var(0).mean().sqrt()
    differences = [
        float((actual - expected).square().mean().sqrt() / spread)
        for actual, expected in zip(in_a_pair.split(lengths), alone, strict=True)
    ]
    for place, difference in zip(("first", "second"), differences, strict=True):
        if difference > feature_limit(settings):
            raise UserError(
                f"{settings.name} gives the {place} image of a pair other features than that image "
                f"has alone. They differ by {difference:.3g} of their spread, and the limit is "
                f"{feature_limit(settings):.3g}. Nothing was stored. To show it a pair as one "
                f"image, give it `layout: stitched`. {rounding_advice(settings)}"
            )
    return max(differences)


def _image_features(model: Any, prompts: Prompts, pictures: Sequence[Picture]) -> Any:
    """Returns what the language model receives for the pictures, with a row for each token.

    The tensor is empty if the pictures' tokens cannot be found.
    """
    inputs = prompts.inputs(pictures, "Why?").to(model.device, model.dtype)
    stack_inputs = []

    def record_input(_: Any, args: Any, kwargs: Any) -> None:
        states = None
        # A layer may take its hidden states in any form.
        with suppress(AttributeError, KeyError, TypeError):
            states = layer_input(args, kwargs).clone()
        stack_inputs.append((states, kwargs.get(CROSS_ATTENTION)))

    with ExitStack() as hooks:
        for stack in layer_stacks(model):
            hooks.enter_context(stack[0].register_forward_pre_hook(record_input, with_kwargs=True))
        run_once(model, inputs)
    # The language model is the stack that runs last.
    states, cross_attended = stack_inputs[-1] if stack_inputs else (None, None)
    if cross_attended is not None:
        return cross_attended.flatten(0, -2).float()
    tokens = inputs["input_ids"][0]
    image_token = getattr(model.config, "image_token_id", None)
    if states is None or image_token is None or len(states) != len(tokens):
        return torch.empty(0)
    return states[(tokens == image_token).to(states.device)].float()
