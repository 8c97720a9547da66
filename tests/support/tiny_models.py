"""Tiny checkpoints with random weights, in the architectures of the paper's models.

Run as a script, in an environment that has torchvision:
    tiny_models.py FOLDER IMAGE_ROOT ARCHITECTURE...
It saves each one, and writes what faceprobe's engine and plain generation answer to answers.json.
`remote` is Qwen as remote code, and `vllm` is Qwen on that engine.
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import tokenizers
import torch
import transformers as hf

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import Picture, PromptGroup, load_engine
from faceprobe.inference.pictures import Pictures
from support.environments import VLLM_LIMITS
from support.plain import plain_answer

QUESTIONS = ["is the nose big ?", "is the nose big or small ?", "is the jaw wide ?", "why ?"]
SAME = "is the person the same ?"
MAX_TOKENS = 6
ON_VLLM = {"engine": "vllm", "engine_args": VLLM_LIMITS, "processor": {"max_pixels": 224**2}}

SPECIAL = ["<end>", "<pad>", "<begin>", "<image>", "<video>", "<open>", "<close>", "<|python_tag|>"]
WORDS = sorted({*" ".join([*QUESTIONS, SAME]).split(), "user", "model", "yes", "Yes", "no", "No"})
IDS = {token: id_ for id_, token in enumerate([*SPECIAL, *WORDS])}
TEXT = {
    "vocab_size": len(IDS),
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "bos_token_id": IDS["<begin>"],
    "eos_token_id": IDS["<end>"],
    "pad_token_id": IDS["<pad>"],
}
GRID_TOKENS = {
    "image_token_id": IDS["<image>"],
    "video_token_id": IDS["<video>"],
    "vision_start_token_id": IDS["<open>"],
    "vision_end_token_id": IDS["<close>"],
}
GRID_VISION = {
    "depth": 2,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_heads": 2,
    "out_hidden_size": 64,
}


def parts(image, **named_tokens):
    """A processor's tokenizer and chat template, which writes an image as `image`."""
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(IDS, unk_token="<pad>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    words.add_special_tokens(SPECIAL)
    old = hf.__version__.startswith("4.")  # There, Qwen's processor insists on Qwen's class.
    tokenizer = (hf.Qwen2TokenizerFast if old else hf.PreTrainedTokenizerFast)(
        tokenizer_object=words,
        bos_token="<begin>",
        eos_token="<end>",
        pad_token="<pad>",
        unk_token="<pad>",
        extra_special_tokens={"image_token": "<image>", "video_token": "<video>"} | named_tokens,
    )
    template = (
        "<begin> user {% for message in messages %}{% for part in message.content %}"
        f"{{{{ part.text if part.type == 'text' else '{image}' }}}} "
        "{% endfor %}{% endfor %}<end> model"
    )
    return {"tokenizer": tokenizer, "chat_template": template}


def grid_processor(**images):
    return hf.Qwen2_5_VLProcessor(
        image_processor=hf.Qwen2VLImageProcessor(**images),
        video_processor=hf.Qwen2VLVideoProcessor(),
        **parts("<open><image><close>"),
    )


def qwen2_5_vl():
    rope = {"rope_scaling": {"rope_type": "default", "mrope_section": [4, 6, 6]}}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}  # vLLM takes none narrower.
    vision = GRID_VISION | {"fullatt_block_indexes": [1]}
    config = hf.Qwen2_5_VLConfig(
        text_config=TEXT | rope | heads, vision_config=vision, **GRID_TOKENS
    )
    return config, grid_processor()


def llava_onevision1_5():
    text = TEXT | {"model_type": "qwen3", "head_dim": 16}
    config = hf.LlavaOnevision15Config(text_config=text, vision_config=GRID_VISION, **GRID_TOKENS)
    return config, grid_processor(temporal_patch_size=1)


def internvl():
    config = hf.InternVLConfig(
        text_config=TEXT | {"model_type": "qwen2"},
        vision_config={
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
            "image_size": [56, 56],
        },
        image_token_id=IDS["<image>"],
        image_seq_length=4,
    )
    tokens = {
        "start_image_token": "<open>",
        "end_image_token": "<close>",
        "context_image_token": "<image>",
    }
    return config, hf.InternVLProcessor(
        image_processor=hf.GotOcr2ImageProcessor(size={"height": 56, "width": 56}),
        video_processor=hf.InternVLVideoProcessor(),
        image_seq_length=4,
        **parts("<image>", **tokens),
    )


def mllama():
    config = hf.MllamaConfig(
        text_config=TEXT | {"cross_attention_layers": [1]},
        vision_config={
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_hidden_layers": 2,
            "num_global_layers": 1,
            "attention_heads": 2,
            "image_size": 56,
            "intermediate_layers_indices": [0],
            "vision_output_dim": 64,
        },
        image_token_index=IDS["<image>"],
    )
    images = hf.MllamaImageProcessor(size={"height": 56, "width": 56})
    return config, hf.MllamaProcessor(image_processor=images, **parts("<image>"))


REMOTE_CODE = """\
from transformers import Qwen2_5_VLConfig, Qwen2_5_VLForConditionalGeneration

class RemoteConfig(Qwen2_5_VLConfig):
    model_type = "remote"

class Remote(Qwen2_5_VLForConditionalGeneration):
    config_class = RemoteConfig
"""


def as_remote_code(folder):
    """Qwen's processor, and a model that only its own code can load."""
    (folder / "remote.py").write_text(REMOTE_CODE)
    config = json.loads((folder / "config.json").read_text())
    config["model_type"] = "remote"
    config["auto_map"] = {
        "AutoConfig": "remote.RemoteConfig",
        "AutoModelForCausalLM": "remote.Remote",
    }
    (folder / "config.json").write_text(json.dumps(config))


def misread(engine, scene):
    """vLLM gives this template a string, whose every letter it then takes for an image."""
    template = "{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %}"
    engine.rendering.chats.options["chat_template"] = template
    try:
        return engine.answer([scene])[0].text
    except UserError as error:
        return str(error)


def renderer(engine):
    is_vllm = hasattr(engine, "llm")
    return (engine.llm, "_preprocess_chat_one") if is_vllm else (engine.prompts, "inputs")


def compare(architecture, folder, faces):
    remote = architecture == "remote"
    config, processor = globals()[
        "qwen2_5_vl" if architecture in ("remote", "vllm") else architecture
    ]()
    torch.manual_seed(0)
    model = hf.AutoModelForImageTextToText.from_config(config).eval()
    with torch.no_grad():
        # Weights as small as the defaults, with Llama's gates at zero, would hide a wrong position.
        for name, weights in model.named_parameters():
            if weights.ndim > 1 or "gate" in name:
                weights.normal_(mean=1.0 if weights.ndim == 1 else 0.0, std=0.2)
    model.generation_config.repetition_penalty = 2.0  # Greedy decoding must ignore it.
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    processor = hf.AutoProcessor.from_pretrained(folder)
    if remote:
        as_remote_code(folder)

    entry = {"checkpoint": str(folder), "device": "cpu", "max_tokens": MAX_TOKENS}
    entry["correction"] = "none"  # Plain generation has none. tests/conformance checks those.
    entry |= ON_VLLM if architecture == "vllm" else {"trust_remote_code": remote}
    [settings] = validate({"models": [entry]}, "").models
    a, b = faces
    scenes = [PromptGroup([a], QUESTIONS), PromptGroup([b], QUESTIONS), PromptGroup([a, b], [SAME])]
    engine = load_engine(settings, folder)
    with patch.object(*renderer(engine), wraps=getattr(*renderer(engine))) as rendering:
        answers = engine.answer(scenes)
    return {
        "shares": not engine.plain,
        "engine": list(map(asdict, answers)),
        "rendered": rendering.call_count,
        "misread": misread(engine, scenes[0]) if architecture == "vllm" else None,
        "plain": [
            plain_answer(model, processor, [p.pixels for p in scene.pictures], prompt, MAX_TOKENS)
            for scene in scenes
            for prompt in scene.prompts
        ],
    }


if __name__ == "__main__":
    folder, image_root, *architectures = sys.argv[1:]
    a, b = Pictures(Path(image_root)).shown(["s1/1.pgm", "s2/1.pgm"])
    faces = a, Picture(b.digest, b.pixels.resize((170, 112)))  # Another grid, so other positions.
    answers = {name: compare(name, Path(folder, name), faces) for name in architectures}
    Path(folder, "answers.json").write_text(json.dumps(answers))
