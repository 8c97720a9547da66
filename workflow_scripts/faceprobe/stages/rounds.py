"""One model's rounds of requests about some pairs. Its worker runs `fill_store`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import polars as pl

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.core.images import Size
from faceprobe.core.progress import Progress, note_stage, say
from faceprobe.inference.asking import Asker, Watch
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.engine import Engine, LocalEngine, Streaming
from faceprobe.inference.lookup import Lookup
from faceprobe.inference.pictures import Known
from faceprobe.inference.rehearsal import Demands
from faceprobe.inference.serving import Served
from faceprobe.inference.starting import Started
from faceprobe.migrations import with_ties
from faceprobe.probes.catalogue import switched_on
from faceprobe.probes.conditions import Setting
from faceprobe.probes.legibility import LegibilityWatch
from faceprobe.probes.odds import with_odds
from faceprobe.probes.requests import (
    A_PAIR,
    Transplants,
    first_round,
    longest_prompts,
    second_round,
    with_seeds,
)
from faceprobe.probes.wording import Wording
from faceprobe.tables.schemas import ANSWERS

Find = Callable[[pl.DataFrame], tuple[pl.DataFrame, ...]]  # As `Lookup.find`.


@dataclass(frozen=True)
class Job:
    model: Model
    checkpoint: Checkpoint
    pins: dict[str, str]
    store: Path
    image_root: Path
    pairs: list[tuple[str, ...]]  # Each one's id and images.
    words: Wording
    controls: dict[str, bool]
    settings: list[Setting]
    transplants: Transplants
    edited: Known

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame(self.pairs, A_PAIR.schema, orient="row")

    def lookup(self) -> Lookup:
        places = self.store, self.image_root
        return Lookup(self.model, self.checkpoint, self.pins, *places, self.edited)


def in_rounds(job: Job, find: Find) -> tuple[pl.DataFrame, int]:
    """The answers so far, and how many are missing from the first round that lacks any."""
    answers, missing = find(first_requests(job))
    if missing.is_empty():
        further = pl.concat(_second_requests(job, answers, seed) for seed in job.model.seeds)
        if further.height:
            more, missing = find(further)
            answers = answers.vstack(more)
    answers = with_odds(answers)
    if job.model.dtype == "bfloat16" and not job.model.server:
        answers = with_ties(answers)
    none = pl.DataFrame(schema=ANSWERS.columns)
    return pl.concat([none, answers], how="diagonal").select(none.columns), missing.height


def _second_requests(job: Job, answers: pl.DataFrame, seed: int | None) -> pl.DataFrame:
    said = answers.filter(pl.col("seed").eq_missing(seed))
    return with_seeds(second_round(job.table, job.words, job.controls, said, job.settings), [seed])


def demands_of(
    words: Wording, controls: dict[str, bool], settings: list[Setting], sizes: list[Size]
) -> Demands:
    conditions = {s.name: s.longest(words) for s in settings if s.condition.changes_the_prompt}
    layouts = {s.name: s.condition.layout for s in settings if s.condition.layout}
    return Demands(longest_prompts(words, controls), sizes, words.identity, conditions, layouts)


def announce(model: Model, missing: int, total: int) -> None:
    say(f"{model.name}: {missing:,} of {total:,} answers to ask for")


def fill_store(job: Job) -> dict[str, Any] | None:
    """Gives the record of the engine. That is loaded once, and only if it is needed."""
    lookup, watch = job.lookup(), LegibilityWatch(job.model)
    answers, missing = lookup.find(first_requests(job))
    if missing.is_empty() and not in_rounds(job, lookup.find)[1]:
        announce(job.model, 0, answers.height)
        return None
    announce(job.model, missing.height, missing.height + answers.height)
    watch(answers)
    is_a_retry = job.model.server and not in_rounds(job, partial(lookup.find, with_failed=True))[1]
    try:
        asker = _loaded(job, lookup, answers)
        ask_all(job, asker, watch)
    except UserError as error:
        if not is_a_retry:
            raise
        say(f"Warning: the requests that failed before stay without a verdict. {error}")
        return None
    return asker.started.record() if asker.started else None


def ask_all(job: Job, asker: Asker, watch: Watch) -> None:
    def find_or_ask(requests: pl.DataFrame, quietly: bool = False) -> tuple[pl.DataFrame, ...]:
        answers, missing = asker.lookup.find(requests)
        if missing.is_empty():
            return answers, missing
        asker.ask(missing, watch, quietly, answers)
        return asker.lookup.find(requests, with_failed=True)

    if blocks := _blocks(job, asker.engine):
        progress = Progress(f"{job.model.name}, pairs", len(job.pairs))
        for block in blocks:
            in_rounds(block, partial(find_or_ask, quietly=True))
            progress.advance(len(block.pairs))
    in_rounds(job, find_or_ask)


def _blocks(job: Job, engine: Engine) -> list[Job]:
    """A second round follows its first a few pairs at a time, while the engine has their images.

    What shows other images is left for later. So is reasoning, where many are best written at once.
    """
    alongside = [
        each
        for each in job.settings
        if not (
            each.condition.image or (each.condition.reason_first and isinstance(engine, Streaming))
        )
    ]
    reasons = any(each.condition.reason_first for each in alongside)
    if job.model.server or not (reasons or any(p.second_round for p in switched_on(job.controls))):
        return []
    size = max(1, (cast(LocalEngine, engine).pictures_kept - 1) // 2)  # One may be the blank.
    return [
        replace(job, pairs=job.pairs[start : start + size], settings=alongside, transplants=[])
        for start in range(0, len(job.pairs), size)
    ]


def first_requests(job: Job) -> pl.DataFrame:
    requests = first_round(job.table, job.words, job.controls, job.settings, job.transplants)
    return with_seeds(requests, job.model.seeds)


def _loaded(job: Job, lookup: Lookup, stored: pl.DataFrame) -> Asker:
    model = job.model
    say(f"{model.name}: loading {job.checkpoint.source} with {model.engine}")
    note_stage(model.name, "loading")
    if model.server:
        layouts = [model.layout, *filter(None, (each.condition.layout for each in job.settings))]
        served = Served(lookup, stored, layouts)
        return Asker(lookup, served.engine, served)
    demands = demands_of(job.words, job.controls, job.settings, lookup.pictures.sizes())
    started = Started(model, job.checkpoint, demands)
    return Asker(lookup, started.engine, started)
