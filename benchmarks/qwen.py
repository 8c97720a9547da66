"""Qwen2.5-VL-7B's architecture, and inputs for it, with no download."""

import csv
import re
import zlib
from pathlib import Path
from typing import Any

import torch
from transformers import Qwen2_5_VLConfig

from faceprobe.core.locations import PACKAGE

TEXT = {
    "vocab_size": 152_064,
    "hidden_size": 3584,
    "intermediate_size": 18_944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "max_position_embeddings": 128_000,
}
VISION = {
    "depth": 32,
    "hidden_size": 1280,
    "intermediate_size": 3420,
    "num_heads": 16,
    "out_hidden_size": 3584,
    "fullatt_block_indexes": [7, 15, 23, 31],
}
# For a machine with no GPU. A head keeps its real width in the text, which the rotary needs.
TINY_TEXT = {
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
}
TINY_VISION = {
    "depth": 2,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_heads": 2,
    "out_hidden_size": 256,
    "fullatt_block_indexes": [1],
}
PATCH, WINDOW = 14, 64  # Pixels a side, and patches in one window of attention.

# The real template's tokens around the images, and about as many as the real tokenizer makes.
OPENING = "< system \n You are a helpful assistant . > \n < user \n"
CLOSING = "Answer yes or no . > \n < assistant \n"
IDENTITY = "Do these two images show the same person?"


def configuration(full: bool) -> Any:
    rope = {"rope_scaling": {"rope_type": "default", "mrope_section": [16, 24, 24]}}
    return Qwen2_5_VLConfig(
        text_config=TEXT | rope | ({} if full else TINY_TEXT),
        vision_config=VISION | ({} if full else TINY_VISION),
    )


def questions() -> list[str]:
    with Path(PACKAGE, "probes", "questions.csv").open(encoding="utf-8") as file:
        return [row["question"] for row in csv.DictReader(file)]


def tokens(text: str) -> list[int]:
    """One for each word or sign."""
    return [zlib.crc32(word.encode()) % 150_000 for word in re.findall(r"\w+|[^\w ]", text)]


def tail(question: str) -> list[int]:
    return tokens(f"{question} {CLOSING}")


def inputs(model: Any, images: list[Any], rest: list[int]) -> dict[str, Any]:
    """What the processor would make of square images, each given as a row per patch."""
    config, ids = model.config, tokens(OPENING)
    for patches in images:
        placeholders = [config.image_token_id] * (len(patches) // 4)
        ids += [config.vision_start_token_id, *placeholders, config.vision_end_token_id]
    input_ids = torch.tensor([ids + rest], device=model.device)
    side = round(len(images[0]) ** 0.5)
    return {
        "input_ids": input_ids,
        "attention_mask": torch.ones_like(input_ids),
        "mm_token_type_ids": (input_ids == config.image_token_id).int(),
        "pixel_values": torch.cat(images).to(model.device, model.dtype),
        "image_grid_thw": torch.tensor([[1, side, side]] * len(images), device=model.device),
    }


def vision_attention_flops(config: Any, patches: int) -> int:
    vision = config.vision_config
    full = len(vision.fullatt_block_indexes)
    seen = full * patches + (vision.depth - full) * min(WINDOW, patches)
    return int(4 * patches * seen * vision.hidden_size)
