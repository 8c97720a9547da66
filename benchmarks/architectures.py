"""Checkpoints without weights in the architectures of Llama, LLaVA and Qwen, with no download.

Each has its model's real sizes and image processor, or tiny sizes for a machine with no GPU. The
tokenizer has one token for each word or sign, which is about as many as the real ones make.
"""

import json
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers
import transformers as hf

SPECIAL = ["<end>", "<pad>", "<begin>", "<image>", "<video>", "<open>", "<close>", "<|python_tag|>"]
END, PAD, BEGIN, IMAGE, VIDEO, OPEN, CLOSE, _ = range(len(SPECIAL))
ENDS = {"bos_token_id": BEGIN, "eos_token_id": END, "pad_token_id": PAD}
GRID_TOKENS = {"image_token_id": IMAGE, "video_token_id": VIDEO, "vision_start_token_id": OPEN}
QWENS_OPENING = "< system . You are a helpful assistant . > . < user ."

TINY_TEXT = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 3}
TINY_TEXT |= {"num_attention_heads": 2, "num_key_value_heads": 1, "vocab_size": 512}
TINY_TOWER = {"hidden_size": 64, "intermediate_size": 64}


class Architecture(NamedTuple):
    name: str  # The model's name in the catalogue.
    # It takes a folder, the tokenizer's words and whether the sizes are real.
    save: Callable[[Path, list[str], bool], None]
    # It takes the tower's config and an image's patches, and counts the keys that a patch attends
    # to, over all layers.
    keys_seen: Callable[[Any, int], int]


def save_llama(folder: Path, words: list[str], full: bool) -> None:
    vision: dict[str, Any] = {"image_size": 560}  # All else is as in transformers' defaults.
    text: dict[str, Any] = ENDS | {"rope_scaling": {"rope_type": "default"}}
    if not full:
        vision = TINY_TOWER | {"image_size": 56, "attention_heads": 2, "vision_output_dim": 128}
        vision |= {"num_hidden_layers": 2, "num_global_layers": 1}
        vision["intermediate_layers_indices"] = [1]
        text |= TINY_TEXT | {"cross_attention_layers": [1]}
    config = hf.MllamaConfig(vision_config=vision, text_config=text, image_token_index=IMAGE)
    config.save_pretrained(folder)
    hf.MllamaProcessor(
        hf.MllamaImageProcessor(size=dict.fromkeys(["height", "width"], vision["image_size"])),
        _tokenizer(words, config.text_config.vocab_size),
        chat_template=_template("<begin> < user > .", "<image>"),
    ).save_pretrained(folder)


def save_qwen(folder: Path, words: list[str], full: bool) -> None:
    text: dict[str, Any] = {"vocab_size": 152_064, "hidden_size": 3584, "intermediate_size": 18_944}
    text |= {"num_hidden_layers": 28, "num_attention_heads": 28, "num_key_value_heads": 4}
    text |= ENDS | {"rope_scaling": {"rope_type": "default", "mrope_section": [16, 24, 24]}}
    vision: dict[str, Any] = {"hidden_size": 1280, "intermediate_size": 3420}
    if not full:
        text |= TINY_TEXT
        vision = TINY_TOWER | {"depth": 2, "num_heads": 2, "fullatt_block_indexes": [1]}
    hf.Qwen2_5_VLConfig(
        text_config=text,
        vision_config=vision | {"out_hidden_size": text["hidden_size"]},
        architectures=["Qwen2_5_VLForConditionalGeneration"],
        vision_end_token_id=CLOSE,
        **GRID_TOKENS,
    ).save_pretrained(folder)
    _save_qwens_processor(folder, words, text["vocab_size"], temporal_patch_size=2)


def save_llava(code: Path, folder: Path, words: list[str], full: bool) -> None:
    """`code` holds its authors' two files, whose defaults are the 8B model's sizes."""
    for file in code.glob("*_llavaonevision1_5.py"):
        shutil.copy(file, folder)
    text = {"hidden_size": 4096, "vocab_size": 151_936} if full else TINY_TEXT
    vision = {} if full else TINY_TOWER | {"depth": 2, "num_heads": 2}
    model_class = "modeling_llavaonevision1_5.LLaVAOneVision1_5_ForConditionalGeneration"
    config = {
        "model_type": "llavaonevision1_5",
        "auto_map": {
            "AutoConfig": "configuration_llavaonevision1_5.Llavaonevision1_5Config",
            "AutoModelForCausalLM": model_class,
        },
        "text_config": text | ENDS,
        "vision_config": {"model_type": "rice_vit", "text_hidden_size": text["hidden_size"]}
        | vision,
        "tie_word_embeddings": False,
    }
    (folder / "config.json").write_text(json.dumps(config | GRID_TOKENS))
    _save_qwens_processor(folder, words, text["vocab_size"], temporal_patch_size=1)


def llama_keys_seen(tower: Any, patches: int) -> int:
    return int((tower.num_hidden_layers + tower.num_global_layers) * patches)


def qwen_keys_seen(tower: Any, patches: int) -> int:
    full_layers = len(tower.fullatt_block_indexes)
    window = (tower.window_size // tower.patch_size) ** 2
    return int(full_layers * patches + (tower.depth - full_layers) * min(window, patches))


def llava_keys_seen(tower: Any, patches: int) -> int:
    return int(tower.depth * patches)


def _save_qwens_processor(
    folder: Path, words: list[str], vocabulary_size: int, temporal_patch_size: int
) -> None:
    hf.Qwen2_5_VLProcessor(
        image_processor=hf.Qwen2VLImageProcessor(
            max_pixels=1036**2, temporal_patch_size=temporal_patch_size
        ),
        video_processor=hf.Qwen2VLVideoProcessor(),
        tokenizer=_tokenizer(words, vocabulary_size),
        chat_template=_template(QWENS_OPENING, "<open><image><close>"),
    ).save_pretrained(folder)


def _template(opening: str, image: str) -> str:
    return (
        f"{opening} {{% for message in messages %}}{{% for part in message.content %}}"
        f"{{{{ part.text if part.type == 'text' else '{image}' }}}}"
        "{% endfor %}{% endfor %} > . < assistant ."
    )


def _tokenizer(texts: Iterable[str], size: int) -> Any:
    splitter = tokenizers.pre_tokenizers.BertPreTokenizer()
    text = " ".join([*texts, QWENS_OPENING, "Yes No"])
    known = [*SPECIAL, *sorted({word for word, _ in splitter.pre_tokenize_str(text)})]
    known += [f"word{number}" for number in range(len(known), size)]
    ids = {word: id_ for id_, word in enumerate(known)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, unk_token=known[-1]))
    words.pre_tokenizer = splitter
    words.add_special_tokens(SPECIAL)
    # In transformers 4, Qwen's processor insists on Qwen's class.
    is_old = hf.__version__.startswith("4.")
    return (hf.Qwen2TokenizerFast if is_old else hf.PreTrainedTokenizerFast)(
        tokenizer_object=words,
        bos_token="<begin>",
        eos_token="<end>",
        pad_token="<pad>",
        unk_token=known[-1],
        extra_special_tokens={"image_token": "<image>", "video_token": "<video>"},
    )


LLAMA = Architecture("Llama-3.2-11B-Vision", save_llama, llama_keys_seen)
QWEN = Architecture("Qwen2.5-VL-7B", save_qwen, qwen_keys_seen)


def llava(code: Path) -> Architecture:
    return Architecture(
        "LLaVA-OneVision-1.5-8B", lambda *arguments: save_llava(code, *arguments), llava_keys_seen
    )
