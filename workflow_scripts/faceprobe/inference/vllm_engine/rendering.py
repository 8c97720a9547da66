"""Turns prompt groups into vLLM's inputs, with each question's text rendered only once in a job."""

import io
from contextlib import redirect_stdout
from typing import Any

from faceprobe.config.models import Model, without_nulls
from faceprobe.core.conversations import Prompt, messages
from faceprobe.inference.engine import Picture, PromptGroup, require_question
from faceprobe.inference.pictures import data_url

VllmInput = dict[str, Any]
MAX_CACHED_TAILS = 20_000


class Chats:
    """Builds the conversations that vLLM takes, and holds the options of its chat template."""

    def __init__(self, model: Model, tokenizer: Any) -> None:
        self.mistral = type(tokenizer).__name__ == "MistralTokenizer"
        self.options = {
            "chat_template": model.chat_template,
            "chat_template_kwargs": without_nulls(model.chat_template_kwargs) or None,
        }

    def of(self, group: PromptGroup) -> list[list[dict[str, Any]]]:
        """Returns a list of messages for each of the group's prompts."""
        images = [self._image_part(picture) for picture in group.pictures]
        return [messages(prompt, images) for prompt in group.prompts]

    def _image_part(self, picture: Picture) -> dict[str, Any]:
        """Returns a picture as part of a message. Its uuid spares vLLM hashing it every time."""
        if self.mistral:  # Mistral's tokenizer takes only OpenAI's kinds of part.
            url = {"url": data_url(picture, "png")}
            return {"type": "image_url", "image_url": url, "uuid": picture.digest}
        return {"type": "image_pil", "image_pil": picture.pixels, "uuid": picture.digest}


class Renderer:
    """Renders prompt groups through vLLM, and caches the tokens of each prompt's text."""

    def __init__(self, model: Model, llm: Any) -> None:
        self.model = model
        self.llm = llm
        self.tokenizer = llm.get_tokenizer()
        self.chats = Chats(model, self.tokenizer)
        # For each kind of group, this has each prompt's tokens after the pictures, and its text.
        self.tails: dict[object, dict[Prompt, tuple[list[int], str | None]]] = {}
        self.picture_tokens = 1  # This is the most that any picture has taken so far.

    def inputs(self, group: PromptGroup) -> list[VllmInput]:
        """Returns vLLM's input for each of the group's prompts.

        The prompts have the same tokens, the head, up to the end of the last picture. The tail
        after it is text, and is cached when a prompt first comes. A cached tail serves for any
        later group whose second prompt vLLM renders with just the same tail as it did then.
        """
        chats = list(zip(self.chats.of(group), group.prompts, strict=True))
        # The first input brings the pixels. vLLM then keeps them, and the second only names them.
        inputs = [self._render(chat, prompt) for chat, prompt in chats[:2]]
        if len(chats) < 3:
            return inputs
        second = inputs[1]
        head_length = _end_of_cached_pictures(second)
        if not head_length:
            return inputs + [self._render(chat, prompt) for chat, prompt in chats[2:]]
        head = second["prompt_token_ids"][:head_length]
        second_tail = tuple(second["prompt_token_ids"][head_length:])
        if sum(map(len, self.tails.values())) > MAX_CACHED_TAILS:
            self.tails.clear()
        kind_of_group = len(group.pictures), group.prompts[1], second_tail, second.get("prompt")
        tails = self.tails.setdefault(kind_of_group, {})
        for chat, prompt in chats[2:]:
            if prompt in tails:
                tail, text = tails[prompt]
                inputs.append(second | {"prompt_token_ids": head + tail, "prompt": text})
                continue
            rendered = self._render(chat, prompt)
            inputs.append(rendered)
            tokens = rendered["prompt_token_ids"]
            if _end_of_cached_pictures(rendered) == head_length and tokens[:head_length] == head:
                tails[prompt] = tokens[head_length:], rendered.get("prompt")
        return inputs

    def _render(self, chat: Any, prompt: Prompt) -> VllmInput:
        """Renders one chat, requires that its question survived, and notes its pictures' size."""
        with redirect_stdout(io.StringIO()):  # vLLM 0.23 prints the tokens of Molmo's prompts.
            rendered: VllmInput = self.llm._preprocess_chat_one(chat, **self.chats.options)
        text = rendered.get("prompt") or self.tokenizer.decode(rendered["prompt_token_ids"])
        require_question(self.model.name, prompt, text)
        for placeholder in _image_placeholders(rendered):
            self.picture_tokens = max(self.picture_tokens, placeholder.length)
        return rendered


def _image_placeholders(rendered: VllmInput) -> list[Any]:
    return list(rendered.get("mm_placeholders", {}).get("image", []))


def _end_of_cached_pictures(rendered: VllmInput) -> int:
    """Returns the position after the last picture's tokens, if vLLM has every picture cached.

    It returns 0 if the input has no picture, or carries pixels, as it does with the cache off.
    """
    placeholders = _image_placeholders(rendered)
    if not placeholders or any(pixels is not None for pixels in rendered["mm_kwargs"]["image"]):
        return 0
    return int(max(placeholder.offset + placeholder.length for placeholder in placeholders))
