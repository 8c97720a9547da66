"""Decoding many prompts that start alike, with their common start computed once.

The prefix, which holds the pictures, is run alone. The prompts' remaining tokens are then packed
into one sequence as a trie, under a mask that lets a token see only its own ancestors. Each
decoding step adds one token per unfinished prompt to that sequence, so no cache is ever copied.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from inspect import signature
from typing import Any

import torch

from faceprobe.inference.transformers_engine.sampling import GREEDY, Chooser


def obstacle(model: Any) -> str | None:
    """Why a model cannot share a prefix, where a short prompt would not show that."""
    text = model.config.get_text_config()
    if text._attn_implementation not in ("sdpa", "eager"):
        return f"{text._attn_implementation} takes no custom mask"
    layers = set(getattr(text, "layer_types", None) or ())
    if layers - {"full_attention"} or (not layers and getattr(text, "sliding_window", None)):
        return "some of its layers do not attend to the whole prompt"
    return None


class SharedPrefix:
    def __init__(self, model: Any, inputs: Mapping[str, Any], length: int) -> None:
        """Run the first `length` tokens of a processed prompt."""
        self.model, self.length, self.takes = model, length, signature(model.forward).parameters
        prefix = {
            name: value[:, :length] if _has_shape_of(inputs["input_ids"], value) else value
            for name, value in inputs.items()
        }
        output = self._forward([length - 1], **prefix)
        name = "cache" if "cache" in self.takes else "past_key_values"  # As it once was called.
        self.cache = {name: getattr(output, name)}
        # Qwen lays an image's positions out as a grid, so text resumes before position `length`.
        shift = getattr(getattr(model, "model", model), "rope_deltas", None)
        self.first_position = length + (0 if shift is None else int(shift))
        # Llama's text reaches the image by cross-attention, every later token as the last one did.
        self.cross_attention = prefix.get("cross_attention_mask")
        self.paths: list[list[int]] = []  # Each node's ancestors, and then itself.

    def decode(
        self,
        tails: Sequence[Sequence[int]],
        stop: Collection[int],
        max_tokens: int,
        chooser: Chooser = GREEDY,
    ) -> Iterator[tuple[list[int], list[int], Any]]:
        """For each step: the unfinished prompts, the token that each chose, and their logits."""
        nodes: dict[tuple[int | None, int], int] = {}
        leaves = []
        for tail in tails:
            node = None
            for token in tail:
                if (node, token) not in nodes:
                    nodes[node, token] = self._add(node)
                node = nodes[node, token]
            assert node is not None
            leaves.append(node)
        tokens = [token for _, token in nodes]
        active = list(range(len(tails)))
        for _ in range(max_tokens):
            logits = self._run(tokens, leaves)
            chosen = chooser.tokens(active, logits)
            yield active, chosen, logits
            going = [i for i, token in enumerate(chosen) if token not in stop]
            if not going:
                return
            active, tokens = [active[i] for i in going], [chosen[i] for i in going]
            leaves = [self._add(leaves[i]) for i in going]

    def _add(self, parent: int | None) -> int:
        node = len(self.paths)
        self.paths.append([node] if parent is None else [*self.paths[parent], node])
        return node

    def _run(self, tokens: list[int], wanted: list[int]) -> Any:
        """Run the newest nodes, whose tokens these are, for the logits at the wanted ones."""
        first = len(self.paths) - len(tokens)
        paths = self.paths[first:]
        dtype, device = self.model.dtype, self.model.device
        mask = torch.zeros(len(tokens), self.length + len(self.paths), dtype=dtype, device=device)
        packed = mask[:, self.length :].fill_(torch.finfo(dtype).min)
        rows = [row for row, path in enumerate(paths) for _ in path]
        packed[rows, [node for path in paths for node in path]] = 0
        positions = [self.first_position + len(path) - 1 for path in paths]
        extra = {}
        if self.cross_attention is not None:
            last = self.cross_attention[:, -1:]
            extra["cross_attention_mask"] = last.expand(-1, len(tokens), -1, -1)
        return self._forward(
            [node - first for node in wanted],
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([positions], device=device),
            attention_mask=mask[None, None],
            **self.cache,
            **extra,
        ).logits[0]

    def _forward(self, wanted: list[int], **inputs: Any) -> Any:
        """With logits at these tokens alone."""
        rows = torch.tensor(wanted, device=self.model.device)
        if "logits_to_keep" in self.takes:
            return self.model(**inputs, use_cache=True, logits_to_keep=rows)
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(
            lambda _, x: x[0][:, rows.to(x[0].device)], prepend=True
        ):
            return self.model(**inputs, use_cache=True)


def _has_shape_of(tokens: Any, value: Any) -> bool:
    return bool(torch.is_tensor(value) and value.shape[:2] == tokens.shape)
