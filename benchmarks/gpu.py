"""The paper's study on Qwen2.5-VL-7B's architecture with random weights. With no GPU, a tiny one.

It needs only torch and transformers, and downloads nothing:
    PYTHONPATH=workflow_scripts python -m benchmarks.gpu
"""

import gc
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import count
from typing import Any

import torch
from transformers import AutoModelForImageTextToText

from benchmarks import qwen
from benchmarks.arithmetic import FlopCount, matmul_rate
from benchmarks.timing import timed
from faceprobe.inference.transformers_engine.inputs import (
    FeatureCache,
    takes_features,
    with_features,
)
from faceprobe.inference.transformers_engine.shared_prefix import SharedPrefix

STUDY = 200  # pairs
PAIRS = 5  # that are timed
TOKENS = 3  # Random weights never end their turn. A real answer is "Yes", "." and the end.

GPU = torch.cuda.is_available()
DEVICE, DTYPE = ("cuda", torch.bfloat16) if GPU else ("cpu", torch.float32)
SIDE = 74 if GPU else 16  # Patches. A 1,024 px face is rounded to 74 of them.
serial = count()

Scene = tuple[dict[str, Any], list[list[int]]]  # Images by name, and each prompt's last tokens.


def scenes_of_a_pair() -> list[Scene]:
    a, b = ({str(next(serial)): torch.randn(SIDE**2, 6 * qwen.PATCH**2)} for _ in "ab")
    attributes = list(map(qwen.tail, qwen.questions()))
    return [(a, attributes), (b, attributes), (a | b, [qwen.tail(qwen.IDENTITY)])]


def fast(features: FeatureCache, scenes: list[Scene]) -> Iterator[Any]:
    """The logits at each answer's first token."""
    for images, tails in scenes:
        inputs: Any = qwen.inputs(model := features.model, list(images.values()), [])
        if takes_features(model):
            alone = (partial(qwen.inputs, model, [image], []) for image in images.values())
            inputs = with_features(inputs, list(map(features.of, images, alone)))
        prefix = SharedPrefix(model, inputs, inputs["input_ids"].shape[1])
        (_, _, first), *_ = prefix.decode(tails, (), TOKENS)
        yield from first


def plain(model: Any, scenes: list[Scene]) -> Iterator[Any]:
    for images, tails in scenes:
        for tail in tails:
            yield model.generate(
                **qwen.inputs(model, list(images.values()), tail),
                do_sample=False,
                max_new_tokens=TOKENS,
                eos_token_id=None,
                output_logits=True,
                return_dict_in_generate=True,
            ).logits[0][0]


def stacked(logits: Iterator[Any]) -> Any:
    return torch.stack(list(logits)).float().cpu()


def compare() -> None:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        model = AutoModelForImageTextToText.from_config(qwen.configuration(GPU), dtype=DTYPE).eval()
    features, sample = FeatureCache(model), scenes_of_a_pair()
    found = stacked(fast(features, sample))
    slow, expected = timed(lambda: stacked(plain(model, sample)))
    # The fast path must be far closer to its own question's logits than any other question's are.
    error = (found - expected).std(1).max()
    apart = (expected[:-1] - expected[1:]).std(1).median()
    print(
        f"  Logits differ from plain generation by {error:.1e}, and between questions {apart:.1e}."
    )
    if not error < apart / (2 if GPU else 100):
        raise SystemExit("The fast path does not equal one pass per question.")

    work = [scene for _ in range(PAIRS) for scene in scenes_of_a_pair()]
    seconds = timed(lambda: [each.sum().item() for each in fast(features, work)])[0] / PAIRS
    counted = FlopCount(model)
    stacked(fast(features, scenes_of_a_pair()))
    flops = sum(counted.counts) + 2 * qwen.vision_attention_flops(model.config, SIDE**2)
    floor = flops / matmul_rate(DEVICE, DTYPE)
    print(
        f"  The study, scaled from {PAIRS} pairs: {STUDY * seconds:.0f} s. That is "
        f"{slow / seconds:.1f} times faster than one pass per question, and {seconds / floor:.1f} "
        f"times the floor of {STUDY * floor:.0f} s."
    )


if __name__ == "__main__":
    print(f"  On {torch.cuda.get_device_name() if GPU else 'the CPU, at a tiny size'}.")
    with torch.inference_mode():
        compare()
    if find_spec("vllm") and find_spec("torchvision"):
        from benchmarks.gpu_vllm import study_seconds

        gc.collect()  # vLLM wants nearly all of the GPU's memory.
        torch.cuda.empty_cache()
        seconds = STUDY * study_seconds(GPU, SIDE * qwen.PATCH, PAIRS, TOKENS) / PAIRS
        print(f"  The vLLM engine, scaled likewise: {seconds:.0f} s.")
    else:
        print("  vLLM and torchvision are not both installed, so that engine was not timed.")
