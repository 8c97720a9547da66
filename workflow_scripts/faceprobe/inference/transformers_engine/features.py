"""Encodes each picture once, however often it is shown again, alone or beside others.

Models differ in how they take encoded pictures in place of pixels. Each way is a `FeaturePath`.
The engine's equality check shows whether the way that was found is right for the model.
"""

import threading
from collections.abc import Callable, Sequence
from inspect import signature
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.modeling_outputs import BaseModelOutputWithPooling

from faceprobe.inference.transformers_engine.inputs import ModelInputs, on_device

MAX_CACHED_PICTURES = 64  # A picture's features take 11 MB in LLaVA, and 52 MB in Llama.
ALL_KERNELS = [
    *(SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION),
    *(SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH),
]

Features = list[
    Any
]  # They are tensors, as a model that cuts a picture into tiles may give several.


class FeaturePath(NamedTuple):
    # It takes the model and the inputs of a prompt with one picture.
    encode: Callable[[Any, ModelInputs], Features]
    # It takes the model, a batch's tokens and its pictures' features, and returns further inputs.
    as_inputs: Callable[[Any, Any, Features], dict[str, Any]]


def feature_path(model: Any) -> FeaturePath | None:
    """Returns the way in which this model takes encoded pictures, or None if it has none."""
    if model.config.model_type == "mllama":
        return FeaturePath(_llama_features, _as_cross_attention_states)
    if not hasattr(getattr(model, "model", None), "get_image_features"):
        return None
    if "mm_encoder_outputs" in signature(model.forward).parameters:
        return FeaturePath(_image_features, _as_encoder_outputs)
    return FeaturePath(_image_features, _as_embeddings)


def _image_features(model: Any, inputs: ModelInputs) -> Features:
    output = _call_with(model.model.get_image_features, inputs)
    features = getattr(output, "pooler_output", output)  # transformers 4 returns them bare.
    return [features] if torch.is_tensor(features) else list(features)


def _llama_features(model: Any, inputs: ModelInputs) -> Features:
    names = "pixel_values", "aspect_ratio_ids", "aspect_ratio_mask"
    # cuDNN's attention is off elsewhere, since it plans anew for each shape. This tower has one.
    with sdpa_kernel(ALL_KERNELS):
        states = model.model.vision_model(*(inputs[name] for name in names))
    return [model.model.multi_modal_projector(states.last_hidden_state).flatten(0, 2)]


def _call_with(function: Callable[..., Any], inputs: ModelInputs) -> Any:
    """Calls a function with those of the inputs that it names."""
    return function(
        **{name: inputs[name] for name in signature(function).parameters.keys() & inputs}
    )


def _as_encoder_outputs(model: Any, tokens: Any, features: Features) -> dict[str, Any]:
    # A list of tensors has a row for each token. Tiles come in one tensor of a further dimension.
    joined = features if features[0].ndim == 2 else torch.cat(features)
    return {"mm_encoder_outputs": {"image": BaseModelOutputWithPooling(None, joined)}}


def _as_cross_attention_states(model: Any, tokens: Any, features: Features) -> dict[str, Any]:
    return {"cross_attention_states": torch.cat(features)}


def _as_embeddings(model: Any, tokens: Any, features: Features) -> dict[str, Any]:
    embeddings = model.get_input_embeddings()(tokens)
    rows = torch.cat([tensor.flatten(0, -2) for tensor in features])
    embeddings[tokens == model.config.image_token_id] = rows.to(embeddings)
    return {"inputs_embeds": embeddings}


class EncodedPicture:
    """A picture that is preprocessed once and then encoded once, by whichever threads ask first."""

    def __init__(self, model: Any, path: FeaturePath) -> None:
        self.model, self.path = model, path
        self.lock = threading.Lock()
        self.inputs: ModelInputs = {}
        self.features: Features = []

    def preprocess(self, inputs_alone: Callable[[], ModelInputs]) -> None:
        """`inputs_alone` returns the inputs of a prompt that shows this picture alone."""
        with self.lock:
            if not self.inputs and not self.features:
                self.inputs = inputs_alone()

    def encode(self) -> None:
        with self.lock, torch.inference_mode():
            if not self.features:
                self.features = self.path.encode(self.model, on_device(self.inputs, self.model))
                self.inputs = {}


class FeatureCache:
    """Keeps the most recently used pictures by their digests. It is thread-safe."""

    def __init__(self, model: Any, path: FeaturePath) -> None:
        self.model, self.path = model, path
        self.lock = threading.Lock()
        self.recent: dict[str, EncodedPicture] = {}

    def of(self, digest: str, inputs_alone: Callable[[], ModelInputs]) -> EncodedPicture:
        """Returns the picture with this digest, preprocessed or already encoded."""
        with self.lock:
            picture = self.recent.pop(digest, None) or EncodedPicture(self.model, self.path)
            self.recent[digest] = picture  # It is now the newest.
            for old_digest in list(self.recent)[:-MAX_CACHED_PICTURES]:
                del self.recent[old_digest]
        picture.preprocess(inputs_alone)
        return picture


def feature_inputs(pictures: Sequence[EncodedPicture], tokens: Any) -> dict[str, Any]:
    """Returns the inputs that bring these encoded pictures to a batch of tokens."""
    if not pictures:
        return {}
    features = list(chain.from_iterable(picture.features for picture in pictures))
    return pictures[0].path.as_inputs(pictures[0].model, tokens, features)
