"""One model's rounds of requests about some pairs. Its worker runs `fill_store`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.config.models import Model
from faceprobe.core.images import Size
from faceprobe.core.progress import say
from faceprobe.inference import downloads
from faceprobe.inference.asking import Asker
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.loading import load_server
from faceprobe.inference.lookup import Lookup
from faceprobe.inference.pictures import Known
from faceprobe.inference.rehearsal import Demands
from faceprobe.inference.starting import Started
from faceprobe.probes.conditions import Setting
from faceprobe.probes.legibility import LegibilityWatch
from faceprobe.probes.odds import with_odds
from faceprobe.probes.requests import (
    A_PAIR,
    Transplants,
    first_round,
    longest_prompts,
    second_round,
)
from faceprobe.probes.wording import Wording
from faceprobe.tables.schemas import ANSWERS

Find = Callable[[pl.DataFrame], tuple[pl.DataFrame, pl.DataFrame]]  # As `Lookup.find`.

# The first release recorded no ties. These log-odds are half a step of a bfloat16 logit above 8.
AS_GOOD_AS_TIED = 1 / 32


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

    def lookup(self) -> Lookup:
        places = self.store, self.image_root
        return Lookup(self.model, self.checkpoint, self.pins, *places, self.edited)


def in_rounds(job: Job, find: Find) -> tuple[pl.DataFrame, int]:
    """The answers so far, and how many are missing from the first round that lacks any."""
    pairs = pl.DataFrame(job.pairs, A_PAIR.schema, orient="row")
    answers, missing = find(
        first_round(pairs, job.words, job.controls, job.settings, job.transplants)
    )
    if missing.is_empty():
        further = second_round(pairs, job.words, job.controls, answers, job.settings)
        if further.height:
            more, missing = find(further)
            answers = answers.vstack(more)
    answers = with_odds(answers)
    if job.model.dtype == "bfloat16" and not job.model.server:
        nearly = pl.col("log_odds").abs() < AS_GOOD_AS_TIED
        answers = answers.with_columns(pl.col("tied").fill_null(nearly))
    return answers.select(*ANSWERS.columns), missing.height


def demands_of(
    words: Wording, controls: dict[str, bool], settings: list[Setting], sizes: list[Size]
) -> Demands:
    conditions = {s.name: s.longest(words) for s in settings if s.condition.changes_the_prompt}
    return Demands(longest_prompts(words, controls), sizes, words.identity, conditions)


def announce(model: Model, missing: int, total: int) -> None:
    say(f"{model.name}: {missing:,} of {total:,} answers to ask for")


def fill_store(job: Job) -> dict[str, Any] | None:
    """Gives the record of a local engine. That is loaded once, and only if it is needed."""
    lookup, watch = job.lookup(), LegibilityWatch(job.model)
    asker: Asker | None = None

    def find_or_ask(requests: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        nonlocal asker
        answers, missing = lookup.find(requests)
        announce(job.model, missing.height, requests.height)
        if missing.is_empty():
            return answers, missing
        watch(answers)
        asker = asker or _loaded(job, lookup)
        asker.ask(missing, watch)
        return lookup.find(requests)

    in_rounds(job, find_or_ask)
    return asker.started.record() if asker and asker.started else None


def _loaded(job: Job, lookup: Lookup) -> Asker:
    model = job.model
    say(f"{model.name}: loading {job.checkpoint.source} with {model.engine}")
    if model.server:
        return Asker(lookup, load_server(model))
    demands = demands_of(job.words, job.controls, job.settings, lookup.pictures.sizes())
    started = Started(model, downloads.files(job.checkpoint, model.engine), demands)
    return Asker(lookup, started.engine, started)
