"""Decodes many prompts that start alike, with their common start computed once.

The prefix, which holds the pictures, is run alone. The prompts' remaining tokens, their tails, are
then packed into one sequence as a trie, under a mask that lets a token see only its own ancestors.
Each decoding step adds one token per unfinished prompt to that sequence, so no cache is ever
copied.

This is right for a model only if it computes what ordinary generation does, which
`why_sharing_differs` checks.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import signature
from typing import Any

import torch

from faceprobe.inference.transformers_engine.sampling import GREEDY, TokenSampler

CHECKED_STEPS = 2
MAX_CROSSTALK = 1e-3  # Another prompt may move a prompt's logits by this share of their spread.


class SharedPrefix:
    """Holds the key-value cache of a prefix, and decodes the prompts that continue it."""

    def __init__(self, model: Any, inputs: Mapping[str, Any], length: int) -> None:
        """Runs the first `length` tokens of a processed prompt, and keeps their cache."""
        self.model = model
        self.length = length
        self.forward_parameters = signature(model.forward).parameters
        prefix = {
            name: value[:, :length] if _is_per_token(value, inputs["input_ids"]) else value
            for name, value in inputs.items()
        }
        output = self._forward([length - 1], **prefix)
        # Models have had two names for their key-value cache.
        cache_name = "cache" if "cache" in self.forward_parameters else "past_key_values"
        self.cache = {cache_name: getattr(output, cache_name)}
        # Qwen lays an image's positions out as a grid, so text resumes before position `length`.
        shift = getattr(getattr(model, "model", model), "rope_deltas", None)
        self.first_position = length + (0 if shift is None else int(shift))
        # Llama's text reaches the image by cross-attention, every later token as the last one did.
        self.cross_attention = prefix.get("cross_attention_mask")
        self.paths: list[list[int]] = []  # A node's path lists its ancestors, and then the node.

    def decode(
        self,
        tails: Sequence[Sequence[int]],
        stop_tokens: Collection[int],
        max_tokens: int,
        sampler: TokenSampler = GREEDY,
    ) -> Iterator[tuple[list[int], list[int], Any]]:
        """Generates an answer after each tail, all at once.

        Each step yields the indices of the unfinished tails, the token that each of them chose,
        and their logits.
        """
        tokens, leaves = self._add_tails(tails)
        active = list(range(len(tails)))
        for _ in range(max_tokens):
            logits = self._run(tokens, leaves)
            chosen = sampler.tokens(active, logits)
            yield active, chosen, logits
            unfinished = [row for row, token in enumerate(chosen) if token not in stop_tokens]
            if not unfinished:
                return
            active = [active[row] for row in unfinished]
            tokens = [chosen[row] for row in unfinished]
            leaves = [self._add_node(leaves[row]) for row in unfinished]

    def _add_tails(self, tails: Sequence[Sequence[int]]) -> tuple[list[int], list[int]]:
        """Adds the tails to the trie. Returns each new node's token, and each tail's last node."""
        children: dict[tuple[int | None, int], int] = {}  # The key is a parent node and a token.
        leaves = []
        for tail in tails:
            node = None
            for token in tail:
                if (node, token) not in children:
                    children[node, token] = self._add_node(node)
                node = children[node, token]
            assert node is not None
            leaves.append(node)
        return [token for _, token in children], leaves

    def _add_node(self, parent: int | None) -> int:
        node = len(self.paths)
        self.paths.append([node] if parent is None else [*self.paths[parent], node])
        return node

    def _run(self, tokens: list[int], leaves: list[int]) -> Any:
        """Runs the trie's newest nodes, which hold `tokens`. Returns the logits at `leaves`."""
        first_node = len(self.paths) - len(tokens)
        paths = self.paths[first_node:]
        dtype, device = self.model.dtype, self.model.device
        # The mask is added to the scores. A token sees the whole prefix, and its path in the trie.
        mask = torch.zeros(len(tokens), self.length + len(self.paths), dtype=dtype, device=device)
        trie_mask = mask[:, self.length :].fill_(torch.finfo(dtype).min)
        rows = [row for row, path in enumerate(paths) for _ in path]
        columns = [node for path in paths for node in path]
        trie_mask[rows, columns] = 0
        positions = [self.first_position + len(path) - 1 for path in paths]
        extra = {}
        if self.cross_attention is not None:
            last_row = self.cross_attention[:, -1:]
            extra["cross_attention_mask"] = last_row.expand(-1, len(tokens), -1, -1)
        return self._forward(
            [leaf - first_node for leaf in leaves],
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([positions], device=device),
            attention_mask=mask[None, None],
            **self.cache,
            **extra,
        ).logits[0]

    def _forward(self, logit_rows: list[int], **inputs: Any) -> Any:
        """Runs the model on the inputs, and computes logits only for the tokens at `logit_rows`."""
        rows = torch.tensor(logit_rows, device=self.model.device)
        if "logits_to_keep" in self.forward_parameters:
            return self.model(**inputs, use_cache=True, logits_to_keep=rows)

        def select_rows(_: Any, args: Any) -> Any:
            states = args[0]
            return states[:, rows.to(states.device)]

        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(select_rows, prepend=True):
            return self.model(**inputs, use_cache=True)


def _is_per_token(value: Any, input_ids: Any) -> bool:
    """Tells whether one of a model's inputs is a tensor with an entry for each token."""
    return bool(torch.is_tensor(value) and value.shape[:2] == input_ids.shape)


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
    uncached_logits: Callable[[int], Any],
    make_prefix: Callable[[], SharedPrefix],
    tail: Sequence[int],
    tolerance: float,
) -> str | None:
    """Returns how decoding from a shared prefix differs from ordinary generation, or None.

    `uncached_logits` generates a number of steps of a test prompt in the ordinary way.
    `make_prefix` runs the same prompt up to its `tail`.

    Rounding hides much in bfloat16. So beside the logits, two things are checked that it cannot
    blur: that a prompt is untouched by the others, and that its tokens get their own positions.
    """

    def logits_beside(other_tail: Sequence[int], steps: int) -> Any:
        decoded = make_prefix().decode([other_tail, tail], (), steps)
        return torch.stack([logits[1] for _, _, logits in decoded]).float()

    with _recorded_positions(model) as positions:
        expected = uncached_logits(CHECKED_STEPS).float()
        expected_last_position = positions[-1:]
        actual = logits_beside([*tail[1:], tail[0]], len(expected))
    if positions[-1:] != expected_last_position:
        return "its tokens would get other positions"
    # The later steps are comparable only if both ways chose the same first token.
    steps = len(expected) if actual[0].argmax() == expected[0].argmax() else 1
    distance = _relative_distance(actual[:steps], expected[:steps])
    if not distance <= tolerance:  # A NaN fails too.
        return (
            f"sharing an image's work changes its logits by {distance:.3g} of their spread, where "
            f"its `self_test_tolerance` allows {tolerance:.3g}"
        )
    crosstalk = _relative_distance(logits_beside(tail[::-1], 1), actual[:1])
    if not crosstalk <= MAX_CROSSTALK:
        return "its questions would see each other"
    return None


def _relative_distance(actual: Any, expected: Any) -> float:
    """Returns the spread of the logits' error over that of the logits, at the worst step."""
    finite = expected.isfinite().all(0)
    return float(((actual - expected)[:, finite].std(1) / expected[:, finite].std(1)).max())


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
