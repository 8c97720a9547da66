"""Turns prompt groups into the rows of a batch, and gathers rows that are alike into batches.

A row is a prefix, which holds a group's pictures, and the tails that its prompts add to that.
"""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any

import torch

from faceprobe.inference.engine import Picture, PromptGroup
from faceprobe.inference.memory import cached_values
from faceprobe.inference.transformers_engine.features import EncodedPicture, FeatureCache
from faceprobe.inference.transformers_engine.inputs import ModelInputs, Prompts

MOST_KINDS = 8  # So many kinds of row may wait for their batches to fill.


class ImagesNotFirst(Exception):
    """The prompts differ before their last image, and so cannot share it as a prefix."""


@dataclass(frozen=True)
class Prefix:
    inputs: ModelInputs  # They are those of a whole prompt, which starts with the prefix.
    length: int
    pictures: Sequence[EncodedPicture]  # There are none if the inputs hold the pixels.


@dataclass(frozen=True)
class Row:
    group: PromptGroup
    first_index: int  # The index of its first prompt, among all that the engine was given.
    prefix: Prefix | None = None  # Without one, each prompt gets an uncached pass.
    tails: Sequence[Sequence[int]] = ()

    def split(self, size: int) -> list["Row"]:
        """Returns rows of the same prefix, each with at most `size` of this row's prompts."""
        rows = []
        for start in range(0, len(self.group.prompts), size):
            part = slice(start, start + size)
            group = replace(
                self.group, prompts=self.group.prompts[part], seeds=self.group.seeds[part]
            )
            rows.append(Row(group, self.first_index + start, self.prefix, self.tails[part]))
        return rows

    def encoded(self) -> "Row":
        """Encodes those of its pictures that are not encoded yet, and returns the row."""
        for picture in self.prefix.pictures if self.prefix else ():
            picture.encode()
        return self


def shared_row(
    group: PromptGroup,
    first_index: int,
    prompts: Prompts,
    features: FeatureCache | None,
    image_token: int | None,
) -> Row:
    """Returns a row whose prefix is the start that all of a group's prompts have in common.

    Only the first prompt goes through the processor, which expands each image's token. So the
    others must differ from it only in text after the last image.
    """
    pictures, first_prompt = group.pictures, group.prompts[0]
    full_inputs = cache(partial(prompts.inputs, pictures, first_prompt))

    def inputs_alone(picture: Picture) -> Any:
        return full_inputs() if len(pictures) == 1 else prompts.inputs([picture], "Why?")

    if features:
        inputs = prompts.inputs_without_pixels(pictures, first_prompt, full_inputs)
        encoded = [features.of(p.digest, partial(inputs_alone, p)) for p in pictures]
    else:
        inputs, encoded = full_inputs(), []
    tokenised = [prompts.rendered(len(pictures), prompt).tokens for prompt in group.prompts]
    # Each tail keeps at least one token.
    common = len(os.path.commonprefix([tokens[:-1] for tokens in tokenised]))  # noqa: RUF071
    tails = [tokens[common:] for tokens in tokenised]
    length = inputs["input_ids"].shape[1] - len(tails[0])
    if inputs["input_ids"][0, length:].tolist() != tails[0] or image_token in set(chain(*tails)):
        raise ImagesNotFirst("its chat template does not put the images first")
    return Row(group, first_index, Prefix(inputs, length, encoded), tails)


def is_per_token(value: Any, inputs: ModelInputs) -> bool:
    """Tells whether one of a model's inputs is a tensor with an entry for each token."""
    return bool(torch.is_tensor(value) and value.shape[:2] == inputs["input_ids"].shape)


def kind_of(row: Row, max_tokens: int) -> Hashable:
    """Returns what the rows of a batch must have in common.

    Their inputs must stack and their answers be drawn alike. Their prefixes are within a factor of
    two in length, so that little of a batch is padding.
    """
    assert row.prefix
    inputs, group = row.prefix.inputs, row.group
    shapes = tuple(
        value.shape[2:] if is_per_token(value, inputs) else value.shape[1:]
        for value in inputs.values()
        if torch.is_tensor(value)
    )
    sizes = len(group.pictures), len(group.prompts), row.prefix.length.bit_length()
    return shapes, sizes, max_tokens, bool(group.seeds), group.digits


def bytes_of(row: Row, max_tokens: int, model: Any) -> int:
    """Estimates the memory that a row takes in a batch, should every answer reach its limit."""
    assert row.prefix
    text = model.config.get_text_config()
    tail_tokens = sum(map(len, row.tails))
    values = cached_values(text) * (row.prefix.length + tail_tokens + len(row.tails) * max_tokens)
    # The widest activations are those of a feed-forward layer, in the longest pass.
    values += 16 * text.hidden_size * max(row.prefix.length, tail_tokens)
    features = sum(t.numel() for picture in row.prefix.pictures for t in picture.features)
    # Llama keeps keys and values of its features in each layer that attends to them.
    values += features * (2 + len(getattr(text, "cross_attention_layers", ())) // 2)
    logits = 3 * len(row.tails) * text.vocab_size  # They and two copies are in float32.
    return int(values * model.dtype.itemsize + 4 * logits)


def in_batches(
    rows: Iterable[Row], kind: Callable[[Row], Hashable], most_rows: Callable[[Row], int]
) -> Iterator[list[Row]]:
    """Lets each row wait for others of its kind, and yields a batch as soon as one is full.

    `most_rows` returns how many rows of one row's size fit in a batch. So pairs share their passes
    though single images lie between them.
    """
    waiting: dict[Hashable, list[Row]] = {}
    room: dict[Hashable, int] = {}
    for row in rows:
        if not row.prefix:
            yield [row]
            continue
        key = kind(row)
        room[key] = min(most_rows(row), room[key]) if key in waiting else most_rows(row)
        waiting.setdefault(key, []).append(row)
        if len(waiting[key]) >= room[key]:
            yield waiting.pop(key)
        elif len(waiting) > MOST_KINDS:
            yield waiting.pop(next(iter(waiting)))
    while waiting:
        yield waiting.pop(next(iter(waiting)))
