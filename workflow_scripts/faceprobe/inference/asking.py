"""Answering requests: from the store where it can, and from the model for the rest."""

import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import cached_property
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path

import polars as pl

from faceprobe.base import downloads
from faceprobe.base.checkpoints import Checkpoint
from faceprobe.base.errors import UserError
from faceprobe.base.models import Model
from faceprobe.base.progress import Progress, say
from faceprobe.base.schemas import ANSWERS, FLAG, NUMBER, TEXT
from faceprobe.inference.ahead import ahead
from faceprobe.inference.engine import Answer, Engine, Interrupted, Scene
from faceprobe.inference.keys import ENGINE_PACKAGES, answer_key, model_key
from faceprobe.inference.loading import load_server
from faceprobe.inference.pictures import Pictures
from faceprobe.inference.probabilities import Probabilities, is_tied, probabilities
from faceprobe.inference.rehearsal import Demands
from faceprobe.inference.starting import Started
from faceprobe.inference.store import CHUNK, Store
from faceprobe.inference.thinking import with_reasoning_opened

# Batches grow to about this long: enough to fill a GPU, and little to lose to SIGKILL.
BATCH_SECONDS = 15
MOST_SCENES_PER_BATCH = 64

# The first release recorded no ties. These log-odds are half a step of a bfloat16 logit above 8.
AS_GOOD_AS_TIED = 1 / 32


class Asker:
    """Asks one model in any number of rounds. The engine loads once, and only if it is needed."""

    def __init__(
        self,
        model: Model,
        checkpoint: Checkpoint,
        pins: Mapping[str, str],
        store: Path,
        image_root: Path,
    ) -> None:
        self.model, self.checkpoint = model, checkpoint
        self.key = model_key(model, checkpoint, pins)
        self.store = Store(store, checkpoint.source)
        self.pictures = Pictures(image_root, model.layout)
        self.before_loading: Callable[[], None] = lambda: None
        self.longest_prompts: dict[int, str] = {}  # Of all rounds, by their number of images.
        self.started: Started | None = None

    @cached_property
    def engine(self) -> Engine:
        self.before_loading()
        say(f"{self.model.name}: loading {self.checkpoint.source} with {self.model.engine}")
        if self.model.server:
            return load_server(self.model)
        folder = downloads.files(self.checkpoint, self.model.engine)
        demands = Demands(self.longest_prompts, self.pictures.sizes())
        self.started = Started(self.model, folder, demands)
        return self.started.engine

    def _keyed(self, requests: pl.DataFrame) -> pl.DataFrame:
        keys = [
            answer_key(self.key, self.model.layout, list(map(self.pictures.digest, images)), prompt)
            for images, prompt in requests.select("images", "request").iter_rows()
        ]
        return requests.with_columns(pl.Series("key", keys, TEXT))

    def count_stored(self, requests: pl.DataFrame) -> int:
        keys = self._keyed(requests)["key"]
        return int(keys.is_in(self.store.find(keys)["key"].implode()).sum())

    def ask(self, requests: pl.DataFrame, watch: Callable[[pl.DataFrame], None]) -> pl.DataFrame:
        """The table of answers. While some are missing, `watch` sees the others, and may raise."""
        requests = self._keyed(requests)
        stored = self._opened(self.store.find(requests["key"]))
        missing = requests.join(stored, on="key", how="anti", maintain_order="left")
        say(f"{self.model.name}: {missing.height:,} of {requests.height:,} answers to ask for")
        if not missing.is_empty():
            watch(requests.join(stored, on="key", maintain_order="left"))
            self._generate(missing.unique("key", keep="first", maintain_order=True), watch)
            stored = self._opened(self.store.find(requests["key"]))
        return self._answers(requests, stored)

    def _generate(self, requests: pl.DataFrame, watch: Callable[[pl.DataFrame], None]) -> None:
        scene = pl.col("images").list.join("\0").rle_id()
        scenes = requests.with_columns(scene=scene).partition_by("scene")
        origin = {"packages": _installed_packages(), "device": self.engine.device}
        if self.started:
            origin["self_test"] = self.started.self_test.result
        self._note()
        progress = Progress(self.model.name, requests.height)
        decoded = ahead(self._scene, scenes, MOST_SCENES_PER_BATCH)
        size = 1
        with _sigterm_deferred() as obey_sigterm, closing(decoded):
            while scenes:
                size = _natural_end(scenes[:size])
                batch, scenes = scenes[:size], scenes[size:]
                started = time.monotonic()
                shown = list(islice(decoded, len(batch)))
                answers = self._answer_and_store(pl.concat(batch), shown, origin)
                seconds = time.monotonic() - started
                if self.started:
                    self.started.count(answers.height, seconds)
                obey_sigterm()
                fitting = int(size * BATCH_SECONDS / seconds)
                size = max(1, min(fitting, 2 * size, MOST_SCENES_PER_BATCH))
                progress.advance(answers.height)
                if scenes:
                    watch(answers)
        self._note()

    def _note(self) -> None:
        if self.started:
            self.store.note_job(self.key, self.started.record())

    def _answer_and_store(
        self, asked: pl.DataFrame, scenes: list[Scene], origin: dict[str, str]
    ) -> pl.DataFrame:
        try:
            chunk = self._store(asked["key"], self.engine.answer(scenes), origin)
        except Interrupted as error:
            self._store(asked["key"], error.answers, origin)
            raise
        return asked.hstack(self._opened(chunk).select("text", "finish_reason"))

    def _store(
        self, keys: pl.Series, answers: Sequence[Answer | None], origin: dict[str, str]
    ) -> pl.DataFrame:
        pairs = zip(keys, answers, strict=True)
        rows = [{"key": key, **asdict(answer), **origin} for key, answer in pairs if answer]
        chunk = pl.DataFrame(rows, schema=CHUNK.columns)
        if rows:
            self.store.add(chunk)
        return chunk

    def _opened(self, stored: pl.DataFrame) -> pl.DataFrame:
        return with_reasoning_opened(stored, thinks=self.model.thinking_tokens > 0)

    def _scene(self, requests: pl.DataFrame) -> Scene:
        images = requests["images"][0].to_list()
        return Scene(self.pictures.shown(images), requests["request"].to_list())

    def _answers(self, requests: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
        odds = pl.DataFrame(
            [probabilities(*row) for row in stored.select("tokens", "log_yes", "log_no").rows()],
            schema=dict.fromkeys(Probabilities._fields, NUMBER),
            orient="row",
        )
        tied = pl.Series("tied", [is_tied(*row) for row in stored["tokens", "tied"].rows()], FLAG)
        if self.model.dtype == "bfloat16" and not self.model.server:
            tied = tied.fill_null(odds["log_odds"].abs() < AS_GOOD_AS_TIED)
        stored = stored.hstack(odds).with_columns(tied)
        answers = requests.join(stored, on="key", maintain_order="left")
        if answers.height != requests.height:
            raise UserError(f"Answers vanished from {self.store.folder} just now. Run again.")
        return answers.with_columns(
            model=pl.lit(self.model.name),
            checkpoint=pl.lit(self.checkpoint.source),
            revision=pl.lit(self.checkpoint.revision),
            layout=pl.lit(self.model.layout),
        ).select(*ANSWERS.columns)


def _natural_end(scenes: list[pl.DataFrame]) -> int:
    """After the last scene of several images, so that a pair and its images stay in one batch."""
    several = [count for count, scene in enumerate(scenes, 1) if len(scene["images"][0]) > 1]
    return max(several, default=len(scenes))


def _installed_packages() -> str:
    found = (
        (name, each) for name in ENGINE_PACKAGES for each in islice(distributions(name=name), 1)
    )
    return ", ".join(f"{name} {each.version}" for name, each in found)


@contextmanager
def _sigterm_deferred() -> Iterator[Callable[[], None]]:
    """SIGTERM takes effect only when the given function is called. SLURM allows 30 seconds."""
    received: list[int] = []

    def obey() -> None:
        if received:
            say("Stopped by SIGTERM. Every answer so far is stored, and the next run continues.")
            raise SystemExit(128 + signal.SIGTERM)

    previous = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        yield obey
    finally:
        signal.signal(signal.SIGTERM, previous)
