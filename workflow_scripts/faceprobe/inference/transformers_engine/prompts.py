"""From pictures and a prompt to a model's inputs, through its chat template and its processor."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from faceprobe.config.models import Model, without_nulls
from faceprobe.core.conversations import Prompt, messages
from faceprobe.inference.engine import Picture, dropped_turn, require_question

MOST_SIZES = 32


class Prompts:
    def __init__(self, processor: Any, settings: Model) -> None:
        self.processor, self.settings = processor, settings
        self.rendered = lru_cache(maxsize=4096)(self._render)
        self._by_size: dict[object, Any] = {}

    def _render(self, images: int, prompt: Prompt) -> tuple[str, list[int]]:
        """The text, and its tokens while each image is still a placeholder."""
        # What is not the user's, one template takes only as bare text, and another only as parts.
        try:
            text = self._templated(images, prompt, all_parts=False)
        except Exception:  # A template can raise anything, and raises it again if it takes neither.
            text = ""
        if dropped_turn(prompt, text) or not text:
            text = self._templated(images, prompt, all_parts=True)
        require_question(self.settings.name, prompt, text)
        return text, self.processor.tokenizer.encode(text, add_special_tokens=False)

    def _templated(self, images: int, prompt: Prompt, all_parts: bool) -> str:
        text: str = self.processor.apply_chat_template(
            messages(prompt, [{"type": "image"}] * images, all_parts),
            chat_template=self.settings.chat_template,
            add_generation_prompt=True,
            **without_nulls(self.settings.chat_template_kwargs),
        )
        return text

    def inputs(self, pictures: Sequence[Picture], prompt: Prompt) -> Any:
        text, _ = self.rendered(len(pictures), prompt)
        begin = self.processor.tokenizer.bos_token
        return self.processor(
            text=[text],
            images=[[picture.pixels for picture in pictures]] if pictures else None,
            add_special_tokens=not (begin and text.startswith(begin)),
            return_tensors="pt",
            **without_nulls(self.settings.processor),
        )

    def inputs_but_pixels(
        self, pictures: Sequence[Picture], prompt: Prompt, whole: Callable[[], Any]
    ) -> Any:
        """All else depends only on the pictures' sizes, which a dataset's images mostly share."""
        wanted = tuple(picture.pixels.size for picture in pictures), prompt
        if (inputs := self._by_size.get(wanted)) is None:
            if len(self._by_size) > MOST_SIZES:
                self._by_size.clear()
            inputs = {name: value for name, value in whole().items() if name != "pixel_values"}
            self._by_size[wanted] = inputs
        return inputs
