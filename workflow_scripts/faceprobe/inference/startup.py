"""Starts a local model or a server, tests that it is fit to answer, and keeps its job's record."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

import polars as pl

from faceprobe.config.models import Layout, Model
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference import downloads, finetunes
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.engine import (
    PromptGroup,
    first_log_odds,
    load_engine,
    load_server,
    verdict_of,
)
from faceprobe.inference.memory import (
    MemoryEstimate,
    gpu_memory_gb,
    peak_memory_gb,
    ran_out_of_memory,
)
from faceprobe.inference.rehearsal import Requirements, rehearse
from faceprobe.inference.self_test import self_test
from faceprobe.inference.server_engine.checks import (
    Reading,
    RepeatedRequests,
    asked_again,
    has_changed,
    self_test_groups,
    server_test,
)
from faceprobe.inference.store import Lookup
from faceprobe.inference.tolerance import GREED_THRESHOLD, evidence_of_greed, odds_limit

ASKED_AGAIN = 16  # So many stored answers are asked again, to see whether a server has changed.


class StartedEngine:
    """What a job keeps of any engine: when it started, and how fast it has answered since."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.time = datetime.now(UTC)
        self.answers = 0
        self.answer_seconds = 0.0

    def count(self, answers: int, seconds: float) -> None:
        self.answers += answers
        self.answer_seconds += seconds

    @property
    def answers_per_second(self) -> float | None:
        return round(self.answers / self.answer_seconds, 2) if self.answers else None


class StartedLocalEngine(StartedEngine):
    """A local engine that has passed the check of its node, the rehearsal and the self-test."""

    def __init__(self, model: Model, checkpoint: Checkpoint, requirements: Requirements) -> None:
        super().__init__(model)
        self.seconds: dict[str, float] = {}  # How long each phase took.
        folder = finetunes.files(checkpoint, model.engine)
        estimate = None
        with self._phase("node"):
            from faceprobe.inference.node import require_node  # It imports torch.

            require_node(model)
        if model.rehearse:
            with self._phase("rehearsal"):
                weight_bytes = downloads.weight_bytes(checkpoint, folder, model.engine)
                estimate = rehearse(model, folder, requirements, weight_bytes).memory
        with self._phase("load"), _memory_explained(model, estimate):
            self.engine = load_engine(model, folder, requirements.capacity)
        with self._phase("self-test"), _memory_explained(model, estimate):
            self.self_test = self_test(
                model,
                self.engine,
                size=requirements.sizes[0],
                layouts=requirements.layouts.values(),
                most_pictures=requirements.capacity.pictures,
            )
        phases = ", ".join(f"{name} {seconds:.0f} s" for name, seconds in self.seconds.items())
        outcome = f"{self.self_test.result}, {self.self_test.path} path"
        say(f"{model.name}: started ({phases}). Self-test: {outcome}.")

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.seconds[name] = round(time.monotonic() - began, 1)

    def record(self) -> dict[str, Any]:
        return {
            "format": 1,
            "model": self.model.name,
            "started": self.time.isoformat(timespec="seconds"),
            "device": self.engine.device,
            "self_test": asdict(self.self_test) | {"seconds": self.seconds["self-test"]},
            "load_seconds": self.seconds["load"],
            "start_seconds": self.seconds,
            "answers": self.answers,
            "answers_per_second": self.answers_per_second,
            "peak_memory_gb": peak_memory_gb(),
            "gpu_memory_gb": gpu_memory_gb() if self.model.device == "cuda" else None,
        }


@contextmanager
def _memory_explained(model: Model, estimate: MemoryEstimate | None) -> Iterator[None]:
    """Turns a library's out-of-memory error into a UserError that says what to change."""
    try:
        yield
    except Exception as error:  # Each library has an error of its own for it.
        if not ran_out_of_memory(error):
            raise
        sentences = [f"{model.name} ran out of memory as it started."]
        if estimate:
            sentences.append(str(estimate))
        if model.device == "cuda":
            sentences.append(
                "Give it more `resources.gpus`, or a `resources.gpu_type` with more memory."
            )
        else:
            sentences.append("Give it more `resources.memory_gb`.")
        if model.engine_spec.memory_advice:
            sentences.append(model.engine_spec.memory_advice)
        message = " ".join(str(error).split())[:400] or type(error).__name__
        sentences.append(f"({message})")
        raise UserError(" ".join(sentences)) from error


class StartedServer(StartedEngine):
    """A server that has been found fit to answer, with what it has done since."""

    def __init__(self, lookup: Lookup, stored: pl.DataFrame, layouts: list[Layout]) -> None:
        """`stored` are answers that the store holds, with their requests."""
        super().__init__(lookup.model)
        self.lookup = lookup
        self._greed = 0.0
        self.require_sampled(stored)
        began = time.monotonic()
        self.engine = load_server(lookup.model)
        self.self_test = server_test(self.model, self.engine, layouts)
        assert self.model.server
        if self.model.server.check_model and (sign := self._sign_of_another_model(stored)):
            raise UserError(
                f"The server of {self.model.name} is not running the model that gave its stored "
                f"answers: {sign}. Nothing was added to them. Bring that model back, or give the "
                f'entry a new revision, such as `revision: "{self.time:%Y-%m-%d}"`, to ask anew. '
                "If you know that the model is the same, set `server.check_model: false`."
            )
        self.seconds = time.monotonic() - began
        say(f"{self.model.name}: self-test {self.self_test.result}.")

    def require_sampled(self, answers: pl.DataFrame) -> None:
        """Raises if the answers so far pick the less likely word too rarely to be true samples."""
        if not (sampling := self.model.sampling):
            return
        odds, said_yes = [], []
        for answer in answers["tokens", "log_yes", "log_no"].to_dicts():
            word = verdict_of("".join((answer["tokens"] or [])[:1]))
            log_odds = first_log_odds(answer)
            if word in ("yes", "no") and log_odds is not None:
                odds.append(log_odds)
                said_yes.append(word == "yes")
        self._greed += evidence_of_greed(odds, said_yes, sampling.parameters)
        if self._greed > GREED_THRESHOLD:
            raise UserError(
                f"The server of {self.model.name} does not sample as it is asked to: by its own "
                "odds, far too few of its answers are the less likely of yes and no. It "
                "may have a default that cuts those off. Turn that off, as with `engine_args: "
                "{top_k: 0, min_p: 0, top_p: 1}`, which also asks anew."
            )

    def _sign_of_another_model(self, stored: pl.DataFrame) -> str | None:
        """Returns a sign that the server runs another model than the one that gave `stored`.

        It compares the served name, and then the answers to stored requests and to the last
        job's self-test. That self-test serves even where the jobs share no request.
        """
        last_test = (self.lookup.store.last_job(self.lookup.key) or {}).get("self_test", {})
        name = self.self_test.served_as
        names = [last_test.get("served_as"), *stored["served_as"].unique()]
        if others := [earlier for earlier in names if earlier and name and earlier != name]:
            return f"it now calls it {name!r}, and did {others[0]!r}"

        layout = self.self_test.layout
        if last_test.get("layout", layout) != layout:
            last_test = {}  # It was shown other pictures.
        recorded = zip_longest(last_test.get("verdicts", []), last_test.get("odds", []))
        self_tests = RepeatedRequests(
            self_test_groups(layout),
            [Reading(verdict, odds) for verdict, odds in recorded],
            list(map(Reading, self.self_test.verdicts, self.self_test.odds)),
        )
        rows = _to_ask_again(stored)
        shown = self.lookup.pictures.shown
        groups = [
            PromptGroup(shown(row["images"], row["layout"]), [row["request"]]) for row in rows
        ]
        sampled = self.model.sampling is not None
        now = [first for [first] in asked_again(groups, self.engine, 1, sampled)]
        samples = self_tests, RepeatedRequests(groups, list(map(Reading.of, rows)), now)
        if has_changed(samples, self.engine, odds_limit(self.model), sampled):
            return "asked the same again, it answers otherwise, and by more than its own noise"
        return None

    def record(self) -> dict[str, Any]:
        return {
            "format": 1,
            "model": self.model.name,
            "started": self.time.isoformat(timespec="seconds"),
            "device": self.engine.device,
            "self_test": self.self_test._asdict(),
            "load_seconds": round(self.seconds, 1),
            "answers": self.answers,
            "answers_per_second": self.answers_per_second,
        }


def _to_ask_again(stored: pl.DataFrame) -> list[dict[str, Any]]:
    """Returns a few stored answers to ask again, about pairs and single images in turn.

    They are picked by their keys, since to pick by what they say would pick out noise.
    """
    single_turn = stored.filter(pl.col("conversation").is_null()).sort("key")
    single_turn = single_turn.unique(
        ["images", "layout", "request"], keep="first", maintain_order=True
    )
    turn = pl.int_range(pl.len()).over(pl.col("images").list.len())
    return single_turn.sort(turn, maintain_order=True).head(ASKED_AGAIN).to_dicts()
