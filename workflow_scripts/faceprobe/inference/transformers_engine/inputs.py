"""Turns pictures and a prompt into a model's inputs, by its chat template and its processor."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from transformers import BatchFeature

from faceprobe.config.models import Model, without_nulls
from faceprobe.core.conversations import Prompt, messages
from faceprobe.inference.engine import Picture, dropped_turn, require_question

MAX_CACHED_SIZES = 32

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
            inputs = {name: value for name, value in full_inputs().items() if "pixel" not in name}
            self._by_size[sizes, prompt] = inputs
        return inputs


def on_device(inputs: ModelInputs, model: Any) -> dict[str, Any]:
    """Returns a copy of the inputs on the model's device, with their floats in its dtype."""
    return dict(BatchFeature(dict(inputs)).to(model.device, model.dtype))
