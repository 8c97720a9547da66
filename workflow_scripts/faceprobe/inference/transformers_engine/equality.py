"""Checks, as an engine starts, that its batches compute what ordinary generation does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from faceprobe.config.models import Model
from faceprobe.inference.engine import Picture, PromptGroup
from faceprobe.inference.pictures import laid_out, noise
from faceprobe.inference.tolerance import logit_limit
from faceprobe.inference.transformers_engine.layers import TEST_SIZES
from faceprobe.inference.transformers_engine.rows import Row
from faceprobe.inference.transformers_engine.shared_prefix import SharedPrefixes

MAX_CROSSTALK = 1e-3  # Another prompt may move a prompt's logits by this share of their spread.

CHECKED_PROMPT = "Is the person in this picture young, or is the jaw wide? Say which."
# These start alike and are long, so that the checked row's prefix and its trie are both padded.
NEIGHBOURS_PROMPTS = [
    f"Look at the person in this picture, and at the jaw. {CHECKED_PROMPT} {end} {CHECKED_PROMPT}"
    for end in ("Why?", "Is the nose big?")
]


def why_sharing_is_unsupported(model: Any) -> str | None:
    """Returns why a model's config rules out sharing a prefix, or None if it does not.

    A test with a short prompt would not show these obstacles.
    """
    text_config = model.config.get_text_config()
    if text_config._attn_implementation not in ("sdpa", "eager"):
        return f"{text_config._attn_implementation} takes no custom mask"
    layer_types = set(getattr(text_config, "layer_types", None) or ())
    has_window = not layer_types and getattr(text_config, "sliding_window", None)
    if layer_types - {"full_attention"} or has_window:
        return "some of its layers do not attend to the whole prompt"
    return None


def why_sharing_differs(
    model: Any,
    settings: Model,
    generate: Callable[[Sequence[Picture], str, int], tuple[int, list[int], Any]],
    row_of: Callable[[PromptGroup], Row],
    batched: bool,
    seed: int,
) -> str | None:
    """Returns how a batch differs from `generate` on a pair of noise images, or None.

    The checked prompt has another beside it in its row. If `batched`, an unlike row comes before
    that one. All but the checked answer leave the batch after their first token.

    Rounding hides much in bfloat16. So beside the logits, two things are checked that it cannot
    blur: that a prompt is untouched by the others, and that its tokens get their own positions.
    """
    a, b = (noise(size, seed) for size in TEST_SIZES)
    pair, swapped = laid_out([a, b], settings.layout), laid_out([b, a], settings.layout)
    row = row_of(PromptGroup(pair, ["Why?", CHECKED_PROMPT]))
    tail = row.tails[1]

    def batch_beside(pictures: Sequence[Picture], other_tail: Sequence[int]) -> SharedPrefixes:
        neighbours = [row_of(PromptGroup(pictures, NEIGHBOURS_PROMPTS))] if batched else []
        return SharedPrefixes(
            model, [*neighbours, Row(row.group, 0, row.prefix, [other_tail, tail])]
        )

    with _recorded_positions(model) as positions:
        _, tokens, expected = generate(pair, CHECKED_PROMPT, 2)
        expected_last_position = positions[-1:]
        batch = batch_beside(swapped, [*tail[1:], tail[0]])
        steps = [batch.logits[-1]]
        if len(tokens) > 1:
            batch.advance([len(batch.logits) - 1], tokens[:1])
            steps.append(batch.logits[-1])
    if positions[-1:] != expected_last_position:
        return "its tokens would get other positions"
    actual = torch.stack(steps)
    distance, tolerance = _relative_distance(actual, expected), logit_limit(settings)
    if not distance <= tolerance:  # A NaN fails too.
        return (
            f"sharing an image's work changes its logits by {distance:.3g} of their spread, where "
            f"its `self_test_tolerance` allows {tolerance:.3g}"
        )
    crosstalk = _relative_distance(batch_beside(pair, tail[::-1]).logits[-1:], actual[:1])
    if not crosstalk <= MAX_CROSSTALK:
        return "its questions would see each other"
    return None


def _relative_distance(actual: Any, expected: Any) -> float:
    """Returns the spread of the logits' error over that of the logits, at the worst step."""
    finite = expected.isfinite().all(0)
    actual, expected = actual[:, finite].float(), expected[:, finite].float()
    return float(((actual - expected).std(1) / expected.std(1)).max())


@contextmanager
def _recorded_positions(model: Any) -> Iterator[list[int]]:
    """Yields a list that gets the last token's position at each call of a rotary embedding."""
    last_positions: list[int] = []

    def record(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        positions: Any = kwargs.get("position_ids", args[1] if len(args) > 1 else None)
        if torch.is_tensor(positions):
            last_positions.append(int(positions.flatten()[-1]))

    rotaries = (module for module in model.modules() if "Rotary" in type(module).__name__)
    hooks = [rotary.register_forward_pre_hook(record, with_kwargs=True) for rotary in rotaries]
    try:
        yield last_positions
    finally:
        for hook in hooks:
            hook.remove()
