"""ArcFace as a model, for the stub server: it judges the last two images by their cosine."""

import base64
import io
from functools import cache

import numpy as np
from PIL import Image

from faceprobe.embedding.arcface import ArcFace
from support.stub_server import completion, step


def arcface_replies(pack):
    """A request's `model` is the cut. Where no face is found, it looks at the whole picture."""
    arcface = ArcFace(pack, gpu=False)

    @cache
    def vector(url):
        image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        found = arcface.prepare(image)
        [raw] = arcface.embed([found.pixels if found else np.asarray(image.resize((112, 112)))])
        return raw / np.linalg.norm(raw)

    def reply(_, request):
        parts = [p for m in request["messages"] for p in m["content"] if "image_url" in p]
        if len(parts) < 2:
            return completion("No")
        first, second = (vector(part["image_url"]["url"]) for part in parts[-2:])
        odds = 10 * (float(first @ second) - float(request["model"]))
        word = "Yes" if odds > 0 else "No"
        yes, no = (-float(np.logaddexp(0, -each)) for each in (odds, -odds))
        return completion(word, steps=[step(word, Yes=yes, No=no)])

    return reply
