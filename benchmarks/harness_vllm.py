"""The vLLM engine against lmms-eval's vLLM back end, on SmolVLM-256M in one loaded `LLM`.

lmms-eval gets a whole quartet as one batch, in the order that suits the caches best.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import polars as pl
from PIL import Image

from benchmarks.study import asked, default_mix, loaded
from benchmarks.timing import timed
from support.environments import VLLM_LIMITS, VLLM_ON_THE_CPU


def by_lmms_eval(engine: Any, scratch: Path, requests: pl.DataFrame) -> list[str]:
    from lmms_eval.api.instance import Instance
    from lmms_eval.models.chat.vllm import VLLM

    limit = engine.token_limit
    with patch("lmms_eval.models.simple.vllm.LLM", lambda **_: engine.llm):
        harness = VLLM(
            "SmolVLM", batch_size=requests.height, max_new_tokens=limit, disable_log_stats=True
        )
    names = {name for images in requests["images"] for name in images}
    images = {
        name: {"type": "image", "url": Image.open(scratch / name).convert("RGB")} for name in names
    }

    def messages(prompt: dict[str, Any]) -> list[dict[str, Any]]:
        text = {"type": "text", "text": prompt["request"]}
        return [{"role": "user", "content": [*map(images.get, prompt["images"]), text]}]

    harness.task_dict = {"task": {"test": requests.to_dicts()}}
    metadata, options = {"task": "task", "doc_id": 0, "repeats": 1}, {"max_new_tokens": limit}
    instances = [
        Instance("generate_until", ("", messages, options, i, "task", "test"), i, metadata)
        for i in range(requests.height)
    ]
    return [answer.text for answer in harness.generate_until(instances)]


def main(scratch: Path) -> None:
    os.environ |= VLLM_ON_THE_CPU | {"VLLM_LOGGING_LEVEL": "ERROR"}
    asker = loaded(scratch, engine="vllm", engine_args=VLLM_LIMITS)
    engine: Any = asker.engine
    sides: dict[str, Callable[[pl.DataFrame], list[str]]] = {
        "faceprobe": lambda requests: asked(asker, requests)[1]["text"].to_list(),
        "lmms-eval": partial(by_lmms_eval, engine, scratch),
    }
    for side in sides.values():  # The first calls import and compile.
        side(default_mix(range(1, 2))[:2])
    results = []
    for side in sides.values():
        engine.llm.reset_prefix_cache()
        engine.llm.reset_mm_cache()
        results.append(timed(partial(side, default_mix(range(1)))))
    (ours, said), (theirs, their_said) = results
    if said != their_said:
        raise SystemExit("The two gave different answers.")
    print(
        f"  vLLM, 1 tile: {ours:.1f} s a quartet. lmms-eval on vLLM: {theirs:.1f} s, with the same "
        f"answers. {theirs / ours:.1f} times faster."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
