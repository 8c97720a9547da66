"""What the host does for a GPU: vLLM with Qwen2.5-VL's own tokenizer, template and processor.

Its renderer, scheduler and caches, the engine's process and the store are real. The model's
runner is not: see simulated_gpu.py.
"""

import atexit
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.running import given_folder
from benchmarks.study import asked, default_mix, loaded
from faceprobe.inference.asker import Asker
from support.environments import VLLM_ON_THE_CPU

QWEN = "Qwen2.5-VL-7B-Instruct"
QUARTETS, PORTRAITS = 100, 96
AS_ON_AN_H100 = {"max_num_batched_tokens": 16_384, "max_num_seqs": 1024}
NARROW = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 2}
NARROW |= {"num_attention_heads": 1, "num_key_value_heads": 1}


class Cost(NamedTuple):
    """The seconds that a quartet takes."""

    wall: float
    caller_cpu: float
    gpu: float
    vllm_cpu: float

    def __str__(self) -> str:
        return (
            f"{self.wall:.2f} s a quartet. The GPU is busy for {self.gpu:.2f} s of it, or "
            f"{self.gpu / self.wall:.0%}. CPU time is {self.caller_cpu:.2f} s in the caller's "
            f"process and {self.vllm_cpu:.2f} s in vLLM's."
        )


def started(scratch: Path, block_size: int) -> Asker:
    os.environ |= VLLM_ON_THE_CPU | {"VLLM_LOGGING_LEVEL": "ERROR"}
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "1"
    from vllm import EngineArgs

    source = given_folder("FACEPROBE_CHECKPOINTS", f"{QWEN}, without its weights") / QWEN
    folder = shutil.copytree(
        source, scratch / QWEN, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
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
    arguments["block_size"] = block_size
    settings = {"name": "Qwen2.5-VL-7B", "device": "cpu", "engine": "vllm", "dtype": "bfloat16"}
    with patch.object(EngineArgs, "create_engine_config", as_on_a_gpu):
        asker = loaded(scratch, folder, engine_args=arguments, **settings)
    # lmms-eval needs filelock 3, whose import reorders the exit handlers. Python would then wait
    # for vLLM's process before vLLM has told it to end.
    engine: Any = asker.engine
    atexit.register(engine.llm.llm_engine.engine_core.shutdown)
    return asker


def copy_portraits(scratch: Path, quartets: int) -> None:
    """Makes enough files for so many quartets. Bytes after its end make each a file of its own."""
    for number in range(PORTRAITS, 8 * quartets):
        content = (scratch / f"{number % PORTRAITS}.jpg").read_bytes()
        (scratch / f"{number}.jpg").write_bytes(content + b"%d" % number)


def cost_of(work: Callable[[pl.DataFrame], object], quartets: int, llm: Any) -> Cost:
    """Times `work` on the first quartets of the default study's mix."""

    def clocks() -> Any:
        return np.array([time.monotonic(), time.process_time(), *llm.collective_rpc("totals")])

    requests = default_mix(range(quartets))
    before = clocks()
    work(requests)
    return Cost(*(clocks() - before) / quartets)


def main(scratch: Path, block_size: int) -> None:
    copy_portraits(scratch, QUARTETS + 1)
    shutil.rmtree(scratch / "store", ignore_errors=True)
    asker = started(scratch, block_size)
    engine: Any = asker.engine
    asked(asker, default_mix(range(QUARTETS, QUARTETS + 1)))
    print(f"  Blocks of {block_size}: {cost_of(partial(asked, asker), QUARTETS, engine.llm)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
