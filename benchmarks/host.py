"""What the host does for a GPU: vLLM with Qwen2.5-VL's own tokenizer, template and processor.

Its renderer, scheduler and caches, the engine's process and the store are real. The model's
runner is not: see simulated_gpu.py.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.running import given_folder
from benchmarks.study import asked, default_mix, loaded
from faceprobe.inference.asker import Asker
from support.environments import VLLM_ON_THE_CPU

QWEN = "Qwen2.5-VL-7B-Instruct"
QUARTETS, PORTRAITS = 100, 96
AS_ON_AN_H100 = {"max_num_batched_tokens": 16_384, "max_num_seqs": 1024}
NARROW = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 2}
NARROW |= {"num_attention_heads": 1, "num_key_value_heads": 1}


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
        return loaded(scratch, folder, engine_args=arguments, **settings)


def main(scratch: Path, block_size: int) -> None:
    for number in range(PORTRAITS, 8 * (QUARTETS + 1)):  # Each is decoded and processed anew.
        content = (scratch / f"{number % PORTRAITS}.jpg").read_bytes()
        (scratch / f"{number}.jpg").write_bytes(content + b"%d" % number)
    shutil.rmtree(scratch / "store", ignore_errors=True)
    asker = started(scratch, block_size)
    engine: Any = asker.engine

    def now() -> Any:
        return np.array(
            [time.monotonic(), time.process_time(), *engine.llm.collective_rpc("totals")]
        )

    asked(asker, default_mix(range(QUARTETS, QUARTETS + 1)))
    before = now()
    asked(asker, default_mix(range(QUARTETS)))
    wall, ours, gpu, core = (now() - before) / QUARTETS
    print(
        f"  Blocks of {block_size}: the GPU is busy {gpu / wall:.0%} of {wall:.2f} s a quartet. "
        f"That is {gpu:.2f} s of arithmetic, beside {ours:.2f} s of CPU time in faceprobe's "
        f"process and {core:.2f} s in vLLM's."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
