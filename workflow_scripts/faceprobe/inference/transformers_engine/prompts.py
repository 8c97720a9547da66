"""From pictures and a prompt to a model's inputs, through its chat template and its processor."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from faceprobe.config.models import Model, without_nulls
from faceprobe.inference.engine import Picture, require_question


class Prompts:
    def __init__(self, processor: Any, settings: Model) -> None:
        self.processor, self.settings = processor, settings
        self.rendered = lru_cache(maxsize=4096)(self._render)
        self._last: tuple[Any, Any] = None, None

    def _render(self, images: int, prompt: str) -> tuple[str, list[int]]:
        """The text, and its tokens while each image is still a placeholder."""
        content = [{"type": "image"}] * images + [{"type": "text", "text": prompt}]
        text = self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            chat_template=self.settings.chat_template,
            add_generation_prompt=True,
            **without_nulls(self.settings.chat_template_kwargs),
        )
        require_question(self.settings.name, prompt, text)
        return text, self.processor.tokenizer.encode(text, add_special_tokens=False)

    def inputs(self, pictures: Sequence[Picture], prompt: str) -> Any:
        text, _ = self.rendered(len(pictures), prompt)
        begin = self.processor.tokenizer.bos_token
        return self.processor(
            text=[text],
            images=[[picture.pixels for picture in pictures]] if pictures else None,
            add_special_tokens=not (begin and text.startswith(begin)),
            return_tensors="pt",
            **without_nulls(self.settings.processor),
        )

    def inputs_but_pixels(self, pictures: Sequence[Picture], prompt: str) -> Any:
        """All else depends only on the pictures' sizes, which a dataset's images mostly share."""
        wanted = [picture.pixels.size for picture in pictures], prompt
        made_for, inputs = self._last
        if made_for != wanted:
            inputs = self.inputs(pictures, prompt)
            del inputs["pixel_values"]
            self._last = wanted, inputs
        return inputs
