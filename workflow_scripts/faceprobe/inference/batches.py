"""Asking an engine that takes its scenes a batch at a time."""

import time
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from faceprobe.inference.engine import Engine, Finished, Interrupted, Scene

BATCH_SECONDS = 15  # Batches grow to about this long, which is all that SIGKILL can lose.
MOST_SCENES = 64
MOST_BYTES = 400_000_000  # Of a batch's decoded pictures, and again of those decoded ahead.


class Outline(NamedTuple):
    """What is known of a scene before it is decoded."""

    images: int
    bytes: int


def in_batches(
    engine: Engine, scenes: Iterator[Scene], outlines: Sequence[Outline]
) -> Iterator[Finished]:
    count, asked = 1, 0
    while outlines:
        totals = accumulate(each.bytes for each in outlines[:count])
        count = _natural_end(outlines[: max(1, sum(total <= MOST_BYTES for total in totals))])
        began, outlines = time.monotonic(), outlines[count:]
        try:
            answers = engine.answer(list(islice(scenes, count)))
        except Interrupted as error:
            yield {place: each for place, each in enumerate(error.answers, asked) if each}
            raise
        in_time = int(count * BATCH_SECONDS / (time.monotonic() - began))
        yield dict(enumerate(answers, asked))
        count, asked = max(1, min(in_time, 2 * count, MOST_SCENES)), asked + len(answers)


def _natural_end(outlines: Sequence[Outline]) -> int:
    """After the last scene of several images, so that a pair and its images stay in one batch."""
    several = [count for count, each in enumerate(outlines, 1) if each.images > 1]
    return max(several, default=len(outlines))
