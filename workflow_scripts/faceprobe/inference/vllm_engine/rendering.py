"""From scenes to vLLM's inputs, with each question's text rendered only once in a job."""

import io
from contextlib import redirect_stdout
from typing import Any

from faceprobe.config.models import Model
from faceprobe.core.conversations import Prompt
from faceprobe.inference.engine import Scene, require_question
from faceprobe.inference.vllm_engine.chats import Chats

Input = dict[str, Any]
MOST_KEPT = 20_000


class Rendering:
    """A scene's prompts have the same tokens up to the end of its last picture.

    The rest are text, and are noted when a prompt first comes. They serve again wherever vLLM has
    given the scene's second prompt just the rest that it gave it then.
    """

    def __init__(self, model: Model, llm: Any) -> None:
        self.model, self.llm, self.tokenizer = model, llm, llm.get_tokenizer()
        self.chats = Chats(model, self.tokenizer)
        self.known: dict[object, dict[Prompt, tuple[list[int], str | None]]] = {}
        self.picture_tokens = 1  # The most that one has taken.

    def inputs(self, scene: Scene) -> list[Input]:
        chats = list(zip(self.chats.of(scene), scene.prompts, strict=True))
        # The first brings the pixels. vLLM then keeps them, and the second only names them.
        found = [self._rendered(*each) for each in chats[:2]]
        pattern = found[-1]
        if len(chats) < 3 or not (end := _end_of_named_pictures(pattern)):
            return found + [self._rendered(*each) for each in chats[2:]]
        head, rest = pattern["prompt_token_ids"][:end], pattern["prompt_token_ids"][end:]
        if sum(map(len, self.known.values())) > MOST_KEPT:
            self.known.clear()
        case = len(scene.pictures), scene.prompts[1], tuple(rest), pattern.get("prompt")
        known = self.known.setdefault(case, {})
        for chat, prompt in chats[2:]:
            if prompt in known:
                rest, text = known[prompt]
                found.append(pattern | {"prompt_token_ids": head + rest, "prompt": text})
                continue
            found.append(own := self._rendered(chat, prompt))
            if _end_of_named_pictures(own) == end and own["prompt_token_ids"][:end] == head:
                known[prompt] = own["prompt_token_ids"][end:], own.get("prompt")
        return found

    def _rendered(self, chat: Any, prompt: Prompt) -> Input:
        with redirect_stdout(io.StringIO()):  # vLLM 0.23 prints the tokens of each of Molmo's.
            rendered: Input = self.llm._preprocess_chat_one(chat, **self.chats.options)
        text = rendered.get("prompt") or self.tokenizer.decode(rendered["prompt_token_ids"])
        require_question(self.model.name, prompt, text)
        self.picture_tokens = max([self.picture_tokens, *(p.length for p in _places(rendered))])
        return rendered


def _places(rendered: Input) -> list[Any]:
    return list(rendered.get("mm_placeholders", {}).get("image", []))


def _end_of_named_pictures(rendered: Input) -> int:
    """0 if it has none, or if it carries them, as with vLLM's cache turned off."""
    if not _places(rendered) or any(item is not None for item in rendered["mm_kwargs"]["image"]):
        return 0
    return int(max(place.offset + place.length for place in _places(rendered)))
