"""Starting a local model: the node, the rehearsal, the weights, and then the self-test."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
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
        self.model, self.time, self.seconds = model, datetime.now(UTC), dict[str, float]()
        with self._phase("node"):
            from faceprobe.inference.node import require_node  # It imports torch.

            require_node(model)
        if model.rehearse:
            with self._phase("rehearsal"):
                rehearse(model, folder, demands)
        with self._phase("load"):
            self.engine = load_engine(model, folder, demands.room)
        with self._phase("self-test"):
            self.self_test = self_test(model, self.engine, demands.sizes[0])
        self.answers, self.answer_seconds = 0, 0.0
        phases = ", ".join(f"{name} {seconds:.0f} s" for name, seconds in self.seconds.items())
        outcome = f"{self.self_test.result}, {self.self_test.path} path"
        say(f"{model.name}: started ({phases}). Self-test: {outcome}.")

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.seconds[name] = round(time.monotonic() - began, 1)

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
            "self_test": asdict(self.self_test) | {"seconds": self.seconds["self-test"]},
            "load_seconds": self.seconds["load"],
            "start_seconds": self.seconds,
            "answers": self.answers,
            "answers_per_second": pace,
            "peak_memory_gb": peak_memory_gb(),
            "gpu_memory_gb": gpu_memory_gb() if self.model.device == "cuda" else None,
        }
