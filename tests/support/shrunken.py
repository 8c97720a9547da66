"""The paper's checkpoints, shrunken: their own small files, with random weights of a few layers.

Run as a script, in the environment transformers-4:
    shrunken.py CHECKPOINTS LLAMA_TOKENIZER OUT
CHECKPOINTS holds the real configs, templates and tokenizers. OUT gets a folder for each Hub id.
Only widths and depths change, so a request has as many tokens as with the real model.
"""

import json
import shutil
import sys
from pathlib import Path

import mistral_common
import torch
import transformers as hf
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from safetensors.torch import save_file
from transformers.convert_slow_tokenizer import TikTokenConverter

from support import tiny_models

WIDTH = 128  # One attention head of the real size, which the rotary settings depend on.
TEXT = {
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_hidden_layers": 2,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
}
EYE = 32

# vLLM has its own InternVL, and takes only the config's class from the checkpoint.
INTERNVL_CONFIG = """\
from transformers import PretrainedConfig, Qwen2Config

class InternVLChatConfig(PretrainedConfig):
    model_type = "internvl_chat"

    def __init__(self, vision_config=None, llm_config=None, **others):
        super().__init__(**others)
        self.vision_config = PretrainedConfig(**vision_config or {})
        self.llm_config = Qwen2Config(**llm_config or {})
"""

# By their place after the 128,000 ordinary tokens.
LLAMA_TOKENS = {
    0: "<|begin_of_text|>",
    4: "<|finetune_right_pad_id|>",
    6: "<|start_header_id|>",
    7: "<|end_header_id|>",
    9: "<|eot_id|>",
    10: "<|python_tag|>",
    256: "<|image|>",
}
LLAMA_TEMPLATE = (
    "<|begin_of_text|>{% for message in messages %}"
    "<|start_header_id|>{{ message.role }}<|end_header_id|>\n\n"
    "{% for part in message.content %}{{ part.text or '<|image|>' }}{% endfor %}<|eot_id|>"
    "{% endfor %}<|start_header_id|>assistant<|end_header_id|>{{ '\\n\\n' }}"
)


def changed(path, change):
    values = json.loads(path.read_text())
    change(values)
    path.write_text(json.dumps(values))
    return values


def copied(source, folder):
    folder.mkdir(parents=True)
    for file in source.iterdir():
        shutil.copyfile(file, folder / file.name)


def random_weights(shapes):
    """Large enough for an image to move the odds, and with norms at 1."""
    torch.manual_seed(0)

    def drawn(name, shape):
        if len(shape) > 1:
            return torch.randn(shape) / shape[-1] ** 0.5 * (0.1 if len(shape) == 4 else 0.5)
        return torch.zeros(shape) if name.endswith("bias") else torch.ones(shape)

    return {name: drawn(name, shape) for name, shape in shapes.items()}


def shapes_of(model, prefix=""):
    return {prefix + name: weights.shape for name, weights in model.state_dict().items()}


def answer_yes_or_no(embedding, head, yes, no, end):
    """Bend the first and last layers, so that it says Yes or No at random, and then stops."""
    embedding[:, 0], embedding[:, 1] = 8, 0
    embedding[[yes, no], 0], embedding[[yes, no], 1] = 0, 8
    lean = 20 * head[yes]
    head.zero_()
    head[yes, 2:], head[no, 2:] = lean[2:] / 10, -lean[2:] / 10
    head[[yes, no], 0], head[end, 1] = 2, 2


def save(folder, weights, embedding, head):
    tokenizer = hf.AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
    ids = tokenizer.convert_tokens_to_ids(["Yes", "No", tokenizer.eos_token])
    answer_yes_or_no(weights[embedding], weights[head], *ids)
    halved = {name: each.bfloat16().contiguous() for name, each in weights.items()}
    save_file(halved, folder / "model.safetensors", {"format": "pt"})


def qwen(source, folder, **vision):
    copied(source, folder)

    def shrink(config):
        config |= TEXT | {"max_window_layers": 2}
        sizes = {"hidden_size": 2 * EYE, "intermediate_size": EYE, "out_hidden_size": WIDTH}
        config["vision_config"] |= sizes | {"depth": 1, "num_heads": 1} | vision

    changed(folder / "config.json", shrink)
    model = hf.AutoModelForImageTextToText.from_config(hf.AutoConfig.from_pretrained(folder))
    shapes = {  # Under the names that the real checkpoint has.
        name.replace("model.visual", "visual").replace("language_model.", ""): shape
        for name, shape in shapes_of(model).items()
    }
    save(folder, random_weights(shapes), "model.embed_tokens.weight", "lm_head.weight")


def llava(source, folder):
    """It has Qwen's tokenizer, template and processor. Its own code is played by a stand-in."""
    qwen(source, folder, temporal_patch_size=1)
    own = {"temporal_patch_size": 1, "max_pixels": 2_560_000}
    changed(folder / "preprocessor_config.json", lambda settings: settings.update(own))
    tiny_models.as_remote_code(folder)


def internvl(source, folder):
    copied(source, folder)
    if not (code := folder / "configuration_internvl_chat.py").exists():
        code.write_text(INTERNVL_CONFIG)

    def shrink(config):
        config["hidden_size"] = WIDTH
        config["llm_config"] |= TEXT
        sizes = {"hidden_size": EYE, "intermediate_size": EYE}
        config["vision_config"] |= sizes | {"num_hidden_layers": 1, "num_attention_heads": 1}

    text = hf.Qwen2Config(**changed(folder / "config.json", shrink)["llm_config"])
    layer = "vision_model.encoder.layers.0"
    shapes = shapes_of(hf.Qwen2ForCausalLM(text), "language_model.") | {
        "vision_model.embeddings.class_embedding": (1, 1, EYE),
        "vision_model.embeddings.position_embedding": (1, 32 * 32 + 1, EYE),
        f"{layer}.ls1": (EYE,),
        f"{layer}.ls2": (EYE,),
    }
    for name, shape in {
        "vision_model.embeddings.patch_embedding": (EYE, 3, 14, 14),
        f"{layer}.attn.qkv": (3 * EYE, EYE),
        **{f"{layer}.{each}": (EYE, EYE) for each in ("attn.proj", "mlp.fc1", "mlp.fc2")},
        **{f"{layer}.{each}": (EYE,) for each in ("norm1", "norm2")},
        "mlp1.0": (4 * EYE,),
        "mlp1.1": (WIDTH, 4 * EYE),
        "mlp1.3": (WIDTH, WIDTH),
    }.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    ends = "language_model.model.embed_tokens.weight", "language_model.lm_head.weight"
    save(folder, random_weights(shapes), *ends)


def llama(vocabulary, folder, template=LLAMA_TEMPLATE):
    """From Meta's own vocabulary, and the defaults that transformers has for the rest."""
    special = [LLAMA_TOKENS.get(index, f"<|reserved_{index}|>") for index in range(257)]
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=TikTokenConverter(
            str(vocabulary), additional_special_tokens=special
        ).converted(),
        bos_token="<|begin_of_text|>",
        eos_token="<|eot_id|>",
        pad_token="<|finetune_right_pad_id|>",
    )
    images = hf.MllamaImageProcessor(size={"height": 560, "width": 560})
    hf.MllamaProcessor(images, tokenizer, chat_template=template).save_pretrained(folder)
    vision = {
        **dict.fromkeys(["num_hidden_layers", "num_global_layers", "attention_heads"], 1),
        **dict.fromkeys(["hidden_size", "intermediate_size"], EYE),
        "image_size": 560,
        "intermediate_layers_indices": [0],
        "vision_output_dim": 2 * EYE,
    }
    text = TEXT | {"cross_attention_layers": [1], "rope_scaling": {"rope_type": "default"}}
    config = hf.MllamaConfig(vision, text, architectures=["MllamaForConditionalGeneration"])
    config.save_pretrained(folder)
    shapes = shapes_of(hf.MllamaForConditionalGeneration(config))
    ends = "model.language_model.embed_tokens.weight", "lm_head.weight"
    save(folder, random_weights(shapes), *ends)


def pixtral(folder):
    """In Mistral's format, with Pixtral's own tokenizer, beside files of the other format."""
    folder.mkdir(parents=True)
    tekken = Path(mistral_common.__file__).with_name("data") / "tekken_240911.json"
    shutil.copyfile(tekken, folder / "tekken.json")
    vision = {
        **dict.fromkeys(["hidden_size", "intermediate_size"], 2 * EYE),
        **dict.fromkeys(["num_hidden_layers", "num_attention_heads"], 1),
        **{"num_channels": 3, "image_size": 1024, "patch_size": 16},
        **{"rope_theta": 10_000.0, "image_token_id": 10},
    }
    text = {
        **dict.fromkeys(["dim", "head_dim", "hidden_dim"], WIDTH),
        **dict.fromkeys(["n_layers", "n_heads", "n_kv_heads"], 1),
        **{"rope_theta": 1e9, "norm_eps": 1e-5, "vocab_size": 131_072},
    }
    (folder / "params.json").write_text(json.dumps(text | {"vision_encoder": vision}))
    shapes = {
        **dict.fromkeys(["tok_embeddings", "output"], (131_072, WIDTH)),
        "norm": (WIDTH,),
        "vision_encoder.patch_conv": (2 * EYE, 3, 16, 16),
        "vision_encoder.ln_pre": (2 * EYE,),
        "vision_language_adapter.w_in": (WIDTH, 2 * EYE),
        "vision_language_adapter.w_out": (WIDTH, WIDTH),
    }
    for layer, width in ("layers.0", WIDTH), ("vision_encoder.transformer.layers.0", 2 * EYE):
        shapes |= {f"{layer}.attention.w{each}": (width, width) for each in "qkvo"}
        shapes |= {f"{layer}.feed_forward.w{each}": (width, width) for each in "123"}
        shapes |= {f"{layer}.{each}_norm": (width,) for each in ("attention", "ffn")}
    biases = {f"vision_language_adapter.w_{each}.bias": (WIDTH,) for each in ("in", "out")}
    weights = random_weights({f"{name}.weight": shape for name, shape in shapes.items()} | biases)
    tokenizer = Tekkenizer.from_file(tekken)
    yes, no = (tokenizer.encode(word, bos=False, eos=False)[0] for word in ("Yes", "No"))
    ends = weights["tok_embeddings.weight"], weights["output.weight"]
    answer_yes_or_no(*ends, yes, no, tokenizer.eos_id)
    save_file(weights, folder / "consolidated.safetensors")
    save_file({"copy": torch.zeros(1)}, folder / "model.safetensors")


if __name__ == "__main__":
    files, vocabulary, out = map(Path, sys.argv[1:])
    qwen(files / "Qwen2.5-VL-7B-Instruct", out / "Qwen/Qwen2.5-VL-7B-Instruct")
    llava(files / "Qwen2.5-VL-7B-Instruct", out / "lmms-lab/LLaVA-OneVision-1.5-8B-Instruct")
    internvl(files / "InternVL3-2B", out / "OpenGVLab/InternVL3-8B")
    llama(vocabulary, out / "meta-llama/Llama-3.2-11B-Vision-Instruct")
    pixtral(out / "mistralai/Pixtral-12B-2409")
