"""Llama 3.2 by Meta's `llama-models`: its tokenizer, chat format, image transform and model."""

import json
import re
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from fairscale.nn.model_parallel import initialize_model_parallel
from llama_models.datatypes import RawMediaItem, RawMessage, RawTextItem
from llama_models.llama3.args import ModelArgs
from llama_models.llama3.chat_format import ChatFormat, create_vision_mask
from llama_models.llama3.multimodal import model as meta
from llama_models.llama3.tokenizer import Tokenizer
from safetensors.torch import load_file

VOCABULARY = 128_256  # The image's token comes next.
VISION_NAMES = {
    "model.multi_modal_projector": "vision_model.vision_projection",
    "model.vision_model": "vision_model.vision_encoder",
    "patch_embedding": "conv1._linear",
    "gated_positional_embedding.embedding": "positional_embedding",
    "gated_positional_embedding.gate": "gated_positional_embedding_gate",
    "gated_positional_embedding.tile_embedding.weight": "gated_positional_embedding",
    "tile_positional_embedding.embedding.weight": "tile_pos_embed.embedding",
    "tile_positional_embedding": "tile_pos_embed",
    "post_attention_layernorm": "ln_2",
    "input_layernorm": "ln_1",
    "layernorm_": "ln_",
    "layers": "resblocks",
    "self_attn": "attn",
    "fc1": "c_fc",
    "fc2": "c_proj",
    r"([qkvo])_proj": r"w\1",
}
TEXT_NAMES = {
    "model.language_model": "text_model",
    "lm_head": "text_model.output",
    # transformers counts the layer of cross-attention among the others.
    r"layers\.1\.": "cross_attention_layers.0.",
    r"layers\.2\.": "layers.1.",
    "cross_attn_attn_gate": "gate_attn",
    "cross_attn_mlp_gate": "gate_ffwd",
    "(self|cross)_attn": "attention",
    "post_attention_layernorm": "ffn_norm",
    "input_layernorm": "attention_norm",
    "mlp.gate_proj": "feed_forward.w1",
    "mlp.down_proj": "feed_forward.w2",
    "mlp.up_proj": "feed_forward.w3",
    r"\b([qkvo])_proj": r"w\1",
}


def converted(weights, config):
    """From transformers' layout to Meta's."""
    embeddings = weights.pop("model.language_model.embed_tokens.weight")
    found = {
        "text_model.tok_embeddings.weight": embeddings[:VOCABULARY],
        "text_model.learnable_embedding.weight": embeddings[VOCABULARY:],
    }
    for name, each in weights.items():
        if re.search(r"language_model.*self_attn\.[qk]_proj", name):
            each = (
                each.unflatten(0, (2, -1)).transpose(0, 1).flatten(0, 1)
            )  # Meta rotates in pairs.
        elif "patch_embedding" in name:
            each = each.flatten(1)
        elif re.search("tile.*embedding.weight", name):
            each = by_row_and_column(each, config["vision_config"])
        is_visual = "vision" in name or "projector" in name
        for old, new in (VISION_NAMES if is_visual else TEXT_NAMES).items():
            name = re.sub(old, new, name)
        found[name] = each
    return found


def by_row_and_column(table, vision):
    """transformers has a row of tile embeddings for each aspect ratio, after an empty one."""
    table = table[1:].unflatten(1, (4, -1, vision["hidden_size"]))
    grid = table.new_zeros(4, *table.shape[1:])
    for tiles, (rows, columns) in zip(table, vision["supported_aspect_ratios"], strict=True):
        grid[:rows, :columns] = tiles[: rows * columns].unflatten(0, (rows, columns))
    return grid


def shrunken_model(config):
    """Meta's code fixes the tower's width. Its depth and its taps stay as they are there."""
    text, vision = config["text_config"], config["vision_config"]
    arguments = ModelArgs(
        dim=text["hidden_size"],
        n_layers=2,
        n_heads=1,
        vocab_size=VOCABULARY,
        use_scaled_rope=True,
        max_seq_len=128,
        vision_chunk_size=vision["image_size"],
        vision_num_cross_attention_layers=1,
    )
    narrow = partial(meta.VisionEncoder, width=vision["hidden_size"], heads=1)
    with patch.object(meta, "VisionEncoder", narrow):
        model = meta.CrossAttentionTransformer(arguments)
    projector = torch.nn.Linear(vision["vision_output_dim"], text["hidden_size"])
    model.vision_model.vision_projection = projector
    model.setup_cache(1, torch.device("cpu"), torch.float32)
    return model


class Reference:
    def __init__(self, folder):
        alone = {"store": torch.distributed.HashStore(), "rank": 0, "world_size": 1}
        torch.distributed.init_process_group("gloo", **alone)
        initialize_model_parallel(1)
        config = json.loads((folder / "config.json").read_text())
        weights = {n: each.float() for n, each in load_file(folder / "model.safetensors").items()}
        self.model, self.format = shrunken_model(config), ChatFormat(Tokenizer.get_instance())
        self.model.load_state_dict(converted(weights, config))

    def encode(self, text):
        return self.format.tokenizer.encode(text, bos=False, eos=False)

    def logits(self, images, question, answer):
        parts = [RawMediaItem(data=Path(each).read_bytes()) for each in images]
        message = RawMessage(role="user", content=[*parts, RawTextItem(text=question)])
        prompt = self.format.encode_dialog_prompt([message])
        tokens = prompt.tokens + answer
        # Meta's generator makes this mask of the prompt alone, so that with two images the answer's
        # later tokens see neither. In training they see both, as they do here.
        mask = create_vision_mask(tokens, VOCABULARY)
        caches, *masks = self.model.compute_vision_tokens_masks(
            [prompt.vision.images], [mask], len(tokens), torch.device("cpu")
        )
        logits = self.model(torch.arange(len(tokens)), torch.tensor([tokens]), *masks, caches)
        return logits[0, -1], len(tokens)
