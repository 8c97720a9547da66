"""What the host does for a GPU: vLLM with Qwen2.5-VL's own tokenizer, template and processor.

Its renderer, scheduler and caches, the engine's process and the store are real. The model's
runner is not: see simulated_gpu.py.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks.conditions import job_of
from benchmarks.running import given_folder
from benchmarks.study import asked, loaded, requests_of
from faceprobe.inference.asking import Asker
from faceprobe.inference.engine import Answer, Scene
from faceprobe.stages.rounds import ask_all
from support.environments import VLLM_ON_THE_CPU

QWEN = "Qwen2.5-VL-7B-Instruct"
PAIRS, PORTRAITS = 200, 96
AS_ON_AN_H100 = {"max_num_batched_tokens": 16_384, "max_num_seqs": 1024, "block_size": 16}
NARROW = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 2}
NARROW |= {"num_attention_heads": 1, "num_key_value_heads": 1}


class Spent(NamedTuple):
    """Seconds, but for the count of images."""

    wall: float
    thread: float  # On the CPU, as are the next two.
    process: float
    core: float  # vLLM's own process.
    gpu: float
    images: float


class PlainChat:
    """An engine that hands each batch to `LLM.chat`, with uuids."""

    device = "cpu"

    def __init__(self, engine: Any) -> None:
        self.engine = engine

    def answer(self, scenes: Sequence[Scene]) -> list[Answer]:
        engine, limit = self.engine, self.engine.token_limit
        chats = [chat for scene in scenes for chat in engine.rendering.chats.of(scene)]
        sampling = engine.sampling.__wrapped__(limit, engine.yes + engine.no, False)
        sampling.skip_clone = False
        return [engine._answer(r, limit) for r in engine.llm.chat(chats, sampling, use_tqdm=False)]


def started(scratch: Path) -> Asker:
    os.environ |= VLLM_ON_THE_CPU | {"VLLM_LOGGING_LEVEL": "ERROR"}
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "1"
    from vllm import EngineArgs

    source = given_folder("FACEPROBE_CHECKPOINTS", f"{QWEN}, without its weights") / QWEN
    folder = shutil.copytree(source, scratch / QWEN, copy_function=shutil.copyfile)
    config = json.loads((folder / "config.json").read_bytes()) | NARROW
    config["vision_config"] |= {
        "depth": 1,
        "hidden_size": 64,
        "num_heads": 1,
        "out_hidden_size": 128,
    }
    (folder / "config.json").write_text(json.dumps(config))
    create = EngineArgs.create_engine_config

    def as_on_a_gpu(*arguments: Any, **options: Any) -> Any:
        config = create(*arguments, **options)
        config.scheduler_config.async_scheduling = True  # The CPU build turns it off.
        config.parallel_config.distributed_executor_backend = (
            "benchmarks.simulated_gpu.SimulatedGpu"
        )
        return config

    arguments = AS_ON_AN_H100 | {"load_format": "dummy", "enforce_eager": True}
    settings = {"name": "Qwen2.5-VL-7B", "device": "cpu", "engine": "vllm", "dtype": "bfloat16"}
    with patch.object(EngineArgs, "create_engine_config", as_on_a_gpu):
        return loaded(scratch, folder, engine_args=arguments, **settings)


def spent(engine: Any, work: Any, pairs: int) -> Spent:
    """For a pair."""

    def now() -> Spent:
        gpu, images, core = engine.llm.collective_rpc("totals")
        return Spent(time.monotonic(), time.thread_time(), time.process_time(), core, gpu, images)

    before = now()
    work()
    return Spent(*((end - start) / pairs for start, end in zip(before, now(), strict=True)))


def main(scratch: Path) -> None:
    for number in range(PORTRAITS, 6 * PAIRS + 100):  # Each is decoded and processed anew.
        content = (scratch / f"{number % PORTRAITS}.jpg").read_bytes()
        (scratch / f"{number}.jpg").write_bytes(content + b"%d" % number)
    asker = started(scratch)
    engine: Any = asker.engine
    plain = Asker(asker.lookup, PlainChat(engine))
    for warming, side in enumerate([asker, plain], 2 * PAIRS):
        asked(side, requests_of(range(warming, warming + 1)))
    theirs = spent(engine, lambda: asked(plain, requests_of(range(PAIRS))), PAIRS)
    ours = spent(engine, lambda: asked(asker, requests_of(range(PAIRS, 2 * PAIRS))), PAIRS)
    print(f"  {theirs.thread / ours.thread:.1f} times less CPU time in the submitting thread.")
    for name, each in ("faceprobe", ours), ("LLM.chat", theirs):
        print(
            f"  {name}: the engine is busy {each.gpu / each.wall:.0%} of {PAIRS * each.wall:.0f} s "
            f"for {PAIRS} pairs. A pair takes {each.gpu:.3f} s of arithmetic, and on the CPU "
            f"{each.thread:.3f} s in the submitting thread, {each.process - each.thread:.3f} s in "
            f"its other threads and {each.core:.3f} s in vLLM's process."
        )
    cores = (ours.process + ours.core) / ours.gpu
    print(f"  To keep up with an H100, the host's work would take {cores:.1f} cores.")
    job = job_of(asker, range(2 * PAIRS + 2, 2 * PAIRS + 42))
    each = spent(engine, lambda: ask_all(job, asker, lambda _: None), len(job.pairs))
    print(
        f"  With all controls and three prompt conditions, an image is encoded "
        f"{each.images / 2:.2f} times. The engine is busy {each.gpu / each.wall:.0%} of "
        f"{each.wall:.2f} s a pair."
    )
    engine.llm.collective_rpc("A100")
    further = range(2 * PAIRS + 42, 3 * PAIRS + 42)
    each = spent(engine, lambda: asked(asker, requests_of(further)), PAIRS)
    print(f"  An A100, at {each.gpu:.2f} s a pair, is busy {each.gpu / each.wall:.0%} of the time.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
