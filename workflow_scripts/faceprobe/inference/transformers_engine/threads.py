"""Work side by side on a CPU. Cores that share one operation mostly wait for each other."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch

from faceprobe.inference.engine import Answer, Scene

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_AT_ONCE = 4


def is_reentrant(model: Any) -> bool:
    """Whether threads can share it. Qwen, for one, keeps a prompt's positions on the model."""
    return bool(model.config.model_type == "idefics3")


def _width() -> int:
    return int(min(torch.get_num_threads(), MOST_AT_ONCE))


def _in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Each on an even share of this thread's cores."""
    cores, width = torch.get_num_threads(), min(_width(), len(items))
    if width < 2:
        return list(map(work, items))

    def on_share(item: Item) -> Result:
        torch.set_num_threads(cores // width)  # It holds for the thread that calls it.
        with torch.inference_mode():
            return work(item)

    try:
        with ThreadPoolExecutor(width) as pool:
            return list(pool.map(on_share, items))
    finally:
        torch.set_num_threads(cores)


def scenes_side_by_side(
    answer: Callable[[Scene], list[Answer]], scenes: Sequence[Scene]
) -> list[list[Answer]]:
    answers: dict[int, list[Answer]] = {}
    for wave in _waves(scenes, _width()):
        answers.update(zip(wave, _in_threads(answer, [scenes[i] for i in wave]), strict=True))
    return [answers[index] for index in range(len(scenes))]


def _waves(scenes: Sequence[Scene], width: int) -> Iterator[list[int]]:
    """A scene of several pictures waits for the lone ones before it, to reuse their features."""
    alone: list[int] = []
    together: list[int] = []
    for index, scene in enumerate(scenes):
        if len(scene.pictures) == 1 and len(alone) == width:
            yield from (alone, together)
            alone, together = [], []
        (alone if len(scene.pictures) == 1 else together).append(index)
    yield from (alone, together)


def tiles_side_by_side(vision: Any) -> None:
    """For an image of many tiles, which is a whole batch by itself."""
    whole = vision.forward

    def forward(pixel_values: Any, patch_attention_mask: Any, **options: Any) -> Any:
        tiles = list(zip(pixel_values.split(1), patch_attention_mask.split(1), strict=True))
        first, *rest = _in_threads(lambda tile: whole(*tile, **options), tiles)
        first.last_hidden_state = torch.cat([each.last_hidden_state for each in (first, *rest)])
        return first

    vision.forward = forward
