"""The vLLM engine against a plain `LLM.chat` over the same prompts, in one loaded model."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import polars as pl
from PIL import Image

from benchmarks.study import asked, loaded, requests_of
from benchmarks.timing import timed
from faceprobe.inference import pictures
from support.environments import VLLM_LIMITS, VLLM_ON_THE_CPU

ROUNDS = 4
calls: Counter[str] = Counter()
steps: list[float] = []


def counting(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def counted(*arguments: Any, **options: Any) -> Any:
        calls[name] += 1
        return function(*arguments, **options)

    return counted


def step(original: Callable[[], Any]) -> Any:
    """In a step, the model computes. That is the same work on both sides."""
    seconds, outputs = timed(original)
    steps.append(seconds)
    return outputs


def plain_chat(engine: Any, requests: pl.DataFrame, scratch: Path) -> list[str]:
    """At its best: each file is opened once, and the prompts come in the same order."""
    from vllm import SamplingParams

    names = {name for images in requests["images"] for name in images}
    parts = {
        name: {"type": "image_pil", "image_pil": Image.open(scratch / name).convert("RGB")}
        for name in names
    }
    conversations = [
        [{"role": "user", "content": [*map(parts.get, images), {"type": "text", "text": text}]}]
        for images, text in requests.select("images", "request").rows()
    ]
    greedy = SamplingParams(temperature=0, max_tokens=engine.model.max_tokens)
    return [each.outputs[0].text for each in engine.llm.chat(conversations, greedy, use_tqdm=False)]


def main(scratch: Path) -> None:
    os.environ |= VLLM_ON_THE_CPU | {"VLLM_LOGGING_LEVEL": "ERROR"}
    from vllm.multimodal.hasher import MultiModalHasher

    asker = loaded(scratch, engine="vllm", engine_args=VLLM_LIMITS)
    engine: Any = asker.engine
    engine.llm.apply_model(
        lambda model: model.model.vision_model.register_forward_hook(
            lambda _, __, output: calls.update(encoded=len(output))
        )
    )
    asked(asker, requests_of(range(ROUNDS, ROUNDS + 1))[:2])  # The first call compiles kernels.

    core = engine.llm.llm_engine
    core.step = partial(step, core.step)

    def ours(requests: pl.DataFrame) -> list[str]:
        return asked(asker, requests)[1]["text"].to_list()

    def serialize(item: Any, *arguments: Any, **options: Any) -> Any:
        calls["hashed"] += isinstance(item, Image.Image)
        return serialize_item(item, *arguments, **options)

    serialize_item = MultiModalHasher.serialize_item
    sides: dict[str, Callable[[pl.DataFrame], list[str]]] = {
        "faceprobe": ours,
        "LLM.chat": partial(plain_chat, engine, scratch=scratch),
    }
    seconds, counts = dict.fromkeys(sides, 0.0), {name: Counter[str]() for name in sides}
    around = dict.fromkeys(sides, 0.0)
    with (
        patch.object(Image, "open", counting("decoded", Image.open)),
        patch.object(pictures, "sha256", counting("hashed", vars(pictures)["sha256"])),
        patch.object(MultiModalHasher, "serialize_item", serialize),
    ):
        for pair in range(ROUNDS):
            texts = []
            for name in sorted(sides, reverse=bool(pair % 2)):
                engine.llm.reset_prefix_cache()
                engine.llm.reset_mm_cache()
                calls.clear()
                steps.clear()
                took, said = timed(partial(sides[name], requests_of(range(pair, pair + 1))))
                seconds[name] += took
                around[name] += took - sum(steps)
                counts[name] += calls
                texts.append(said)
            if texts[0] != texts[1]:
                raise SystemExit("The two gave different answers.")
    for name in sides:
        each = ", ".join(f"{what} {n / ROUNDS / 2:g}" for what, n in sorted(counts[name].items()))
        print(
            f"  {name}: {seconds[name] / ROUNDS:.1f} s a pair, {around[name] / ROUNDS:.2f} s of it "
            f"outside the model's steps. Times an image is {each}."
        )
    whole, outside = (each["LLM.chat"] / each["faceprobe"] for each in (seconds, around))
    print(
        f"  {whole:.2f} times faster, and {outside:.1f} outside the steps. The answers are equal."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
