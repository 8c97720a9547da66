"""Whether a server still runs the model that gave some answers, allowing for its own noise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from faceprobe.inference.engine import Engine, Scene, first_odds, verdict_of
from faceprobe.tables.schemas import FAILED, FILTERED

REPEATS = 7  # Of each request, to measure the noise.
ALPHA = 0.004  # The share of jobs in which an unchanged server may be stopped.
SHUFFLES = 20_000


class Reading(NamedTuple):
    verdict: str | None
    odds: float | None

    @classmethod
    def of(cls, answer: Mapping[str, Any]) -> "Reading":
        if answer["finish_reason"] in (FAILED, FILTERED):
            return cls(None, None)
        return cls(verdict_of(answer["text"]), first_odds(answer))

    def differs_from(self, other: "Reading") -> bool:
        return None not in (self.verdict, other.verdict) and self.verdict != other.verdict

    def moved_from(self, other: "Reading") -> float | None:
        return None if self.odds is None or other.odds is None else abs(self.odds - other.odds)


class Earlier(NamedTuple):
    """Some requests that were answered before, and have just been answered again."""

    scenes: Sequence[Scene]
    before: Sequence[Reading]  # An earlier release recorded only the first three of a self-test.
    now: Sequence[Reading]


def asked_again(
    scenes: Sequence[Scene], engine: Engine, times: int, sampled: bool
) -> list[list[Reading]]:
    """Returns the readings of each scene's one prompt. A sampled model gets a new seed for each."""
    repeated = [
        replace(
            scene,
            prompts=[*scene.prompts] * times,
            seeds=range(place * times, (place + 1) * times) if sampled else (),
        )
        for place, scene in enumerate(scenes)
    ]
    readings = [Reading.of(vars(answer)) for answer in engine.answer(repeated)]
    return [readings[start : start + times] for start in range(0, len(readings), times)]


def has_changed(samples: Sequence[Earlier], engine: Engine, limit: float, sampled: bool) -> bool:
    """Measures the server's noise only if some sample's answers look different."""
    if all(_look_alike(sample, limit) for sample in samples):
        return False
    scenes = [scene for sample in samples for scene in sample.scenes[: len(sample.before)]]
    before = [reading for sample in samples for reading in sample.before]
    return _stand_out(before, asked_again(scenes, engine, REPEATS, sampled), limit)


def _look_alike(sample: Earlier, limit: float) -> bool:
    both = list(zip(sample.before, sample.now, strict=False))
    moves = [move for old, new in both if (move := old.moved_from(new)) is not None]
    return sum(old.differs_from(new) for old, new in both) < 2 and median(moves or [0]) <= limit


def _stand_out(
    before: Sequence[Reading], repeats: Sequence[Sequence[Reading]], limit: float
) -> bool:
    """Tells whether the earlier answers lie further from the new ones than those from each other.

    This is a permutation test: with one model, any of a request's answers could be the earlier one.
    Log-odds that differ by less than the `limit` count as equal, since hardware can do that.
    """
    totals = np.array(
        [_distances([old, *new], limit) for old, new in zip(before, repeats, strict=True)]
    )
    picks = np.random.default_rng(0).integers(totals.shape[1], size=(SHUFFLES, len(totals)))
    shuffled = totals[np.arange(len(totals)), picks].sum(1)
    return bool((shuffled >= totals[:, 0].sum() - 1e-9).mean() <= ALPHA)


def _distances(readings: Sequence[Reading], limit: float) -> list[float]:
    """Returns each reading's summed distance from the others."""
    totals = [0.0] * len(readings)
    for (place, one), other in product(enumerate(readings), readings):
        totals[place] += one.differs_from(other) + max(0, (one.moved_from(other) or 0) - limit)
    return totals
