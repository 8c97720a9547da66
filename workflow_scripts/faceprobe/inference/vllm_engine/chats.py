"""From a scene to the conversations that vLLM takes."""

from typing import Any

from faceprobe.config.models import Model, without_nulls
from faceprobe.core.conversations import messages
from faceprobe.inference.engine import Picture, Scene
from faceprobe.inference.pictures import data_url


class Chats:
    def __init__(self, model: Model, tokenizer: Any) -> None:
        self.mistral = type(tokenizer).__name__ == "MistralTokenizer"
        self.options = {
            "chat_template": model.chat_template,
            "chat_template_kwargs": without_nulls(model.chat_template_kwargs) or None,
        }

    def of(self, scene: Scene) -> list[list[dict[str, Any]]]:
        images = list(map(self._image, scene.pictures))
        return [messages(prompt, images) for prompt in scene.prompts]

    def _image(self, picture: Picture) -> dict[str, Any]:
        """With a uuid, vLLM does not hash the pixels again for every prompt."""
        if self.mistral:  # Its tokenizer takes only OpenAI's kinds of part.
            url = {"url": data_url(picture, "png")}
            return {"type": "image_url", "image_url": url, "uuid": picture.digest}
        return {"type": "image_pil", "image_pil": picture.pixels, "uuid": picture.digest}
