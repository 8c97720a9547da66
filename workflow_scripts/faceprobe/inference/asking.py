"""Putting requests to a loaded engine, and storing the answers as they come."""

import signal
import time
from collections.abc import Callable, Generator
from contextlib import closing
from importlib.metadata import distributions
from itertools import islice
from typing import Any

import polars as pl

from faceprobe.core.conversations import Conversation
from faceprobe.core.progress import Progress, say
from faceprobe.core.signals import on_stop, stop
from faceprobe.inference import batches
from faceprobe.inference.ahead import ahead
from faceprobe.inference.engine import Engine, Finished, Scene, Streaming
from faceprobe.inference.keys import ENGINE_PACKAGES, request_seed
from faceprobe.inference.lookup import Lookup
from faceprobe.inference.serving import Served
from faceprobe.inference.starting import Started
from faceprobe.inference.store import CHUNK
from faceprobe.inference.unanswered import Unanswered
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import FAILED

Watch = Callable[[pl.DataFrame], None]
IMAGE_COST = 50  # Roughly, in questions about it.


class Asker:
    def __init__(
        self, lookup: Lookup, engine: Engine, started: Started | Served | None = None
    ) -> None:
        """`started` is what the engine has been through since it was loaded."""
        self.lookup, self.engine, self.started = lookup, engine, started
        self.origin = {
            "packages": _installed_packages(),
            "device": engine.device,
            "self_test": started and started.self_test.result,
            "self_test_tolerance": lookup.model.self_test_tolerance,
        }

    def ask(
        self,
        missing: pl.DataFrame,
        watch: Watch,
        quietly: bool = False,
        found: pl.DataFrame | None = None,
    ) -> None:
        """For requests that the lookup did not find. `watch` sees the answers, and may raise.

        `found` are the requests of the same round that have answers already.
        """
        requests = _in_scenes(missing.unique("key", keep="first", maintain_order=True))
        unanswered = Unanswered(self.lookup, requests, found)
        costs, left = self._costs(requests), requests.height
        progress = Progress(self.lookup.model.name, left, float(costs.sum()))
        stops: list[signal.Signals] = []
        began = time.monotonic()
        with on_stop(stops.append), closing(self._answers(requests)) as parts:
            for finished in parts:
                good = {at: each for at, each in finished.items() if each.finish_reason != FAILED}
                answers, left = self._stored(requests, good), left - len(finished)
                if self.started:
                    self.started.count(len(good), time.monotonic() - began)
                    if self.started.answers == len(good):
                        self._note()
                unanswered.take(finished)
                if stops:
                    say(
                        f"Stopped by {stops[0].name}. Every answer so far is stored, and the next "
                        "run continues."
                    )
                    raise stop(stops[0])
                began = time.monotonic()
                if finished and not quietly:
                    progress.advance(len(finished), float(costs.gather(list(finished)).sum()))
                if left or quietly:
                    watch(answers)
        unanswered.record()
        self._note()

    def _costs(self, requests: pl.DataFrame) -> pl.Series:
        """For the time left. A local engine encodes a scene's images once; a server may not."""
        sharing = 1 if self.lookup.model.server else pl.len().over("scene")
        return requests.select(1 + IMAGE_COST * pl.col("images").list.len() / sharing).to_series()

    def _answers(self, requests: pl.DataFrame) -> Generator[Finished, None, None]:
        rows = requests.group_by("scene", maintain_order=True).agg(
            pl.col("images", "layout").first(),
            "request",
            "conversation",
            pl.col("key").filter(pl.col("seed").is_not_null()),
            pl.col("rating_scale").is_not_null().any(),
        )
        scenes, bytes_of = rows.drop("scene").rows(), self.lookup.pictures.bytes_of
        room = batches.MOST_SCENES, lambda scene: bytes_of(scene[0]), batches.MOST_BYTES
        with closing(ahead(self._scene, scenes, *room)) as decoded:
            if isinstance(self.engine, Streaming):
                yield from self.engine.stream(decoded)
            else:
                outlines = [batches.Outline(len(each), bytes_of(each)) for each, *_ in scenes]
                yield from batches.in_batches(self.engine, decoded, outlines)

    def _note(self) -> None:
        """Only a job that has stored answers has a record, which later jobs are held against."""
        if self.started and self.started.answers:
            self.lookup.store.note_job(self.lookup.key, self.started.record())

    def _scene(self, scene: tuple[Any, ...]) -> Scene:
        images, layout, texts, conversations, sampled, digits = scene
        prompts = [
            Conversation.from_json(conversation) if conversation else text
            for text, conversation in zip(texts, conversations, strict=True)
        ]
        seeds = list(map(request_seed, sampled))
        return Scene(self.lookup.pictures.shown(images, layout), prompts, seeds, digits)

    def _stored(self, requests: pl.DataFrame, finished: Finished) -> pl.DataFrame:
        """The requests that these answer, with their texts."""
        places = sorted(finished)
        asked = requests[places] if places else requests.clear()
        rows = [vars(finished[place]) | self.origin for place in places]
        chunk = pl.DataFrame(rows, schema=CHUNK).with_columns(asked["key"])
        if isinstance(self.started, Served):
            self.started.require_sampled(chunk)
        if rows:
            self.lookup.store.add(chunk)
        return asked.hstack(self.lookup.opened(chunk).select("text", "finish_reason"))


def _in_scenes(requests: pl.DataFrame) -> pl.DataFrame:
    """Each with the number of its `scene`, in an order that brings a picture's scenes together.

    A scene comes as soon as the last of its pictures has, while an engine still has their work.
    Any pictures before its last two are examples, which all scenes share.
    """
    first: dict[str, int] = {}
    turns = [0]
    for images in requests["images"].to_list():
        known = (first.setdefault(image, len(first)) for image in images[-2:])
        turns.append(max(known, default=turns[-1]))
    before_the_last_text = pl.col("conversation").map_elements(_opening, TEXT)
    layout = pl.when(pl.col("images").list.len() > 1).then("layout")
    scene = pl.struct(pl.col("images").list.join("\0"), layout, before_the_last_text).rle_id()
    return requests.sort(pl.Series(turns[1:]), maintain_order=True).with_columns(scene=scene)


def _opening(conversation: str) -> str:
    turns, max_tokens = Conversation.from_json(conversation)
    return Conversation(turns[:-1], max_tokens).as_json()


def _installed_packages() -> str:
    found = (
        (name, each) for name in ENGINE_PACKAGES for each in islice(distributions(name=name), 1)
    )
    return ", ".join(f"{name} {each.version}" for name, each in found)
