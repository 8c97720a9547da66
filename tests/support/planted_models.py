"""Tiny vision-language models in which it is known where identity is lost, and faces for them.

A picture holds two codes, one in its face and one in its background. Each is multiplied by random
signs that stand beside it, so a tower can decode it and no readout of the pixels can.
"""

from types import SimpleNamespace

import numpy as np
import polars as pl
import torch
from PIL import Image
from torch import nn
from transformers import BatchFeature

from faceprobe.stimuli.store import store_image
from faceprobe.stimuli.table import NO_EDITS

WIDTH = 32
FACE, BACKGROUND = slice(0, 2), slice(2, 4)  # rows of pixels
IMAGE, WORD = 1, 2  # tokens


def quartets(count):
    """The pairs of so many, in which person N has the images Na.png and Nb.png."""
    rows = [
        (f"{a}a.png", f"{b}b.png", str(a), str(b), a == b)
        for one in range(0, 2 * count, 2)
        for a, b in [(one, one), (one + 1, one + 1), (one, one + 1), (one + 1, one)]
    ]
    columns = "image_a", "image_b", "identity_a", "identity_b", "same_identity"
    setup = pl.col("same_identity").replace_strict(
        {True: "OrdinarySame", False: "OrdinaryDifferent"}
    )
    return pl.DataFrame(rows, columns, orient="row").with_columns(setup=setup)


def draw_faces(pairs, root, stimuli):
    """Gives the table of edits, in which `face_only` has the background grey."""
    random, rows = np.random.default_rng(0), []
    root.mkdir()
    for person in pairs["identity_a"].unique(maintain_order=True):
        codes = random.choice([-1, 1], (2, WIDTH))
        for name in f"{person}a.png", f"{person}b.png":
            seen = codes * random.choice([-1, 1], codes.shape, p=[0.12, 0.88])
            signs = random.choice([-1, 1], codes.shape)
            pixels = (128 + 100 * np.stack([seen * signs, signs], 1).reshape(4, -1)).astype(
                np.uint8
            )
            Image.fromarray(pixels).save(root / name)
            pixels[BACKGROUND] = 128
            rows.append(
                store_image(pixels, None, stimuli) | {"image": name, "condition": "face_only"}
            )
    return pl.DataFrame(rows, NO_EDITS.schema)


class Processor:
    tokenizer = SimpleNamespace(
        get_vocab=lambda: {"no": 0, "yes": 1}, encode=lambda *_, **__: [], bos_token=None
    )

    def apply_chat_template(self, messages, **_):
        return messages[0]["content"][-1]["text"]

    def __call__(self, images, **_):
        pixels = [np.asarray(each.convert("L").resize((WIDTH, 4), 0)) for each in images[0]]
        tokens = torch.tensor([[WORD, *[IMAGE] * len(pixels), WORD]])
        values = (torch.from_numpy(np.stack(pixels)).float() - 128) / 100
        return BatchFeature({"input_ids": tokens, "pixel_values": values})


class Layer(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.attention, self.function = nn.Identity(), function

    def forward(self, hidden_states):
        return self.function(hidden_states)


class Planted(nn.Module):
    """Beside an image's code, each token carries that image's signs, which serve as noise."""

    device, dtype = torch.device("cpu"), torch.float32
    config = SimpleNamespace(image_token_id=IMAGE)

    def __init__(self, looks_at=FACE, keeps=True, compares=True, says=True):
        super().__init__()
        self.keeps, self.says, self.encoded = keeps, says, 0

        def decode(pixels):
            self.encoded += len(pixels)
            masked, signs = pixels[:, looks_at].unbind(1)
            return torch.cat([masked * signs, pixels[:, 1]], 1)[:, None]

        def attend(states):
            first, last = states[0, 1], states[0, -2]
            gathered = first + last
            if compares:
                gathered[0] = (first * last)[:WIDTH].mean() - 0.3
            return torch.cat([states[:, :-1], gathered[None, None]], 1)

        self.tower = nn.ModuleList([Layer(decode), Layer(torch.tanh)])
        self.layers = nn.ModuleList([Layer(lambda states: 2 * states), Layer(attend)])

    def forward(self, input_ids, pixel_values=None, use_cache=False):
        states = torch.zeros(1, input_ids.shape[1], 2 * WIDTH)
        if (seen := pixel_values) is not None:
            for layer in self.tower:
                seen = layer(seen)
            seen = seen[:, 0] if self.keeps else seen[:, 0, WIDTH:].repeat(1, 2)
            states[input_ids == IMAGE] = seen / 2
        for layer in self.layers:
            states = layer(states)
        odds = states[..., 0] if self.says else states[..., WIDTH:].sum(-1)
        return SimpleNamespace(logits=torch.stack([0 * odds, odds], -1))
