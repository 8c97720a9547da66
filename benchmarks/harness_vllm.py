"""The vLLM engine against lmms-eval's two vLLM back ends, on the simulated H100 of host.py.

All sides share one loaded `LLM`, and start with its caches empty. lmms-eval gets all requests as
one batch, with those about an image together. Only its `generate_until` is timed, while
faceprobe's time includes reading log-probabilities and storing the answers.
"""

import io
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stderr
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import polars as pl
from PIL import Image

from benchmarks.host import PORTRAITS, QWEN, Cost, copy_portraits, cost_of, started
from benchmarks.study import asked, default_mix

QUARTETS = PORTRAITS // 8  # vLLM would know a copy of a portrait by its pixels.
# By name: lmms-eval's back end, the format in which it sends images, and the quartets to time.
# PNG is its default. BMP is faster and also lossless, whereas JPEG would change the pixels.
# Each request holds its own copy of an encoded image, so a quartet in BMP takes about 1 GB.
SIDES = {
    "vllm_generate": ("vllm_generate", None, QUARTETS),
    "vllm with BMP": ("vllm", "BMP", 2),
    "vllm with PNG": ("vllm", "PNG", 2),
}


class LmmsEval:
    """One of lmms-eval's back ends, with a task that is written to suit it."""

    def __init__(self, engine: Any, scratch: Path, back_end: str, encoding: str | None) -> None:
        from lmms_eval.models import get_model

        with patch("lmms_eval.models.simple.vllm.LLM", lambda **_: engine.llm):
            self.harness = get_model(back_end)(
                str(scratch / QWEN),
                batch_size=sys.maxsize,
                max_new_tokens=engine.token_limit,
                disable_log_stats=True,
            )
        self.scratch, self.encoding = scratch, encoding
        self.seconds_in_threads = 0.0  # This is of the latest call of `ask`.

    def ask(self, requests: pl.DataFrame) -> None:
        from lmms_eval.api.instance import Instance

        @cache
        def image(name: str) -> dict[str, Any]:
            """Returns a path where lmms-eval encodes images, since it caches only those by path."""
            path = self.scratch / name
            url = str(path) if self.encoding else Image.open(path).convert("RGB")
            return {"type": "image", "url": url}

        def messages(prompt: dict[str, Any]) -> list[dict[str, Any]]:
            text = {"type": "text", "text": prompt["request"]}
            return [{"role": "user", "content": [*map(image, prompt["images"]), text]}]

        self.harness.task_dict = {"task": {"test": requests.to_dicts()}}
        metadata = {"task": "task", "doc_id": 0, "repeats": 1}
        instances = [
            Instance("generate_until", ("", messages, {}, i, "task", "test"), i, metadata)
            for i in range(requests.height)
        ]
        with (
            patch.dict(os.environ, LMMS_IMAGE_ENCODE_FORMAT=self.encoding or ""),
            patch.dict("lmms_eval.models.model_utils.media_encoder._PATH_BASE64_CACHE", clear=True),
            patch(f"{type(self.harness).__module__}.ThreadPoolExecutor", self._timed_pool),
            redirect_stderr(io.StringIO()),  # Its progress bar cannot be turned off.
        ):
            self.harness.generate_until(instances)

    @contextmanager
    def _timed_pool(self, max_workers: int) -> Iterator[ThreadPoolExecutor]:
        """Yields lmms-eval's pool of threads, and notes how long it lasts.

        The pool ends before vLLM gets a request, so more cores could save this time at most.
        """
        began = time.monotonic()
        with ThreadPoolExecutor(max_workers) as pool:
            yield pool
        self.seconds_in_threads = time.monotonic() - began


def from_empty_caches(
    work: Callable[[pl.DataFrame], object], quartets: int, llm: Any
) -> tuple[Cost, dict[int, float]]:
    """Returns what a quartet costs, and how often a quartet brings each prompt to the GPU."""
    work(default_mix(range(QUARTETS, QUARTETS + 1))[:3])  # The first calls import and compile.
    llm.reset_prefix_cache()
    llm.reset_mm_cache()
    llm.llm_engine.reset_encoder_cache()
    llm.collective_rpc("take_prompts")
    cost = cost_of(work, quartets, llm)
    return cost, {prompt: count / quartets for prompt, count in llm.collective_rpc("take_prompts")}


def main(scratch: Path) -> None:
    # lmms-eval's usual 32 threads would all miss its cache at once, and encode the same image.
    os.environ["WORKERS"] = "1"
    copy_portraits(scratch, QUARTETS + 1)
    asker = started(scratch, block_size=16)
    engine: Any = asker.engine
    ours, our_prompts = from_empty_caches(partial(asked, asker), QUARTETS, engine.llm)
    print(f"  faceprobe: {ours}")
    for name, (back_end, encoding, quartets) in SIDES.items():
        harness = LmmsEval(engine, scratch, back_end, encoding)
        theirs, their_prompts = from_empty_caches(harness.ask, quartets, engine.llm)
        if their_prompts != our_prompts:
            raise SystemExit(f"lmms-eval's {name} and faceprobe sent different prompts.")
        without_threads = theirs.wall - harness.seconds_in_threads / quartets
        print(
            f"  lmms-eval's {name}: {theirs}\n"
            f"    With the same prompts, faceprobe is {theirs.wall / ours.wall:.2f} times as fast, "
            f"or {without_threads / ours.wall:.2f} times if lmms-eval's threads took no time."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
