"""The GPU memory that a model is said to need, against arithmetic on published sizes."""

import pytest
from transformers import MllamaConfig, Qwen2Config

from faceprobe.config.study import validate
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.downloads import weight_bytes
from faceprobe.inference.memory import memory_needed

GIB = 2**30


def model(name, **changes):
    return validate({"models": [{"name": name} | changes]}, "").models[0]


def test_llama_takes_21_gb_with_its_head_in_float32():
    config = MllamaConfig(dtype="bfloat16")
    need = memory_needed(model("Llama-3.2-11B-Vision"), config, 2 * 10_670_000_000, tokens=100)
    assert need.weights_gb == pytest.approx(20.9, abs=0.1)
    assert str(need) == "It needs about 24 GB of GPU memory, 20.9 of them for its weights."


@pytest.mark.parametrize(
    ("saved", "weights"),
    [
        ({"dtype": "float32"}, 8),
        ({"dtype": "bfloat16"}, 16),
        ({"dtype": "float32", "quantization_config": {"quant_method": "awq"}}, 16),
    ],
)
def test_weights_count_as_they_are_loaded_and_the_cache_by_its_tokens(saved, weights):
    sizes = {"hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8}
    config = Qwen2Config(num_hidden_layers=32, **sizes, **saved)
    short, long = (memory_needed(model("Qwen2.5-VL-7B"), config, 16 * GIB, n) for n in (0, 8192))
    assert short.weights_gb == weights
    assert 1 <= long.total_gb - short.total_gb < 1.2  # 128 KiB a token, as for Llama 3 8B.


def test_only_the_weights_that_the_engine_loads_are_counted(tmp_path):
    sizes = {"model-1-of-2.safetensors": 3, "model-2-of-2.safetensors": 4}
    for name, size in (sizes | {"pytorch_model.bin": 70, "optimizer.pt": 900}).items():
        (tmp_path / name).write_bytes(bytes(size))
    assert weight_bytes(Checkpoint(str(tmp_path), "", local=True), tmp_path, "vllm") == 7
