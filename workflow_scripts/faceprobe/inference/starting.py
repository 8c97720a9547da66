"""Starting a local model: the node, the rehearsal, the weights, and then the self-test."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference import downloads, finetunes
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.loading import load_engine
from faceprobe.inference.memory import Need, gpu_memory_gb, peak_memory_gb, ran_out_of_memory
from faceprobe.inference.rehearsal import Demands, rehearse
from faceprobe.inference.self_test import self_test


class Started:
    """A loaded engine that has been found fit to answer, with what it has done since."""

    def __init__(self, model: Model, checkpoint: Checkpoint, demands: Demands) -> None:
        self.model, self.time, self.seconds = model, datetime.now(UTC), dict[str, float]()
        folder, need = finetunes.files(checkpoint, model.engine), None
        with self._phase("node"):
            from faceprobe.inference.node import require_node  # It imports torch.

            require_node(model)
        if model.rehearse:
            with self._phase("rehearsal"):
                stored = downloads.weight_bytes(checkpoint, folder, model.engine)
                need = rehearse(model, folder, demands, stored).memory
        with self._phase("load"), _memory_explained(model, need):
            self.engine = load_engine(model, folder, demands.room)
        with self._phase("self-test"), _memory_explained(model, need):
            shown = demands.sizes[0], demands.layouts.values(), demands.room.pictures
            self.self_test = self_test(model, self.engine, *shown)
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


@contextmanager
def _memory_explained(model: Model, need: Need | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each library has an error of its own for it.
        if not ran_out_of_memory(error):
            raise
        fix = "Give it more `resources.memory_gb`."
        if model.device == "cuda":
            fix = "Give it more `resources.gpus`, or a `resources.gpu_type` with more memory."
        if model.engine == "vllm":
            fix += " A lower `max_model_len` or `max_num_seqs` in its `engine_args` needs less."
        said = " ".join(str(error).split())[:400] or type(error).__name__
        sentences = f"{model.name} ran out of memory as it started.", need, fix, f"({said})"
        raise UserError(" ".join(map(str, filter(None, sentences)))) from error
