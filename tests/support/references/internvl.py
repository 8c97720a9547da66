"""InternVL3 as transformers has it, with the checkpoint's own template. The engine is vLLM."""

import json

import torch
import transformers as hf
from PIL import Image
from safetensors.torch import load_file
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

TILE_TOKENS = 256
NAMES = {
    "language_model.lm_head": "lm_head",
    "language_model.model": "model.language_model",
    "vision_model.encoder.layers": "vision_model.encoder.layer",
    "vision_model": "model.vision_tower",
    "class_embedding": "cls_token",
    "position_embedding": "position_embeddings",
    "patch_embedding": "patch_embeddings.projection",
    ".attn.proj": ".attention.projection_layer",
    ".ls": ".lambda_",
    ".norm1": ".layernorm_before",
    ".norm2": ".layernorm_after",
    "mlp1.0": "model.multi_modal_projector.layer_norm",
    "mlp1.1": "model.multi_modal_projector.linear_1",
    "mlp1.3": "model.multi_modal_projector.linear_2",
}


def converted(weights):
    for old, new in NAMES.items():
        weights = {name.replace(old, new): each for name, each in weights.items()}
    for name in [name for name in weights if ".attn.qkv" in name]:
        for letter, part in zip("qkv", weights.pop(name).chunk(3), strict=True):
            weights[name.replace(".attn.qkv", f".attention.{letter}_proj")] = part
    return weights


class Reference:
    def __init__(self, folder):
        theirs = json.loads((folder / "config.json").read_text())
        self.tokenizer = hf.Qwen2Tokenizer.from_pretrained(folder)
        self.tiler = hf.GotOcr2ImageProcessorPil(
            size={"height": 448, "width": 448},
            crop_to_patches=True,
            max_patches=theirs["max_dynamic_patch"],
            image_mean=IMAGENET_DEFAULT_MEAN,
            image_std=IMAGENET_DEFAULT_STD,
        )
        sizes = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"
        config = hf.InternVLConfig(
            text_config=theirs["llm_config"],
            vision_config={n: theirs["vision_config"][n] for n in sizes} | {"attention_bias": True},
            image_token_id=self.tokenizer.convert_tokens_to_ids("<IMG_CONTEXT>"),
            tie_word_embeddings=False,
        )
        self.model = hf.InternVLForConditionalGeneration(config).float().eval()
        self.model.load_state_dict(converted(load_file(folder / "model.safetensors")))

    def encode(self, text):
        return self.tokenizer.encode(text)

    def logits(self, images, question, answer):
        tiles = [self.tiler(Image.open(each), return_tensors="pt").pixel_values for each in images]
        parts = [*({"type": "image"} for _ in images), {"type": "text", "text": question}]
        text = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": parts}], add_generation_prompt=True, tokenize=False
        )
        for each in tiles:
            tokens = "<IMG_CONTEXT>" * TILE_TOKENS * len(each)
            text = text.replace("<image>", f"<img>{tokens}</img>", 1)
        ids = torch.tensor([self.encode(text) + answer])
        output = self.model(ids, pixel_values=torch.cat(tiles), logits_to_keep=1)
        return output.logits[0, -1], ids.shape[1]
