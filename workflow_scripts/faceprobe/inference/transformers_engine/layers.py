"""Finding the layers of any model, and what enters one."""

from inspect import signature
from typing import Any

import torch

CROSS_ATTENTION = "cross_attention_states"  # How Llama's text reaches an image that has no tokens.


def stacks_of(model: Any) -> list[Any]:
    """Returns its lists of layers with attention, without those that lie within such a layer."""
    found: dict[str, Any] = {}
    for name, module in model.named_modules():
        is_a_stack = isinstance(module, torch.nn.ModuleList) and any(
            "att" in part for part, _ in module.named_modules()
        )
        if is_a_stack and not name.startswith(tuple(found)):
            found[f"{name}."] = module
    return list(found.values())


def layer_input(arguments: Any, named: Any) -> Any:
    """Returns the states that a layer was called with, for the one prompt of its batch."""
    return (arguments[0] if arguments else named["hidden_states"])[0]


def run_once(model: Any, inputs: Any) -> None:
    """Makes one forward pass for the sake of its hooks, with as few logits as the model allows."""
    keeps = "logits_to_keep" in signature(model.forward).parameters
    with torch.inference_mode():
        model(**inputs, use_cache=False, **({"logits_to_keep": 1} if keeps else {}))
