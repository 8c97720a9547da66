"""The vLLM engine on the default study, in Qwen2.5-VL-7B's architecture with dummy weights."""

import tempfile
from pathlib import Path

from benchmarks.architectures import QWEN
from benchmarks.random_study import GPU, IDENTITY, PARTS, QUESTIONS, settings_of, study_groups
from benchmarks.timing import timed
from faceprobe.inference.vllm_engine.engine import VllmEngine

TOKENS = 3  # Random weights never end their turn. A real answer is "Yes", "." and the end.
ON_A_CPU = {"enforce_eager": True, "max_model_len": 1024, "block_size": 32}


def main(folder: Path) -> None:
    QWEN.save(folder, [IDENTITY, *QUESTIONS], GPU)
    arguments = {"load_format": "dummy"} | ({} if GPU else ON_A_CPU)
    settings = settings_of(QWEN, engine="vllm", max_tokens=TOKENS, engine_args=arguments)
    engine = VllmEngine(settings, folder)
    engine.answer(study_groups(1)[:3])  # The first calls compile.
    groups = study_groups(1)
    seconds, _ = timed(lambda: engine.answer(groups))
    print(f"  With short answers, the study takes {seconds * PARTS / 60:.1f} minutes on vLLM.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
