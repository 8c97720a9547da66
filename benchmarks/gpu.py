"""The transformers engine on the default study, in full-size architectures with random weights.

It downloads nothing, and takes tiny sizes where there is no GPU:
    PYTHONPATH=workflow_scripts python -m benchmarks.gpu [llama] [qwen] [FOLDER]
A folder holds the authors' code of LLaVA-OneVision-1.5, which needs transformers 4.
"""

import gc
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

from benchmarks.architectures import LLAMA, QWEN, Architecture, llava
from benchmarks.arithmetic import FlopCount, matmul_rate
from benchmarks.random_study import (
    GPU,
    IDENTITY,
    PARTS,
    QUESTIONS,
    SIZE,
    ending_after,
    random_engine,
    settings_of,
    study_groups,
)
from benchmarks.timing import timed
from faceprobe.inference.engine import PromptGroup
from faceprobe.inference.self_test import self_test

TIMED_PARTS = 3 if GPU else 1
ANSWER_TOKENS = {"short": 2, "wordy": 64 if GPU else 8}  # A short answer is "Yes" and ".".


def architecture_named(name: str) -> Architecture:
    return {"llama": LLAMA, "qwen": QWEN}.get(name) or llava(Path(name))


def main(architecture: Architecture, folder: Path) -> None:
    architecture.save(folder, [IDENTITY, *QUESTIONS], GPU)
    settings = settings_of(architecture)
    engine = random_engine(settings, folder)
    test = self_test(settings, engine, SIZE)
    if engine.plain:
        raise SystemExit(f"{settings.name} failed a check of the fast path.")
    print(
        f"  {settings.name} in {settings.dtype}. In its self-test, the fast path is "
        f"{test.drift:.2g} from a cold pass in log-odds, and other requests move an answer by "
        f"{test.leak:.2g}."
    )
    rate = matmul_rate(settings.device, engine.model.dtype, seconds=2 if GPU else 0.1)
    counted = FlopCount(engine.model, architecture.keys_seen)
    for kind, tokens in ANSWER_TOKENS.items():
        groups = study_groups(TIMED_PARTS, settings.also_stitched)
        counted.reset()
        with ending_after(tokens):
            seconds, _ = timed(lambda: engine.answer(groups))  # noqa: B023
        pictures = {picture.digest for group in groups for picture in group.pictures}
        print(
            f"    {kind.title()} answers: the study takes {seconds * PARTS / TIMED_PARTS / 60:.1f} "
            f"minutes, {seconds * rate / counted.flops:.2f} times its arithmetic at "
            f"{rate / 1e12:.3g} TFLOP/s. The tower ran {counted.tower_passes} times for "
            f"{len(pictures)} pictures, and the text model {counted.text_passes} times for "
            f"{len(groups)} prompt groups.",
            flush=True,
        )
    compare_with_one_at_a_time(engine, study_groups(1)[:6])
    if GPU:
        print(f"    At most {torch.cuda.max_memory_allocated() / 2**30:.0f} GB were in use.")
        torch.cuda.reset_peak_memory_stats()


def compare_with_one_at_a_time(engine: Any, groups: list[PromptGroup]) -> None:
    """Prints how far batching moves the log-odds from `generate`, and how far apart answers are."""
    groups = [PromptGroup(group.pictures, group.prompts[:4]) for group in groups]
    engine.token_limit = 1
    batched = log_odds(engine, groups)
    engine.plain = True
    expected = log_odds(engine, groups)
    error, spread = (batched - expected).abs().max(), expected.std()
    print(
        f"    Over {len(expected)} answers, whose log-odds have a deviation of {spread:.2g}, the "
        f"fast path is at most {error:.2g} from one pass per question."
    )


def log_odds(engine: Any, groups: list[PromptGroup]) -> Any:
    return torch.tensor([answer.log_yes[0] - answer.log_no[0] for answer in engine.answer(groups)])


if __name__ == "__main__":
    print(
        f"  On {torch.cuda.get_device_name() if GPU else 'the CPU, at a tiny size'}, with torch "
        f"{torch.__version__} and transformers {transformers.__version__}."
    )
    for name in sys.argv[1:] or ["llama", "qwen"]:
        with tempfile.TemporaryDirectory() as scratch:
            main(architecture_named(name), Path(scratch))
        gc.collect()
        torch.cuda.empty_cache()
