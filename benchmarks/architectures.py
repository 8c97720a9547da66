"""The fast path against one pass per question, on architectures that faceprobe has no code for.

Both have random weights in two narrow layers, and Qwen2.5-VL's tokenizer and processor.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from benchmarks.running import given_folder
from benchmarks.study import loaded, requests_of
from benchmarks.timing import timed
from faceprobe.inference.engine import Scene

QWEN = "Qwen2.5-VL-7B-Instruct"
CODE = "configuration_llavaonevision1_5.py", "modeling_llavaonevision1_5.py"
TEXT = {"hidden_size": 256, "intermediate_size": 768, "num_hidden_layers": 2}
TEXT |= {"num_attention_heads": 2, "num_key_value_heads": 1}
TOKENS = 3  # Random weights never end their turn. A real answer is "Yes", "." and the end.
SAMPLE = 10  # Of an image's questions, for one pass each.


def llava(folder: Path) -> Any:
    source = given_folder("FACEPROBE_LLAVA_CODE", f"its authors' {' and '.join(CODE)}")
    for name in CODE:  # Their repository imports as a package what the Hub has side by side.
        (folder / name).write_text(
            (source / name).read_text().replace("from llavaonevision1_5.", "from .")
        )
    classes = {
        "AutoConfig": f"{CODE[0][:-3]}.Llavaonevision1_5Config",
        "AutoModelForCausalLM": f"{CODE[1][:-3]}.LLaVAOneVision1_5_ForConditionalGeneration",
    }
    vision = {"depth": 2, "hidden_size": 64, "embed_dim": 64, "intermediate_size": 256}
    vision |= {"num_heads": 1, "text_hidden_size": 256}
    config = {"model_type": "llavaonevision1_5", "auto_map": classes}
    (folder / "config.json").write_text(
        json.dumps(config | {"text_config": TEXT, "vision_config": vision})
    )
    images = folder / "preprocessor_config.json"
    images.write_text(json.dumps(json.loads(images.read_bytes()) | {"temporal_patch_size": 1}))
    settings = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=True)
    return transformers.AutoModelForCausalLM.from_config(settings, trust_remote_code=True)


def qwen2_vl(_: Path) -> Any:
    rope = {"rope_scaling": {"type": "mrope", "mrope_section": [16, 24, 24]}}
    vision = {"depth": 2, "embed_dim": 64, "num_heads": 1, "hidden_size": 256}
    config = transformers.Qwen2VLConfig(text_config=TEXT | rope, vision_config=vision)
    return transformers.AutoModelForImageTextToText.from_config(config)


def compare(scratch: Path, name: str, build: Any) -> None:
    source = given_folder("FACEPROBE_CHECKPOINTS", f"{QWEN}, without its weights") / QWEN
    folder = scratch / build.__name__
    folder.mkdir()
    for file in source.iterdir():
        shutil.copyfile(file, folder / file.name)
    torch.manual_seed(0)
    build(folder).save_pretrained(folder)
    asker = loaded(
        scratch, folder, name="m", device="cpu", max_tokens=TOKENS, trust_remote_code=True
    )
    engine: Any = asker.engine
    if engine.plain:
        raise SystemExit(f"{name} did not take the fast path.")
    (a, b), prompts = (
        asker.lookup.pictures.shown(["0.jpg", "1.jpg"]),
        requests_of(range(1))["request"],
    )
    questions, pair = prompts[:50].to_list(), Scene([a, b], [prompts[-1]])
    fast, found = timed(lambda: engine.answer([Scene([a], questions), Scene([b], questions), pair]))
    engine.plain = True
    some, expected = timed(lambda: engine.answer([Scene([a], questions[-SAMPLE:])]))
    both, [last] = timed(lambda: engine.answer([pair]))
    compared = list(zip([*found[50 - SAMPLE : 50], found[-1]], [*expected, last], strict=True))
    if any(ours.text != theirs.text for ours, theirs in compared):
        raise SystemExit(f"{name} answered otherwise on the fast path.")
    error = max(np.abs(np.subtract(x.log_yes, y.log_yes)).max() for x, y in compared)
    print(
        f"  {name}: {fast:.1f} s a pair, {(some * 100 / SAMPLE + both) / fast:.1f} times faster, "
        f"scaled from {SAMPLE + 1} prompts with the same texts. Their log-probabilities differ "
        f"by {error:.0e}."
    )


if __name__ == "__main__":
    compare(Path(sys.argv[1]), "Qwen2-VL", qwen2_vl)
    compare(Path(sys.argv[1]), "LLaVA-OneVision-1.5", llava)
