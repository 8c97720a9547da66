"""Asks one model about some pairs, in two rounds. A worker runs `ask_missing`.

The requests of the second round quote the answers of the first.
"""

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
from faceprobe.inference.asker import Asker, Watch
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.engine import Engine, LocalEngine
from faceprobe.inference.pictures import EditedImageDigests
from faceprobe.inference.rehearsal import Requirements
from faceprobe.inference.startup import StartedLocalEngine, StartedServer
from faceprobe.inference.store import Lookup
from faceprobe.probes.catalogue import switched_on
from faceprobe.probes.legibility import LegibilityWatch
from faceprobe.probes.prompts import ResolvedCondition, Wording
from faceprobe.probes.requests import (
    A_PAIR,
    Transplants,
    first_round,
    longest_prompts,
    second_round,
    with_seeds,
)

# Like `Lookup.find`, it takes requests, and returns their answers and the requests that have none.
FindAnswers = Callable[[pl.DataFrame], tuple[pl.DataFrame, ...]]


@dataclass(frozen=True)
class AskingTask:
    """All that a worker needs to ask one model about some pairs."""

    model: Model
    checkpoint: Checkpoint
    pins: dict[str, str]
    store: Path
    image_root: Path
    pairs: list[tuple[str, ...]]  # A pair has its id, and its two images.
    words: Wording
    controls: dict[str, bool]
    settings: list[ResolvedCondition]
    transplants: Transplants
    edited: EditedImageDigests

    @property
    def pair_table(self) -> pl.DataFrame:
        return pl.DataFrame(self.pairs, A_PAIR.schema, orient="row")

    def lookup(self) -> Lookup:
        return Lookup(
            self.model, self.checkpoint, self.pins, self.store, self.image_root, self.edited
        )


def first_requests(task: AskingTask) -> pl.DataFrame:
    """Returns the first round's requests, once for each of the model's seeds."""
    requests = first_round(
        task.pair_table, task.words, task.controls, task.settings, task.transplants
    )
    return with_seeds(requests, task.model.seeds)


def _second_requests(task: AskingTask, answers: pl.DataFrame, seed: int | None) -> pl.DataFrame:
    """Returns the second round's requests for one seed, which quote that seed's answers."""
    of_this_seed = answers.filter(pl.col("seed").eq_missing(seed))
    requests = second_round(task.pair_table, task.words, task.controls, of_this_seed, task.settings)
    return with_seeds(requests, [seed])


def find_in_rounds(task: AskingTask, find: FindAnswers) -> tuple[pl.DataFrame, int]:
    """Returns the answers that `find` gives, and a count of the missing ones.

    The second round's requests are known, and counted, only once the first round lacks no answer.
    """
    answers, missing = find(first_requests(task))
    if missing.is_empty():
        requests = pl.concat(_second_requests(task, answers, seed) for seed in task.model.seeds)
        if requests.height:
            second_answers, missing = find(requests)
            answers = answers.vstack(second_answers)
    return answers, missing.height


def requirements_of(
    words: Wording,
    controls: dict[str, bool],
    conditions: list[ResolvedCondition],
    sizes: list[Size],
) -> Requirements:
    """Returns what an engine must handle: the longest prompts, the image sizes and the layouts."""
    longest_by_condition = {
        resolved.name: resolved.longest(words)
        for resolved in conditions
        if resolved.condition.changes_the_prompt
    }
    layouts = {
        resolved.name: resolved.condition.layout
        for resolved in conditions
        if resolved.condition.layout
    }
    longest = longest_prompts(words, controls)
    return Requirements(longest, sizes, words.identity, longest_by_condition, layouts)


def announce(model: Model, missing: int, total: int) -> None:
    say(f"{model.name}: {missing:,} of {total:,} answers to ask for")


def ask_missing(task: AskingTask) -> dict[str, Any] | None:
    """Asks the model for the answers that the store lacks, and returns the engine's record.

    If none is missing, the engine is not loaded and the result is None. If only requests that a
    server failed on before are left, an error is a warning, and the result is None too.
    """
    lookup = task.lookup()
    watch = LegibilityWatch(task.model)
    answers, missing = lookup.find(first_requests(task))
    if missing.is_empty() and _is_complete(task, lookup.find):
        announce(task.model, 0, answers.height)
        return None
    announce(task.model, missing.height, missing.height + answers.height)
    watch(answers)
    only_retries = task.model.is_remote and _is_complete(
        task, partial(lookup.find, with_failed=True)
    )
    try:
        asker = _start_asker(task, lookup, answers)
        _ask_all(task, asker, watch)
    except UserError as error:
        if not only_retries:
            raise
        say(f"Warning: the requests that failed before stay without a verdict. {error}")
        return None
    return asker.started.record() if asker.started else None


def _is_complete(task: AskingTask, find: FindAnswers) -> bool:
    _, missing = find_in_rounds(task, find)
    return missing == 0


def _start_asker(task: AskingTask, lookup: Lookup, stored_answers: pl.DataFrame) -> Asker:
    """Loads the model or connects to its server, and returns an asker once it passes its checks."""
    model = task.model
    say(f"{model.name}: loading {task.checkpoint.source} with {model.engine}")
    note_stage(model.name, "loading")
    if model.is_remote:
        layouts = [model.layout]
        for resolved in task.settings:
            if resolved.condition.layout:
                layouts.append(resolved.condition.layout)
        served = StartedServer(lookup, stored_answers, layouts)
        return Asker(lookup, served.engine, served)
    needs = requirements_of(task.words, task.controls, task.settings, lookup.pictures.sizes())
    started = StartedLocalEngine(model, task.checkpoint, needs)
    return Asker(lookup, started.engine, started)


def _ask_all(task: AskingTask, asker: Asker, watch: Watch) -> None:
    """Asks both rounds block by block where that saves work, and then asks whatever is left."""

    def find_or_ask(requests: pl.DataFrame, quietly: bool = False) -> tuple[pl.DataFrame, ...]:
        answers, missing = asker.lookup.find(requests)
        if missing.is_empty():
            return answers, missing
        asker.ask(missing, watch, quietly, answers)
        return asker.lookup.find(requests, with_failed=True)

    if blocks := _blocks(task, asker.engine):
        progress = Progress(f"{task.model.name}, pairs", len(task.pairs))
        for block in blocks:
            find_in_rounds(block, partial(find_or_ask, quietly=True))
            progress.advance(len(block.pairs))
    find_in_rounds(task, find_or_ask)


def _blocks(task: AskingTask, engine: Engine) -> list[AskingTask]:
    """Splits a task into blocks of so few pairs that the engine keeps all their images cached.

    A block's second round then finds the images of its first. There are no blocks for a server, or
    without a second round.
    """
    conditions = [resolved for resolved in task.settings if _belongs_in_a_block(resolved, task)]
    reasons_first = any(resolved.condition.reason_first for resolved in conditions)
    if task.model.is_remote:
        return []
    if not reasons_first and not any(probe.second_round for probe in switched_on(task.controls)):
        return []
    # One of the cached pictures may be the blank image.
    size = max(1, (cast(LocalEngine, engine).pictures_kept - 1) // 2)
    return [
        replace(task, pairs=task.pairs[start : start + size], settings=conditions, transplants=[])
        for start in range(0, len(task.pairs), size)
    ]


def _belongs_in_a_block(resolved: ResolvedCondition, task: AskingTask) -> bool:
    """Tells whether a condition is asked with each small block of pairs, or left until after."""
    if resolved.condition.image:  # It shows other images than the block's.
        return False
    return not (resolved.condition.reason_first and task.model.engine_spec.needs_long_queue)
