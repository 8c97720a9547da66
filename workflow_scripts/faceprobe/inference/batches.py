"""Feeds an engine: prompt groups are prepared ahead of it, and a server gets them in batches."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import accumulate, islice
from typing import TypeVar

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
    pool: Executor | None = None,
) -> Generator[Result, None, None]:
    """Yields `prepare(item)` for each item in order, while another thread prepares the next ones.

    That thread stays ahead by at most `window` items and `most_bytes`. It is always one item
    ahead, however large that is. A `pool` of the caller's takes the place of the one thread.
    """
    thread = ThreadPoolExecutor(1)
    waiting: deque[tuple[Future[Result], int]] = deque()
    try:
        for item in items:
            waiting.append(((pool or thread).submit(prepare, item), bytes_of(item)))
            while len(waiting) > 1 and (
                len(waiting) > window or sum(size for _, size in waiting) > most_bytes
            ):
                yield waiting.popleft()[0].result()
        while waiting:
            yield waiting.popleft()[0].result()
    finally:
        thread.shutdown(cancel_futures=True)


def in_batches(
    engine: Engine, groups: Iterator[PromptGroup], group_bytes: Sequence[int]
) -> Iterator[AnswersByIndex]:
    """Has the engine answer the prompt groups in batches, and yields the answers of each batch.

    Batches start with one group, and at most double until they take BATCH_SECONDS. The pictures of
    a batch of several groups fit in MOST_BYTES, by each group's `group_bytes`.
    """
    target_size = 1
    answered = 0
    while group_bytes:
        size = max(1, sum(total <= MOST_BYTES for total in accumulate(group_bytes[:target_size])))
        group_bytes = group_bytes[size:]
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
