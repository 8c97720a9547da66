"""Molmo-7B-O's arithmetic for one prompt, with no cache, and under its weights' own names."""

import torch
from torch import nn
from torch.nn import functional
from transformers import GenerationMixin, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput

from .molmo_config import TOWER_WIDTH, MolmoConfig

TOWER_DEPTH, TAPS = 23, (-2, -9)


def holder(**parts):
    module = nn.Module()
    for name, part in parts.items():
        setattr(module, name, part)
    return module


def weights(*shape):
    return nn.Parameter(torch.zeros(shape))


def linear(inputs, outputs):
    return nn.Linear(inputs, outputs, bias=False)


def attend(queries, keys, values, is_causal=False):
    """With one head."""
    heads = (each[:, None] for each in (queries, keys, values))
    return functional.scaled_dot_product_attention(*heads, is_causal=is_causal)[:, 0]


class TowerAttention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.wq, self.wk, self.wv = (nn.Linear(width, TOWER_WIDTH) for _ in range(3))
        self.wo = nn.Linear(TOWER_WIDTH, TOWER_WIDTH)

    def forward(self, asking, asked):
        return self.wo(attend(self.wq(asking), self.wk(asked), self.wv(asked)))


class TowerLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = TowerAttention(TOWER_WIDTH)
        self.attention_norm, self.ffn_norm = nn.LayerNorm(TOWER_WIDTH), nn.LayerNorm(TOWER_WIDTH)
        w1, w2 = (nn.Linear(TOWER_WIDTH, TOWER_WIDTH) for _ in range(2))
        self.feed_forward = holder(w1=w1, w2=w2)

    def forward(self, x):
        normed = self.attention_norm(x)
        x = x + self.attention(normed, normed)
        inner = self.feed_forward.w1(self.ffn_norm(x))
        return x + self.feed_forward.w2(inner * torch.sigmoid(1.702 * inner))


class Backbone(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.image_vit = holder(
            class_embedding=weights(TOWER_WIDTH),
            positional_embedding=weights(24 * 24 + 1, TOWER_WIDTH),
            patch_embedding=linear(14 * 14 * 3, TOWER_WIDTH),
            pre_ln=nn.LayerNorm(TOWER_WIDTH),
            transformer=holder(resblocks=nn.ModuleList(TowerLayer() for _ in range(TOWER_DEPTH))),
        )
        self.pad_embed = weights(2, len(TAPS) * TOWER_WIDTH)
        self.image_pooling_2d = TowerAttention(len(TAPS) * TOWER_WIDTH)
        inner = config.intermediate_size // 2
        self.image_projector = holder(
            w1=linear(TOWER_WIDTH, inner),
            w2=linear(inner, config.hidden_size),
            w3=linear(TOWER_WIDTH, inner),
        )

    def forward(self, crops, masks):
        vit, projector, states = self.image_vit, self.image_projector, []
        classes = vit.class_embedding.expand(len(crops), 1, -1)
        x = torch.cat([classes, vit.patch_embedding(crops)], 1)
        x = vit.pre_ln(x + vit.positional_embedding)
        for layer in vit.transformer.resblocks:
            states.append(x := layer(x))
        x = torch.cat([states[tap][:, 1:] for tap in TAPS], -1)
        x[masks == 0] += self.pad_embed[0]
        x[(masks != 0) & (masks < 1)] += self.pad_embed[1]
        cells = x.unflatten(1, (12, 2, 12, 2)).transpose(2, 3).reshape(-1, 4, x.shape[-1])
        pooled = self.image_pooling_2d(cells.mean(1, keepdim=True), cells)[:, 0]
        return projector.w2(functional.silu(projector.w1(pooled)) * projector.w3(pooled))


class TextLayer(nn.Module):
    """OLMo's, which normalises its queries and keys, and each branch's output."""

    def __init__(self, config):
        super().__init__()
        width, inner, self.theta = config.hidden_size, config.intermediate_size, config.rope_theta
        self.att_proj, self.attn_out = linear(width, 3 * width), linear(width, width)
        self.ff_proj, self.ff_out = linear(width, inner), linear(inner // 2, width)
        norms = (nn.RMSNorm(width, config.layer_norm_eps) for _ in range(4))
        self.q_norm, self.k_norm, self.attn_norm, self.ff_norm = norms

    def forward(self, x):
        queries, keys, values = self.att_proj(x).chunk(3, -1)
        queries, keys = self._rotated(self.q_norm(queries)), self._rotated(self.k_norm(keys))
        x = x + self.attn_norm(self.attn_out(attend(queries, keys, values, is_causal=True)))
        inner, gate = self.ff_proj(x).chunk(2, -1)
        return x + self.ff_norm(self.ff_out(functional.silu(gate) * inner))

    def _rotated(self, x):
        _, length, width = x.shape
        angles = torch.arange(length)[:, None] / self.theta ** (torch.arange(0, width, 2) / width)
        turned = torch.complex(*x.float().chunk(2, -1)) * torch.exp(1j * angles)
        return torch.cat([turned.real, turned.imag], -1).to(x.dtype)


class MolmoForCausalLM(PreTrainedModel, GenerationMixin):
    config_class = MolmoConfig

    def __init__(self, config):
        super().__init__(config)
        width, words = config.hidden_size, config.embedding_size
        text = holder(
            wte=holder(embedding=weights(words, width), new_embedding=weights(128, width)),
            blocks=nn.ModuleList(TextLayer(config) for _ in range(config.num_hidden_layers)),
            ln_f=nn.RMSNorm(width, config.layer_norm_eps),
            ff_out=linear(width, words),
        )
        self.model = holder(transformer=text, vision_backbone=Backbone(config))

    def get_output_embeddings(self):
        return self.model.transformer.ff_out

    def forward(self, input_ids, images, image_masks, image_input_idx, **_):
        text, places = self.model.transformer, image_input_idx.flatten()
        x = torch.cat([text.wte.embedding, text.wte.new_embedding])[input_ids]
        features = self.model.vision_backbone(images[0], image_masks[0])
        x[0, places[places >= 0]] += features[places >= 0]
        for layer in text.blocks:
            x = layer(x)
        return CausalLMOutput(logits=text.ff_out(text.ln_f(x[:, -1:])))
