"""Feeds an engine: prompt groups are decoded ahead of it, and handed over in batches."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate, islice
from typing import NamedTuple, TypeVar

from faceprobe.inference.engine import AnswersByIndex, Engine, Interrupted, PromptGroup

BATCH_SECONDS = 15  # Batches grow to about this long, which is all that SIGKILL can lose.
MOST_GROUPS = 64
MOST_BYTES = 400_000_000  # A batch's pictures may take this much, and so may those decoded ahead.

Item = TypeVar("Item")
Result = TypeVar("Result")


def prefetch(
    prepare: Callable[[Item], Result],
    items: Iterable[Item],
    window: int,
    bytes_of: Callable[[Item], int] = lambda _: 0,
    most_bytes: int = 0,
) -> Generator[Result, None, None]:
    """Yields `prepare(item)` for each item in order, while another thread prepares the next ones.

    That thread stays ahead by at most `window` items and `most_bytes`. It is always one item
    ahead, however large that is.
    """
    thread = ThreadPoolExecutor(1)
    waiting: deque[tuple[Future[Result], int]] = deque()
    try:
        for item in items:
            waiting.append((thread.submit(prepare, item), bytes_of(item)))
            while len(waiting) > 1 and (
                len(waiting) > window or sum(size for _, size in waiting) > most_bytes
            ):
                yield waiting.popleft()[0].result()
        while waiting:
            yield waiting.popleft()[0].result()
    finally:
        thread.shutdown(cancel_futures=True)


class Outline(NamedTuple):
    """What is known of a prompt group before its pictures are decoded."""

    images: int
    bytes: int


def in_batches(
    engine: Engine, groups: Iterator[PromptGroup], outlines: Sequence[Outline]
) -> Iterator[AnswersByIndex]:
    """Has the engine answer the prompt groups in batches, and yields the answers of each batch.

    `outlines` has an item for each group. Batches start with one group, and at most double until
    they take BATCH_SECONDS.
    """
    target_size = 1
    answered = 0
    while outlines:
        size = _batch_size(outlines[:target_size])
        outlines = outlines[size:]
        began = time.monotonic()
        try:
            answers = engine.answer(list(islice(groups, size)))
        except Interrupted as error:
            yield {index: answer for index, answer in enumerate(error.answers, answered) if answer}
            raise
        size_in_time = int(size * BATCH_SECONDS / (time.monotonic() - began))
        yield dict(enumerate(answers, answered))
        answered += len(answers)
        target_size = max(1, min(size_in_time, 2 * size, MOST_GROUPS))


def _batch_size(outlines: Sequence[Outline]) -> int:
    """Returns how many of these prompt groups, from the first on, go into the next batch.

    A batch fits in MOST_BYTES, unless it is one group. Where it can, it ends with a group of
    several images, so that a pair and its single images stay in one batch.
    """
    running_bytes = accumulate(outline.bytes for outline in outlines)
    fitting = max(1, sum(total <= MOST_BYTES for total in running_bytes))
    ends = [size for size, outline in enumerate(outlines[:fitting], 1) if outline.images > 1]
    return max(ends, default=fitting)
