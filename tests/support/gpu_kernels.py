"""Prints how far a GPU's kernels move a tiny model's log-odds from a CPU's, on a CPU in float32.

gpu_kernels.py FOLDER llama|qwen|AUTHORS_CODE
"""

import sys
from pathlib import Path
from unittest.mock import patch

from benchmarks.gpu import architecture_named, log_odds
from benchmarks.random_study import IDENTITY, QUESTIONS, random_engine, settings_of, study_groups
from faceprobe.inference.transformers_engine import cpu, gpu

folder, architecture = Path(sys.argv[1]), architecture_named(sys.argv[2])
architecture.save(folder, [IDENTITY, *QUESTIONS], False)
groups = study_groups(1)[:3]


def log_odds_with(tune):
    with patch.object(cpu, "tune_for_cpu", tune):
        engine = random_engine(settings_of(architecture, device="cpu"), folder)
    assert not engine.plain
    engine.token_limit = 1
    return log_odds(engine, groups)


print(float((log_odds_with(gpu.tune_for_gpu) - log_odds_with(cpu.tune_for_cpu)).abs().max()))
