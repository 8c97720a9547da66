"""Turns pictures and a prompt into a model's inputs, through its chat template and its processor.

Each picture is encoded once, however often it is shown again, alone or beside others.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from inspect import signature
from itertools import chain
from typing import Any, NamedTuple

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from faceprobe.config.models import Model, without_nulls
from faceprobe.core.conversations import Prompt, messages
from faceprobe.inference.engine import Picture, dropped_turn, require_question

MAX_CACHED_SIZES = 32
MAX_CACHED_PICTURES = 32  # A 7B model's features take 10 to 20 MB for each picture.

ModelInputs = Mapping[str, Any]


class TemplatedPrompt(NamedTuple):
    text: str
    tokens: list[int]  # Each image is still one placeholder among them.


class Prompts:
    """Applies a model's chat template and processor, and caches what they give."""

    def __init__(self, processor: Any, settings: Model) -> None:
        self.processor = processor
        self.settings = settings
        self.rendered = lru_cache(maxsize=4096)(self._render)
        self._by_size: dict[object, Any] = {}

    def _render(self, image_count: int, prompt: Prompt) -> TemplatedPrompt:
        """Applies the chat template, and raises if the result lacks a turn of the prompt."""
        # Some templates take a turn that is not the user's only as bare text, and others only as a
        # list of parts.
        try:
            text = self._apply_template(image_count, prompt, all_parts=False)
        except Exception:  # A template can raise anything, and raises it again if it takes neither.
            text = ""
        if dropped_turn(prompt, text) or not text:
            text = self._apply_template(image_count, prompt, all_parts=True)
        require_question(self.settings.name, prompt, text)
        tokens = self.processor.tokenizer.encode(text, add_special_tokens=False)
        return TemplatedPrompt(text, tokens)

    def _apply_template(self, image_count: int, prompt: Prompt, all_parts: bool) -> str:
        text: str = self.processor.apply_chat_template(
            messages(prompt, [{"type": "image"}] * image_count, all_parts),
            chat_template=self.settings.chat_template,
            add_generation_prompt=True,
            **without_nulls(self.settings.chat_template_kwargs),
        )
        return text

    def inputs(self, pictures: Sequence[Picture], prompt: Prompt) -> Any:
        """Returns the processor's tensors for the pictures and the prompt, as a batch of one."""
        text = self.rendered(len(pictures), prompt).text
        start_token = self.processor.tokenizer.bos_token
        return self.processor(
            text=[text],
            images=[[picture.pixels for picture in pictures]] if pictures else None,
            add_special_tokens=not (start_token and text.startswith(start_token)),
            return_tensors="pt",
            **without_nulls(self.settings.processor),
        )

    def inputs_without_pixels(
        self, pictures: Sequence[Picture], prompt: Prompt, full_inputs: Callable[[], Any]
    ) -> Any:
        """Returns all inputs but the pixels, and calls `full_inputs` only on a cache miss.

        They depend only on the prompt and the pictures' sizes, which a dataset's images mostly
        share.
        """
        sizes = tuple(picture.pixels.size for picture in pictures)
        inputs = self._by_size.get((sizes, prompt))
        if inputs is None:
            if len(self._by_size) > MAX_CACHED_SIZES:
                self._by_size.clear()
            inputs = _without_pixels(full_inputs())
            self._by_size[sizes, prompt] = inputs
        return inputs


class FeatureCache:
    """Keeps the vision tower's features of the most recently used pictures. It is thread-safe."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.lock = threading.Lock()
        # An entry has a lock of its own, and a list that gets the features once they are encoded.
        self.recent: dict[str, tuple[threading.Lock, list[Any]]] = {}

    def of(self, digest: str, make_inputs: Callable[[], ModelInputs]) -> Any:
        """Returns the features of the picture with this digest, and encodes it on a cache miss.

        `make_inputs` returns the inputs of a prompt that shows this picture alone.
        """
        with self.lock:
            entry = self.recent.pop(digest, (threading.Lock(), []))
            self.recent[digest] = entry  # The entry is now the newest.
            for old_digest in list(self.recent)[:-MAX_CACHED_PICTURES]:
                del self.recent[old_digest]
        picture_lock, encoded = entry
        with picture_lock:  # Another thread may be encoding the same picture.
            if not encoded:
                encoded.append(self._encode(make_inputs()))
        return encoded[0]

    def _encode(self, inputs: ModelInputs) -> Any:
        encode = self.model.model.get_image_features
        arguments = {name: inputs[name] for name in signature(encode).parameters if name in inputs}
        return encode(**arguments, return_dict=True).pooler_output


def takes_features(model: Any) -> bool:
    """Tells whether the model can be given encoded images in place of their pixels."""
    parameters = signature(model.forward).parameters
    return "mm_encoder_outputs" in parameters and hasattr(model.model, "get_image_features")


def with_features(inputs: ModelInputs, features_by_picture: Sequence[Any]) -> ModelInputs:
    """Returns the inputs with the pictures' encoded features in place of their pixels."""
    # Some architectures give a picture one tensor of tiles, and others a sequence of tensors.
    if torch.is_tensor(features_by_picture[0]):
        features: Any = torch.cat(list(features_by_picture))
    else:
        features = list(chain(*features_by_picture))
    encoded = {"image": BaseModelOutputWithPooling(None, features)}
    return _without_pixels(inputs) | {"mm_encoder_outputs": encoded}


def _without_pixels(inputs: ModelInputs) -> dict[str, Any]:
    return {name: value for name, value in inputs.items() if name != "pixel_values"}
