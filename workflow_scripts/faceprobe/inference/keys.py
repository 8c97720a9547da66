"""The key under which an answer is stored: a digest of all that can change it."""

from collections.abc import Mapping, Sequence
from typing import Any

from faceprobe.config.model_entries import known_entry
from faceprobe.config.models import Model, without_nulls
from faceprobe.core.digests import digest
from faceprobe.inference.checkpoints import Checkpoint

# Raise this when a change to faceprobe alters what a model is shown or how it is decoded.
RECIPE = 1


def model_key(model: Model, checkpoint: Checkpoint, pins: Mapping[str, str]) -> str:
    """Returns a digest of all in a model, its checkpoint and its pins that can change an answer."""
    spec = model.engine_spec
    arguments = _in_force(model, model.engine_args)
    parts: list[object] = [
        RECIPE,
        None if checkpoint.local else checkpoint.source,
        checkpoint.revision,
        model.engine,
        {name: pins[name] for name in spec.key_packages if name in pins},
        model.dtype,
        model.trust_remote_code,
        model.chat_template,
        model.token_limit,
        _in_force(model, model.processor),
        {name: value for name, value in arguments.items() if name not in spec.capacity_arguments},
    ]
    # A later setting enters only when it is set, so that the keys of released answers hold.
    if model.server:
        parts += model.server.identity
    if variables := without_nulls(model.chat_template_kwargs):
        parts.append({"chat_template_kwargs": variables})
    if checkpoint.parts:
        parts.append(checkpoint.parts)
    if model.sampling:
        parts.append(model.sampling.parameters)
    if correction := model.correction_in_force():
        parts.append({"correction": correction})
    return digest(*parts)


def _in_force(model: Model, arguments: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments without each null that only removes a setting of the catalogue.

    The key is then the same as if neither the setting nor the null were there.
    """
    known = known_entry(model.name, model.checkpoint, model.engine) or {}
    removable = known.get("processor", {}) | known.get("engine_args", {})
    return {
        name: value
        for name, value in arguments.items()
        if value is not None or name not in removable
    }


def answer_key(
    model_key: str,
    layout: str,
    image_digests: Sequence[str],
    prompt: str,
    conversation: str | None = None,
    seed: int | None = None,
    digits: bool = False,
) -> str:
    """Returns the key under which a model's answer to one request is stored."""
    # One image looks the same in every layout, so a model's two layouts share those answers.
    pair_layout = layout if len(image_digests) > 1 else None
    parts: list[object] = [model_key, pair_layout, image_digests, prompt]
    # These enter only when they are set, so that the keys of released answers hold.
    if conversation:
        parts.append(conversation)
    if seed is not None:
        parts.append({"seed": seed})
    if digits:
        parts.append({"digits": True})
    return digest(*parts)


def with_thinking_tokens(answer_key: str, thinking_tokens: int) -> str:
    """Returns the key of a request with a limit of its own, to which the thinking tokens add.

    The model's key has only their sum with `max_tokens`, which does not settle that limit.
    """
    return digest(answer_key, {"thinking_tokens": thinking_tokens})


def request_seed(key: str) -> int:
    """Returns a request's own seed for sampling, which is taken from its key.

    With one seed for all requests, one draw would tilt all of their answers the same way.
    """
    return int(key[:7], 16)
