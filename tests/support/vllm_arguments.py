"""Run in a vLLM environment: vllm_arguments.py FOLDER. What vLLM makes of our arguments."""

import json
import sys
from pathlib import Path

import torch
import transformers as hf
import vllm.platforms
from vllm.platforms.cpu import CpuPlatform

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import NO_EXTRA_CAPACITY

vllm.platforms.current_platform = CpuPlatform()

OWN_CONFIG = """\
from transformers import PretrainedConfig

class Own(PretrainedConfig):
    model_type = "molmo"
"""
FOUR_BITS = {"bits": 4, "group_size": 128}
GPTQ = FOUR_BITS | {"quant_method": "gptq", "desc_act": False, "sym": True}
WEIGHTS = {"num_bits": 8, "type": "int", "strategy": "channel", "symmetric": True}
COMPRESSED = {"quant_method": "compressed-tensors", "format": "pack-quantized"}
QUANTISED = {
    "awq": FOUR_BITS | {"quant_method": "awq", "zero_point": True},
    "gptq": GPTQ,
    "gptq with its head": GPTQ | {"lm_head": True},
    "fp8": {"quant_method": "fp8", "activation_scheme": "dynamic"},
    "compressed": COMPRESSED
    | {"ignore": ["lm_head"], "config_groups": {"g": {"targets": ["Linear"], "weights": WEIGHTS}}},
    "compressed with its head": COMPRESSED
    | {"config_groups": {"g": {"targets": ["Linear", "lm_head"], "weights": WEIGHTS}}},
}


def arguments_for(config, folder, **entry):
    from faceprobe.inference.vllm_engine.arguments import llm_arguments

    config.save_pretrained(folder)
    [model] = validate({"models": [{"name": "m", "checkpoint": str(folder)} | entry]}, "").models
    return llm_arguments(model, folder, NO_EXTRA_CAPACITY)


def vllm_leaves_the_head(settings):
    from vllm.model_executor.layers.quantization import get_quantization_config
    from vllm.model_executor.layers.vocab_parallel_embedding import ParallelLMHead

    head = ParallelLMHead.__new__(ParallelLMHead)
    torch.nn.Module.__init__(head)
    config = get_quantization_config(settings["quant_method"]).from_config(settings)
    try:
        method = config.get_quant_method(head, "lm_head")
    except Exception:  # It set out to choose a kernel for it, and there is no GPU.
        return False
    return method is None or "Unquantized" in type(method).__name__


def main(folder):
    qwen = {"architectures": ["Qwen2_5_VLForConditionalGeneration"]}
    hybrid = hf.Qwen3_5Config(architectures=["Qwen3_5ForConditionalGeneration"])
    found = {
        "requests": [
            arguments_for(hf.Qwen2_5_VLConfig(**qwen), folder).get("max_num_seqs"),
            arguments_for(hybrid, folder / "hybrid").get("max_num_seqs"),
            arguments_for(hybrid, folder / "hybrid", engine_args={"max_num_seqs": 7})[
                "max_num_seqs"
            ],
        ],
        "heads": {},
    }
    for name, settings in QUANTISED.items():
        config = hf.Qwen2_5_VLConfig(quantization_config=settings, **qwen)
        given = arguments_for(config, folder / name, engine_args={"max_num_seqs": 1})
        found["heads"][name] = "head_dtype" in given["hf_overrides"], vllm_leaves_the_head(settings)
    try:
        (molmo := folder / "molmo").mkdir()
        (molmo / "own.py").write_text(OWN_CONFIG)
        config = type("Own", (hf.PretrainedConfig,), {"model_type": "molmo"})
        arguments_for(config(auto_map={"AutoConfig": "own.Own"}), molmo, trust_remote_code=True)
    except UserError as error:
        found["molmo"] = str(error)
    return found


if __name__ == "__main__":
    Path(sys.argv[1], "found.json").write_text(json.dumps(main(Path(sys.argv[1], "checkpoint"))))
