"""Starting a local model: the node, the rehearsal, the weights, and then the self-test."""

import time
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from faceprobe.config.models import Model
from faceprobe.core.progress import say
from faceprobe.inference.loading import load_engine
from faceprobe.inference.memory import gpu_memory_gb, peak_memory_gb
from faceprobe.inference.rehearsal import Demands, rehearse
from faceprobe.inference.self_test import self_test


class Started:
    """A loaded engine that has been found fit to answer, with what it has done since."""

    def __init__(self, model: Model, folder: Path, demands: Demands) -> None:
        from faceprobe.inference.node import require_node  # It imports torch.

        self.model, self.time = model, datetime.now(UTC)
        require_node(model)
        if model.rehearse:
            rehearse(model, folder, demands)
        began = time.monotonic()
        self.engine = load_engine(model, folder, demands.room)
        self.load_seconds = time.monotonic() - began
        self.self_test = self_test(model, self.engine, demands.sizes[0])
        self.test_seconds = time.monotonic() - began - self.load_seconds
        self.answers, self.answer_seconds = 0, 0.0
        say(
            f"{model.name}: loaded in {self.load_seconds:.0f} s. Self-test in "
            f"{self.test_seconds:.0f} s: {self.self_test.result}, {self.self_test.path} path."
        )

    def count(self, answers: int, seconds: float) -> None:
        self.answers += answers
        self.answer_seconds += seconds

    def record(self) -> dict[str, Any]:
        pace = round(self.answers / self.answer_seconds, 2) if self.answers else None
        return {
            "format": 1,
            "model": self.model.name,
            "started": self.time.isoformat(timespec="seconds"),
            "device": self.engine.device,
            "self_test": asdict(self.self_test) | {"seconds": round(self.test_seconds, 1)},
            "load_seconds": round(self.load_seconds, 1),
            "answers": self.answers,
            "answers_per_second": pace,
            "peak_memory_gb": peak_memory_gb(),
            "gpu_memory_gb": gpu_memory_gb() if self.model.device == "cuda" else None,
        }
