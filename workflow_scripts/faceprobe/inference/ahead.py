"""Preparing the next items while the model works on this one."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(
    prepare: Callable[[Item], Result],
    items: Iterable[Item],
    window: int,
    bytes_of: Callable[[Item], int] = lambda _: 0,
    most_bytes: int = 0,
) -> Generator[Result, None, None]:
    """Like `map`, in one other thread that stays ahead by at most `window` items and `most_bytes`.

    It is always one item ahead, however large that is.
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
