"""Corrects a loaded model, so that it computes what it did in training."""

from typing import Any

import torch

from faceprobe.config.models import Model


def apply_correction(model: Any, settings: Model) -> None:
    """Patches the modules that the model's correction concerns, if it has one in force."""
    correction = settings.correction_in_force(model.config.to_dict())
    for module in model.modules():
        class_name = type(module).__name__
        if correction in ("llama", "llama_taps") and class_name == "MllamaVisionModel":
            module.transformer.register_forward_hook(_with_input_first, with_kwargs=True)
        if correction == "llama" and class_name == "MllamaCrossAttentionDecoderLayer":
            _hide_images_from_earlier_tokens(module)
        if correction == "llava" and class_name == "RiceTransformerPretrainedModel":
            _encode_one_image_a_call(module)


def _with_input_first(encoder: Any, args: Any, kwargs: Any, output: Any) -> Any:
    """Makes entry i of the encoder's states the input of layer i, which is what Meta's code taps.

    transformers 4.55 dropped the first entry, so that each tap got its layer's output.
    """
    if len(output.hidden_states) == len(encoder.layers):
        embeddings = args[0] if args else kwargs["hidden_states"]
        output.hidden_states = (embeddings, *output.hidden_states)
    return output


def _hide_images_from_earlier_tokens(layer: Any) -> None:
    """Zeroes a cross-attention layer's attention output for the tokens before the first image.

    Meta's code gives those tokens nothing from the layer. transformers masks only its feed-forward
    branch, so they would attend to every image.
    """
    sees_an_image = None

    def note_mask(_: Any, __: Any, kwargs: Any) -> None:
        nonlocal sees_an_image
        sees_an_image = kwargs["full_text_row_masked_out_mask"]

    def apply_mask(_: Any, __: Any, output: Any) -> Any:
        states, *others = output
        if sees_an_image is None:
            return output
        return states * sees_an_image[:, 0].to(states), *others

    layer.register_forward_pre_hook(note_mask, with_kwargs=True)
    layer.cross_attn.register_forward_hook(apply_mask)


def _encode_one_image_a_call(tower: Any) -> None:
    """Patches a vision tower to encode each image in a call of its own.

    The tower strips its class tokens at offsets that are right only for a call's first image. No
    image attends to another there, so separate calls lose nothing.
    """
    forward = tower.forward

    def forward_by_image(patches: Any, grid_thw: Any) -> Any:
        images = zip(patches.split(grid_thw.prod(-1).tolist()), grid_thw.split(1), strict=True)
        return torch.cat([forward(image, grid_thw=grid) for image, grid in images])

    tower.forward = forward_by_image
