"""The paper's checkpoints, shrunken: their own small files, with random weights of a few layers.

Run as a script, in an environment with transformers 4:
    shrunken.py CHECKPOINTS AUTHORS OUT
CHECKPOINTS holds the real configs, templates and tokenizers, and AUTHORS what their wheels have.
OUT/random gets a folder for each Hub id. OUT/hub gets the same models, bent to answer yes or no.
Only widths and depths change, and the size of Llama's tiles, so a request has as many tokens as
with the real model.
"""

import json
import shutil
import sys
from pathlib import Path

import mistral_common
import torch
import transformers as hf
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from safetensors.torch import load_file, save_file
from transformers.convert_slow_tokenizer import TikTokenConverter
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

WIDTH = 128  # One attention head of the real size, which the rotary settings depend on.
TEXT = {
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_hidden_layers": 2,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
}
EYE = 32
LLAVA_CLASS = "LLaVAOneVision1_5_ForConditionalGeneration"
MOLMO_CODE = Path(__file__).with_name("molmo_code")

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
    """No two are alike, so that a norm, a bias or a gate in the wrong place shows."""
    torch.manual_seed(0)

    def drawn(name, shape):
        if len(shape) > 1:
            inputs = shape[1:].numel() if len(shape) > 3 else shape[-1]
            return torch.randn(shape) / inputs**0.5
        return 0.2 * torch.randn(shape) + (0 if name.endswith("bias") else 1)

    return {name: drawn(name, torch.Size(shape)) for name, shape in shapes.items()}


def shapes_of(model, prefix=""):
    return {prefix + name: weights.shape for name, weights in model.state_dict().items()}


def answer_yes_or_no(embedding, head, yes, no, end, force=8):
    """Bend the first and last layers, so that it says Yes or No at random, and then stops."""
    embedding[:, 0], embedding[:, 1] = force, 0
    embedding[[yes, no], 0], embedding[[yes, no], 1] = 0, force
    lean = 20 * head[yes]
    head.zero_()
    head[yes, 2:], head[no, 2:] = lean[2:] / 10, -lean[2:] / 10
    head[[yes, no], 0], head[end, 1] = 2, 2


def save(folder, weights):
    halved = {name: each.bfloat16().contiguous() for name, each in weights.items()}
    save_file(halved, folder / "model.safetensors", {"format": "pt"})


def bend(folder):
    weights = load_file(folder / "model.safetensors")
    [embedding] = (n for n in weights if n.endswith(("embed_tokens.weight", "wte.embedding")))
    [head] = (n for n in weights if n.endswith(("lm_head.weight", "transformer.ff_out.weight")))
    tokenizer = hf.AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
    ids = tokenizer.convert_tokens_to_ids(["Yes", "No", tokenizer.eos_token])
    force = 32 if folder.name.startswith("Llama") else 8  # Its cross-attention adds more.
    answer_yes_or_no(weights[embedding], weights[head], *ids, force)
    save(folder, weights)


def shapes_by_its_own_code(folder):
    config = hf.AutoConfig.from_pretrained(folder, trust_remote_code=True)
    return shapes_of(hf.AutoModelForCausalLM.from_config(config, trust_remote_code=True))


def qwen(source, folder):
    copied(source, folder)

    def shrink(config):
        config |= TEXT | {"max_window_layers": 2}
        sizes = {"hidden_size": 2 * EYE, "intermediate_size": EYE, "out_hidden_size": WIDTH}
        layers = {"depth": 2, "fullatt_block_indexes": [1]}  # The first attends within windows.
        config["vision_config"] |= sizes | layers | {"num_heads": 1}

    changed(folder / "config.json", shrink)
    model = hf.AutoModelForImageTextToText.from_config(hf.AutoConfig.from_pretrained(folder))
    shapes = {  # Under the names that the real checkpoint has.
        name.replace("model.visual", "visual").replace("language_model.", ""): shape
        for name, shape in shapes_of(model).items()
    }
    save(folder, random_weights(shapes))


def llava(source, code, folder):
    """It has its authors' code, and Qwen's tokenizer, template and processor."""
    copied(source, folder)
    own = {"temporal_patch_size": 1, "max_pixels": 2_560_000}
    changed(folder / "preprocessor_config.json", lambda settings: settings.update(own))
    for file in code.glob("*_llavaonevision1_5.py"):
        shutil.copy(file, folder)
    vision = {"depth": 2, "hidden_size": 2 * EYE, "intermediate_size": EYE, "num_heads": 1}
    classes = {
        "AutoConfig": "configuration_llavaonevision1_5.Llavaonevision1_5Config",
        "AutoModelForCausalLM": f"modeling_llavaonevision1_5.{LLAVA_CLASS}",
    }
    config = {
        "model_type": "llavaonevision1_5",
        "transformers_version": hf.__version__,
        "architectures": [LLAVA_CLASS],
        "auto_map": classes,
        "text_config": TEXT | {"head_dim": WIDTH, "rope_theta": 1e6, "vocab_size": 151_936},
        "vision_config": vision | {"model_type": "rice_vit", "text_hidden_size": WIDTH},
        "tie_word_embeddings": False,
    }
    (folder / "config.json").write_text(json.dumps(config))
    save(folder, random_weights(shapes_by_its_own_code(folder)))


def molmo(source, folder):
    """It has Molmo-7B-O's layers, and Qwen's tokenizer as Molmo-7B-D has."""
    shutil.copytree(MOLMO_CODE, folder, ignore=shutil.ignore_patterns("__pycache__"))
    tokenizer = hf.Qwen2TokenizerFast.from_pretrained(source, eos_token="<|endoftext|>")
    words = 151_680
    unused = [f"<unused {number}>" for number in range(len(tokenizer), words)]
    images = ["<im_start>", "<im_end>", "<im_patch>", "<im_col>", "<|image|>"]
    tokenizer.add_tokens(unused + images, special_tokens=True)
    tokenizer.save_pretrained(folder)
    processor = {"auto_map": {"AutoProcessor": "molmo_processor.MolmoProcessor"}}
    (folder / "processor_config.json").write_text(json.dumps(processor))
    config = TEXT | {
        "model_type": "molmo",
        "transformers_version": hf.__version__,
        "num_key_value_heads": None,
        "architectures": ["MolmoForCausalLM"],
        "auto_map": {
            "AutoConfig": "molmo_config.MolmoConfig",
            "AutoModelForCausalLM": "molmo_model.MolmoForCausalLM",
        },
        **dict.fromkeys(["vocab_size", "embedding_size"], words),
        **dict.fromkeys(["norm_after", "attention_layer_norm"], True),
        **dict.fromkeys(["qkv_bias", "weight_tying", "tie_word_embeddings"], False),
        **{"layer_norm_type": "rms", "layer_norm_eps": 1e-6},
        **{"max_position_embeddings": 4096, "rope_theta": 500_000.0},
    }
    (folder / "config.json").write_text(json.dumps(config))
    weights = random_weights(shapes_by_its_own_code(folder))
    for name in weights:
        if "wte" in name:  # As large as the image features and each branch's normalised output.
            weights[name] *= WIDTH**0.5
    save(folder, weights)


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
    save(folder, random_weights(shapes))


def llama(vocabulary, folder, tile=112):
    """It has Meta's vocabulary, and a tower of the real depth. The real tiles have 560 px."""
    special = [LLAMA_TOKENS.get(index, f"<|reserved_{index}|>") for index in range(257)]
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=TikTokenConverter(
            str(vocabulary), additional_special_tokens=special
        ).converted(),
        bos_token="<|begin_of_text|>",
        eos_token="<|eot_id|>",
        pad_token="<|finetune_right_pad_id|>",
    )
    images = hf.MllamaImageProcessor(
        size={"height": tile, "width": tile}, image_mean=OPENAI_CLIP_MEAN, image_std=OPENAI_CLIP_STD
    )
    hf.MllamaProcessor(images, tokenizer, chat_template=LLAMA_TEMPLATE).save_pretrained(folder)
    vision = {"hidden_size": EYE, "intermediate_size": 4 * EYE, "vision_output_dim": 6 * EYE}
    vision |= {"attention_heads": 1, "image_size": tile}
    rope = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 8192}
    rope |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
    text = TEXT | {"num_hidden_layers": 3, "cross_attention_layers": [1], "rope_scaling": rope}
    text["intermediate_size"] = 4 * WIDTH  # As Meta's code derives it.
    config = hf.MllamaConfig(vision, text, architectures=["MllamaForConditionalGeneration"])
    config.save_pretrained(folder)
    weights = random_weights(shapes_of(hf.MllamaForConditionalGeneration(config)))
    for name, table in weights.items():
        if "tile" in name and table.ndim == 2:  # Aspect ratios share the embedding of a place.
            places = 0.3 * torch.randn(4, 4, table.shape[1] // 4)
            table.zero_()
            for row, (high, wide) in enumerate(config.vision_config.supported_aspect_ratios, 1):
                tiles = places[:high, :wide].flatten()
                table[row, : len(tiles)] = tiles
    save(folder, weights)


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
    files, authors, out = map(Path, sys.argv[1:])
    qwens, random = files / "Qwen2.5-VL-7B-Instruct", out / "random"
    qwen(qwens, random / "Qwen/Qwen2.5-VL-7B-Instruct")
    llava(qwens, authors, random / "lmms-lab/LLaVA-OneVision-1.5-8B-Instruct")
    molmo(qwens, random / "allenai/Molmo-7B-O-0924")
    internvl(files / "InternVL3-2B", random / "OpenGVLab/InternVL3-8B")
    llama(authors / "tokenizer.model", random / "meta-llama/Llama-3.2-11B-Vision-Instruct")
    for folder in shutil.copytree(random, out / "hub").glob("*/*"):
        bend(folder)
    pixtral(out / "hub/mistralai/Pixtral-12B-2409")
