"""Decodes a batch of rows, each of which has many prompts that share one prefix.

The first pass runs the prefixes, which hold the pictures. The second runs each row's tails, packed
into that row as a trie, under a mask that lets a token see only its own ancestors. Each further
pass adds one token for every unfinished answer. So a prefix is neither computed nor stored twice.

This is right for a model only if it computes what ordinary generation does, which `equality`
checks.
"""

from collections.abc import Sequence
from inspect import signature
from itertools import groupby
from typing import Any

import numpy as np
import torch

from faceprobe.inference.transformers_engine.cache import grow_in_place
from faceprobe.inference.transformers_engine.features import feature_inputs
from faceprobe.inference.transformers_engine.inputs import on_device
from faceprobe.inference.transformers_engine.rows import Prefix, Row, is_per_token

Tails = Sequence[Sequence[int]]


class SharedPrefixes:
    """Holds the key-value cache of a batch. Each unfinished answer has a slot in its row."""

    def __init__(self, model: Any, rows: Sequence[Row]) -> None:
        """Runs the rows' prefixes and tails. The rows must have equally many prompts."""
        self.model = model
        self.forward_parameters = signature(model.forward).parameters
        prefixes = [row.prefix for row in rows if row.prefix]
        self._run_prefixes(prefixes)
        self._run_tails([row.tails for row in rows], [prefix.length for prefix in prefixes])

    def _run_prefixes(self, prefixes: Sequence[Prefix]) -> None:
        inputs = on_device(_stacked(prefixes), self.model)
        pictures = [picture for prefix in prefixes for picture in prefix.pictures]
        output = self._forward(1, **inputs, **feature_inputs(pictures, inputs["input_ids"]))
        # Models have had two names for their key-value cache.
        self.cache_name = "cache" if "cache" in self.forward_parameters else "past_key_values"
        self.cache = getattr(output, self.cache_name)
        grow_in_place(self.cache)
        # Llama's text reaches the image by cross-attention, every later token as the last one did.
        # A mask that hides nothing is left out, which allows a faster kernel.
        self.cross_attention = None
        if "cross_attention_mask" in inputs and not inputs["cross_attention_mask"][:, -1].all():
            self.cross_attention = inputs["cross_attention_mask"][:, -1:]

    def _run_tails(self, tails_by_row: Sequence[Tails], prefix_lengths: list[int]) -> None:
        device, prompts = self.model.device, len(tails_by_row[0])
        tokens, ancestors = (torch.from_numpy(array).to(device) for array in _tries(tails_by_row))
        lengths = torch.tensor(prefix_lengths, device=device)[:, None]
        in_prefix = torch.arange(max(prefix_lengths), device=device) < lengths
        visible = torch.cat([in_prefix[:, None].expand(-1, tokens.shape[1], -1), ancestors], -1)
        positions = lengths + ancestors.sum(-1) - 1
        # Qwen lays an image's positions out as a grid, so its text resumes at an earlier position.
        shifts = getattr(getattr(self.model, "model", self.model), "rope_deltas", None)
        if shifts is not None:
            positions += shifts.to(positions)
        self.places = [(row, slot) for row in range(len(tokens)) for slot in range(prompts)]
        self._run(tokens, positions, visible, slots=prompts)

    def advance(self, unfinished: Sequence[int], tokens: Sequence[int]) -> None:
        """Adds a token to each of these answers, given by their rising indices in `logits`.

        The other answers leave the batch, and so does a row that has none left. A row with fewer
        answers than another fills its spare slots with its first.
        """
        kept = [
            (*self.places[index], token) for index, token in zip(unfinished, tokens, strict=True)
        ]
        by_row = [list(answers) for _, answers in groupby(kept, key=lambda answer: answer[0])]
        width = max(map(len, by_row))
        filled = torch.tensor(
            [answers + answers[:1] * (width - len(answers)) for answers in by_row]
        )
        if len(by_row) < len(self.visible):
            kept_rows = filled[:, 0, 0]
            self.cache.batch_select_indices(kept_rows)
            if self.cross_attention is not None:
                self.cross_attention = self.cross_attention[kept_rows]
        rows, slots, new_tokens = filled.to(self.model.device).unbind(-1)
        itself = torch.eye(width, dtype=torch.bool, device=rows.device).expand(len(rows), -1, -1)
        visible = torch.cat([self.visible[rows, slots], itself], -1)
        self.places = [(row, slot) for row, kept in enumerate(by_row) for slot in range(len(kept))]
        self._run(new_tokens, self.positions[rows, slots] + 1, visible, slots=width)

    def _run(self, tokens: Any, positions: Any, visible: Any, slots: int) -> None:
        """Runs new tokens, each of which sees the columns of the cache that are `visible` to it.

        The last `slots` tokens of a row are its answers' latest. `logits` gets a row for each
        unfinished answer.
        """
        dtype = self.model.dtype
        mask = torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min)
        inputs = {
            "input_ids": tokens,
            "position_ids": positions,
            "attention_mask": mask[:, None],
            self.cache_name: self.cache,
        }
        if self.cross_attention is not None:
            inputs["cross_attention_mask"] = self.cross_attention.expand(*tokens.shape, -1, -1)
        in_use = torch.tensor([row * slots + slot for row, slot in self.places])
        logits = self._forward(slots, **inputs).logits.flatten(0, 1)
        self.logits: Any = logits if len(in_use) == len(logits) else logits[in_use]
        self.visible: Any = visible[:, -slots:]
        self.positions: Any = positions[:, -slots:]

    def _forward(self, last: int, **inputs: Any) -> Any:
        """Runs the model, and computes logits only for the `last` tokens of each row."""
        if "logits_to_keep" in self.forward_parameters:
            return self.model(**inputs, use_cache=True, logits_to_keep=last)
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, args: args[0][:, -last:], prepend=True):
            return self.model(**inputs, use_cache=True)


def _stacked(prefixes: Sequence[Prefix]) -> dict[str, Any]:
    """Returns the prefixes' inputs as one batch.

    A shorter prefix is padded with copies of the token after it, which is text. No token attends to
    later ones, so this pass needs no mask for them.
    """
    columns = torch.arange(max(prefix.length for prefix in prefixes))
    padded = [
        {
            name: value[:, columns.clamp(max=p.length)] if is_per_token(value, p.inputs) else value
            for name, value in p.inputs.items()
        }
        for p in prefixes
    ]
    if len(padded) == 1:  # Its inputs need not be tensors.
        return padded[0]
    return {name: torch.cat([inputs[name] for inputs in padded]) for name in padded[0]}


def _tries(tails_by_row: Sequence[Tails]) -> tuple[Any, Any]:
    """Returns each row's trie as its tokens, and a matrix of which are a token or its ancestors.

    A smaller trie is padded at its start, with tokens that are nobody's ancestors.
    """
    tries = [_trie(tails) for tails in tails_by_row]
    width = max(map(len, tries))
    tokens = np.empty((len(tries), width), np.int64)
    ancestors = np.tile(np.eye(width, dtype=bool), (len(tries), 1, 1))
    for row, nodes in enumerate(tries):
        start = width - len(nodes)
        tokens[row] = [nodes[0][1]] * start + [token for _, token in nodes]
        for node, (parent, _) in enumerate(nodes, start):
            if parent is not None:
                ancestors[row, node] |= ancestors[row, start + parent]
    return tokens, ancestors


def _trie(tails: Tails) -> list[tuple[int | None, int]]:
    """Returns each node's parent and token. The last nodes are the tails' last tokens, in order."""
    inner: dict[tuple[int | None, int], int] = {}
    leaves = []
    for *tokens, last_token in tails:
        parent = None
        for token in tokens:
            parent = inner.setdefault((parent, token), len(inner))
        leaves.append((parent, last_token))
    return [*inner, *leaves]
