"""Whether sharing a prefix is right for a model: it must compute what plain generation does.

Rounding hides much in bfloat16. So beside the logits, two things are checked that it cannot
blur: that a prompt is untouched by the others, and that its tokens get their own positions.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from faceprobe.inference.transformers_engine.shared_prefix import SharedPrefix

STEPS = 2
UNTOUCHED = 1e-3


def disagreement(
    model: Any,
    plain: Callable[[int], Any],
    prefix: Callable[[], SharedPrefix],
    tail: Sequence[int],
    limit: float,
) -> str | None:
    """`plain` gives the logits of so many steps of a prompt, and `prefix` runs it to its tail."""

    def shared(other: Sequence[int], steps: int) -> Any:
        return torch.stack([each[1] for *_, each in prefix().decode([other, tail], (), steps)])

    with _positions(model) as positions:
        expected = plain(STEPS).float()
        wanted = positions[-1:]
        found = shared([*tail[1:], tail[0]], len(expected)).float()
    if positions[-1:] != wanted:
        return "its tokens would get other positions"
    steps = len(expected) if found[0].argmax() == expected[0].argmax() else 1
    if not (distance := _distance(found[:steps], expected[:steps])) <= limit:
        return (
            f"sharing an image's work changes its logits by {distance:.3g} of their spread, where "
            f"its `self_test_tolerance` allows {limit:.3g}"
        )
    if not _distance(shared(tail[::-1], 1).float(), found[:1]) <= UNTOUCHED:
        return "its questions would see each other"
    return None


def _distance(found: Any, expected: Any) -> float:
    finite = expected.isfinite().all(0)
    return float(((found - expected)[:, finite].std(1) / expected[:, finite].std(1)).max())


@contextmanager
def _positions(model: Any) -> Iterator[list[int]]:
    """The last one of each call of the text's rotary embedding, if it has one."""
    seen: list[int] = []

    def note(_: Any, given: tuple[Any, ...], named: dict[str, Any]) -> None:
        positions: Any = named.get("position_ids", given[1] if len(given) > 1 else None)
        if torch.is_tensor(positions):
            seen.append(int(positions.flatten()[-1]))

    rotaries = (each for each in model.modules() if "Rotary" in type(each).__name__)
    hooks = [each.register_forward_pre_hook(note, with_kwargs=True) for each in rotaries]
    try:
        yield seen
    finally:
        for hook in hooks:
            hook.remove()
