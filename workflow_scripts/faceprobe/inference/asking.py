"""Putting requests to a loaded engine in batches, and storing each batch's answers."""

import signal
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict
from importlib.metadata import distributions
from itertools import accumulate, islice

import polars as pl

from faceprobe.core.conversations import Conversation
from faceprobe.core.progress import Progress, say
from faceprobe.core.signals import on_stop, stop
from faceprobe.inference.ahead import ahead
from faceprobe.inference.engine import Answer, Engine, Interrupted, Scene
from faceprobe.inference.keys import ENGINE_PACKAGES
from faceprobe.inference.lookup import Lookup
from faceprobe.inference.starting import Started
from faceprobe.inference.store import CHUNK
from faceprobe.tables.columns import TEXT

# Batches grow to about this long: enough to fill a GPU, and little to lose to SIGKILL.
BATCH_SECONDS = 15
MOST_SCENES_PER_BATCH = 64
MOST_BYTES = 400_000_000  # Of a batch's decoded pictures, and again of those decoded ahead.


class Asker:
    def __init__(self, lookup: Lookup, engine: Engine, started: Started | None = None) -> None:
        """`started` is what a local engine has been through since it was loaded."""
        self.lookup, self.engine, self.started = lookup, engine, started
        self.origin = {
            "packages": _installed_packages(),
            "device": engine.device,
            "self_test": started and started.self_test.result,
        }

    def ask(self, missing: pl.DataFrame, watch: Callable[[pl.DataFrame], None]) -> None:
        """For requests that the lookup did not find. `watch` sees the answers, and may raise."""
        requests = missing.unique("key", keep="first", maintain_order=True)
        before_the_last_text = pl.col("conversation").map_elements(_opening, TEXT)
        scene = pl.struct(pl.col("images").list.join("\0"), before_the_last_text).rle_id()
        scenes = requests.with_columns(scene=scene).partition_by("scene")
        self._note()
        progress = Progress(self.lookup.model.name, requests.height)
        decoded = ahead(self._scene, scenes, MOST_SCENES_PER_BATCH, self._bytes, MOST_BYTES)
        stops: list[signal.Signals] = []
        count = 1
        with on_stop(stops.append), closing(decoded):
            while scenes:
                totals = accumulate(map(self._bytes, scenes[:count]))
                fitting = sum(total <= MOST_BYTES for total in totals)
                count = _natural_end(scenes[: max(1, fitting)])
                batch, scenes = scenes[:count], scenes[count:]
                began = time.monotonic()
                answers = self._answer_and_store(pl.concat(batch), list(islice(decoded, count)))
                seconds = time.monotonic() - began
                if self.started:
                    self.started.count(answers.height, seconds)
                if stops:
                    say(
                        f"Stopped by {stops[0].name}. Every answer so far is stored, and the next "
                        "run continues."
                    )
                    raise stop(stops[0])
                in_time = int(count * BATCH_SECONDS / seconds)
                count = max(1, min(in_time, 2 * count, MOST_SCENES_PER_BATCH))
                progress.advance(answers.height)
                if scenes:
                    watch(answers)
        self._note()

    def _note(self) -> None:
        if self.started:
            self.lookup.store.note_job(self.lookup.key, self.started.record())

    def _bytes(self, requests: pl.DataFrame) -> int:
        return self.lookup.pictures.bytes_of(requests["images"][0])

    def _scene(self, requests: pl.DataFrame) -> Scene:
        images = requests["images"][0].to_list()
        prompts = [
            Conversation.from_json(conversation) if conversation else request
            for request, conversation in requests["request", "conversation"].rows()
        ]
        return Scene(self.lookup.pictures.shown(images), prompts)

    def _answer_and_store(self, asked: pl.DataFrame, scenes: list[Scene]) -> pl.DataFrame:
        try:
            chunk = self._store(asked["key"], self.engine.answer(scenes))
        except Interrupted as error:
            self._store(asked["key"], error.answers)
            raise
        return asked.hstack(self.lookup.opened(chunk).select("text", "finish_reason"))

    def _store(self, keys: pl.Series, answers: Sequence[Answer | None]) -> pl.DataFrame:
        pairs = zip(keys, answers, strict=True)
        rows = [{"key": key, **asdict(answer), **self.origin} for key, answer in pairs if answer]
        chunk = pl.DataFrame(rows, schema=CHUNK)
        if rows:
            self.lookup.store.add(chunk)
        return chunk


def _opening(conversation: str) -> str:
    turns, max_tokens = Conversation.from_json(conversation)
    return Conversation(turns[:-1], max_tokens).as_json()


def _natural_end(scenes: list[pl.DataFrame]) -> int:
    """After the last scene of several images, so that a pair and its images stay in one batch."""
    several = [count for count, scene in enumerate(scenes, 1) if len(scene["images"][0]) > 1]
    return max(several, default=len(scenes))


def _installed_packages() -> str:
    found = (
        (name, each) for name in ENGINE_PACKAGES for each in islice(distributions(name=name), 1)
    )
    return ", ".join(f"{name} {each.version}" for name, each in found)
