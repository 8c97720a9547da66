"""Puts requests to a loaded engine, and stores the answers as they come."""

import signal
import time
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from importlib.metadata import distributions
from typing import NamedTuple

import polars as pl

from faceprobe.config.models import Layout
from faceprobe.core.conversations import Conversation
from faceprobe.core.errors import UserError
from faceprobe.core.progress import Progress, say
from faceprobe.core.signals import on_stop, stop
from faceprobe.inference import batches
from faceprobe.inference.engine import AnswersByIndex, Engine, PromptGroup, Streaming
from faceprobe.inference.keys import request_seed
from faceprobe.inference.startup import StartedLocalEngine, StartedServer
from faceprobe.inference.store import CHUNK, Lookup
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import FAILED

Watch = Callable[[pl.DataFrame], None]
IMAGE_COST = 50  # An image takes about as long as this many questions about it.

ENOUGH_TO_JUDGE = 10  # Once this many images or pairs have failed, a job may stop early.


class GroupRow(NamedTuple):
    """The requests of one prompt group, before its pictures are decoded."""

    images: list[str]
    layout: Layout
    texts: list[str]
    conversations: list[str | None]
    sampled_keys: list[str]  # It is empty under greedy decoding.
    wants_digits: bool


class Asker:
    def __init__(
        self,
        lookup: Lookup,
        engine: Engine,
        started: StartedLocalEngine | StartedServer | None = None,
    ) -> None:
        """`started` holds the engine's self-test, and counts the answers for the job's record."""
        self.lookup, self.engine, self.started = lookup, engine, started
        self.origin = {
            "packages": _installed_versions(lookup.model.engine_spec.key_packages),
            "device": engine.device,
            "self_test": started and started.self_test.result,
            "self_test_tolerance": lookup.model.self_test_tolerance,
        }

    def ask(
        self,
        missing: pl.DataFrame,
        watch: Watch,
        quietly: bool = False,
        already_answered: pl.DataFrame | None = None,
    ) -> None:
        """Asks the requests that the lookup did not find, and stores each batch of answers.

        `watch` sees the answers, and may raise. `already_answered` are the other requests of the
        same round. A signal to stop takes effect once the batch in hand is stored.
        """
        requests = _with_prompt_groups(missing.unique("key", keep="first", maintain_order=True))
        failures = FailedRequests(self.lookup, requests, already_answered)
        costs = self._costs(requests)
        remaining = requests.height
        progress = Progress(self.lookup.model.name, remaining, float(costs.sum()))
        stops: list[signal.Signals] = []
        began = time.monotonic()
        with on_stop(stops.append), closing(self._answers(requests)) as answer_batches:
            for finished in answer_batches:
                succeeded = {
                    index: answer
                    for index, answer in finished.items()
                    if answer.finish_reason != FAILED
                }
                answers = self._store(requests, succeeded)
                remaining -= len(finished)
                if self.started:
                    self.started.count(len(succeeded), time.monotonic() - began)
                    if self.started.answers == len(succeeded):  # These are the job's first.
                        self._write_job_record()
                failures.take(finished)
                if stops:
                    say(
                        f"Stopped by {stops[0].name}. Every answer so far is stored, and the next "
                        "run continues."
                    )
                    raise stop(stops[0])
                began = time.monotonic()
                if finished and not quietly:
                    progress.advance(len(finished), float(costs.gather(list(finished)).sum()))
                if remaining or quietly:
                    watch(answers)
        failures.record()
        self._write_job_record()

    def _costs(self, requests: pl.DataFrame) -> pl.Series:
        """Returns each request's relative cost, from which the time left is estimated.

        A local engine encodes a prompt group's images once. A server may do so for every request.
        """
        sharing = 1 if self.lookup.model.is_remote else pl.len().over("prompt_group")
        return requests.select(1 + IMAGE_COST * pl.col("images").list.len() / sharing).to_series()

    def _answers(self, requests: pl.DataFrame) -> Generator[AnswersByIndex, None, None]:
        """Yields the engine's answers as they come, while the next pictures are being decoded."""
        table = requests.group_by("prompt_group", maintain_order=True).agg(
            pl.col("images", "layout").first(),
            "request",
            "conversation",
            pl.col("key").filter(pl.col("seed").is_not_null()),
            pl.col("rating_scale").is_not_null().any(),
        )
        rows = [GroupRow(*row) for row in table.drop("prompt_group").rows()]
        bytes_of = self.lookup.pictures.bytes_of
        groups = batches.prefetch(
            self._prompt_group,
            rows,
            window=batches.MOST_GROUPS,
            bytes_of=lambda row: bytes_of(row.images),
            most_bytes=batches.MOST_BYTES,
        )
        with closing(groups):
            if isinstance(self.engine, Streaming):
                yield from self.engine.stream(groups)
            else:
                group_bytes = [bytes_of(row.images) for row in rows]
                yield from batches.in_batches(self.engine, groups, group_bytes)

    def _write_job_record(self) -> None:
        """Records this job if it has stored answers. Later jobs are compared with that record."""
        if self.started and self.started.answers:
            self.lookup.store.note_job(self.lookup.key, self.started.record())

    def _prompt_group(self, row: GroupRow) -> PromptGroup:
        prompts = [
            Conversation.from_json(conversation) if conversation else text
            for text, conversation in zip(row.texts, row.conversations, strict=True)
        ]
        seeds = [request_seed(key) for key in row.sampled_keys]
        pictures = self.lookup.pictures.shown(row.images, row.layout)
        return PromptGroup(pictures, prompts, seeds, row.wants_digits)

    def _store(self, requests: pl.DataFrame, finished: AnswersByIndex) -> pl.DataFrame:
        """Stores these answers, and returns their requests with the texts and finish reasons."""
        indices = sorted(finished)
        asked = requests[indices] if indices else requests.clear()
        rows = [vars(finished[index]) | self.origin for index in indices]
        chunk = pl.DataFrame(rows, schema=CHUNK).with_columns(asked["key"])
        if isinstance(self.started, StartedServer):
            self.started.require_sampled(chunk)
        if rows:
            self.lookup.store.add(chunk)
        return asked.hstack(self.lookup.opened(chunk).select("text", "finish_reason"))


def _with_prompt_groups(requests: pl.DataFrame) -> pl.DataFrame:
    """Sorts the requests so that those about an image are close, and numbers each `prompt_group`.

    A request comes as soon as the last of its images has appeared, while an engine still has its
    work on them. Any images before a request's last two are examples, which all requests share.
    Neighbours form a group if they differ only in the text of their last turn.
    """
    first_appearance: dict[str, int] = {}
    ranks = []
    rank = 0
    for images in requests["images"].to_list():
        for image in images[-2:]:
            first_appearance.setdefault(image, len(first_appearance))
        # A request without images stays behind the one before it.
        rank = max((first_appearance[image] for image in images[-2:]), default=rank)
        ranks.append(rank)
    earlier_turns = pl.col("conversation").map_elements(_without_last_turn, TEXT)
    layout = pl.when(pl.col("images").list.len() > 1).then("layout")
    group = pl.struct(pl.col("images").list.join("\0"), layout, earlier_turns).rle_id()
    return requests.sort(pl.Series(ranks), maintain_order=True).with_columns(prompt_group=group)


def _without_last_turn(conversation: str) -> str:
    turns, max_tokens = Conversation.from_json(conversation)
    return Conversation(turns[:-1], max_tokens).as_json()


def _installed_versions(packages: tuple[str, ...]) -> str:
    """Lists those of the packages that are installed here, as in "torch 2.9.0, vllm 0.11.0"."""
    versions = []
    for name in packages:
        installed = next(iter(distributions(name=name)), None)
        if installed is not None:
            versions.append(f"{name} {installed.version}")
    return ", ".join(versions)


class FailedRequests:
    """The requests that a server fails on. A few are passed over, and many stop the job.

    Requests are counted by their number of images, since a server may fail only on pairs.
    """

    def __init__(
        self, lookup: Lookup, requests: pl.DataFrame, already_answered: pl.DataFrame | None
    ) -> None:
        self.lookup, self.requests = lookup, requests
        self.image_counts = requests["images"].list.len()
        self.reasons: dict[int, str] = {}  # A key is the failed request's index.
        # The keys of these two are numbers of images.
        self.answered = Counter(
            [] if already_answered is None else already_answered["images"].list.len()
        )
        self.failed_groups: dict[int, set[int]] = {}

    def take(self, finished: AnswersByIndex) -> None:
        """Counts new answers and failures, and warns once for each prompt group that fails."""
        for index, answer in finished.items():
            image_count = self.image_counts[index]
            if answer.finish_reason != FAILED:
                self.answered[image_count] += 1
                continue
            self.reasons[index] = answer.text
            row = self.requests.row(index, named=True)
            failed_groups = self.failed_groups.setdefault(image_count, set())
            if row["prompt_group"] not in failed_groups:
                failed_groups.add(row["prompt_group"])
                say(f"Warning: the {row['probe']} probe on {row['item']} failed. {answer.text}")
        self._require_most_answered(ENOUGH_TO_JUDGE)

    def record(self) -> None:
        """Stores the failures after all requests were tried, so they count as without a verdict."""
        self._require_most_answered(1)
        if self.reasons:
            self.lookup.store.failed.add(self.requests[list(self.reasons), ["key"]])
            say(
                f"{self.lookup.model.name}: {len(self.reasons):,} requests got no answer. They "
                "count as without a verdict, and are asked again in the next run."
            )

    def _require_most_answered(self, fewest_groups: int) -> None:
        """Raises if most requests with one number of images failed, in `fewest_groups` or more."""
        for image_count, failed_groups in self.failed_groups.items():
            reasons = [
                reason
                for index, reason in self.reasons.items()
                if self.image_counts[index] == image_count
            ]
            if len(failed_groups) >= fewest_groups and len(reasons) > self.answered[image_count]:
                raise UserError(f"Most requests of one kind have failed. {reasons[-1]}")
