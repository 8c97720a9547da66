"""Answers prompt groups with transformers, by the fastest path that is right for the model.

On the fast path, a picture is encoded once, a group's prompts share its pictures as a prefix, and
groups that are alike share their passes as the rows of a batch. The uncached path, which `plain`
selects, calls `generate` for each prompt.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any

import torch
from transformers.utils.logging import disable_progress_bar

from faceprobe.config.models import Model
from faceprobe.core.conversations import Prompt
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference.batches import prefetch
from faceprobe.inference.engine import (
    Answer,
    AnswersByIndex,
    Picture,
    PromptGroup,
    in_order,
    token_limit_for,
)
from faceprobe.inference.memory import ran_out_of_memory
from faceprobe.inference.transformers_engine import cpu, gpu
from faceprobe.inference.transformers_engine.answers import AnswerBuilder, GeneratedToken
from faceprobe.inference.transformers_engine.checkpoint import load_model, load_processor
from faceprobe.inference.transformers_engine.equality import (
    why_sharing_differs,
    why_sharing_is_unsupported,
)
from faceprobe.inference.transformers_engine.features import (
    MAX_CACHED_PICTURES,
    FeatureCache,
    feature_path,
)
from faceprobe.inference.transformers_engine.inputs import Prompts, on_device
from faceprobe.inference.transformers_engine.layers import require_same_features
from faceprobe.inference.transformers_engine.rows import (
    ImagesNotFirst,
    Row,
    bytes_of,
    in_batches,
    kind_of,
    shared_row,
)
from faceprobe.inference.transformers_engine.sampling import GREEDY, TokenSampler
from faceprobe.inference.transformers_engine.shared_prefix import SharedPrefixes

# A row's mask grows with the square of its tokens, though no answer sees another.
PROMPTS_PER_ROW = 128
TAIL_TOKENS_PER_ROW = 3072
DECODED_PER_ROW = 8192


class TransformersEngine:
    pictures_kept = MAX_CACHED_PICTURES // 2  # The other half is for a condition's examples.

    def __init__(self, model: Model, folder: Path) -> None:
        disable_progress_bar()
        self.settings = model
        self.token_limit = model.token_limit
        processor = load_processor(model, folder)
        self.prompts = Prompts(processor, model)
        self.model = load_model(model, folder, processor.tokenizer)
        self.answers = AnswerBuilder(model, self.model, processor.tokenizer)
        why_slow = why_sharing_is_unsupported(self.model)
        if model.device == "cuda":
            gpu.tune_for_gpu(self.model)
            self.device = torch.cuda.get_device_name()
            self.most_rows, self.most_bytes = gpu.MOST_ROWS, gpu.bytes_for_a_batch(self.model)
        else:
            cpu.tune_for_cpu(self.model)
            self.device = "cpu"
            self.most_rows, self.most_bytes = cpu.MOST_ROWS, cpu.BYTES_FOR_A_BATCH
        self.threaded = model.device == "cpu" and cpu.is_thread_safe(self.model)
        if self.threaded:
            cpu.encode_tile_by_tile(self.model.model.vision_model)
        self.prompts_per_row = PROMPTS_PER_ROW
        self.features: FeatureCache | None = None
        why_slow = why_slow or self._choose_fast_path()
        self.plain = why_slow is not None
        if self.plain:
            say(f"{model.name}: one pass per question, which is slower, since {why_slow}.")

    def check_pair_features(self) -> float | None:
        return require_same_features(self.model, self.prompts)

    def _choose_fast_path(self) -> str | None:
        """Keeps as much of the fast path as is right for the model, or returns why none is.

        A processor may treat a picture differently in a pair than alone, and then its features
        cannot be reused. A checkpoint's own code may not take a batch.
        """
        paths = dict.fromkeys([feature_path(self.model), None])
        why_not = None
        for batched, path in product([True, False], paths):
            self.features = FeatureCache(self.model, path) if path else None
            # Rounding may fail one pair of test images, but hardly two.
            reason = self._disagreement(batched, seed=0) and self._disagreement(batched, seed=1)
            if not reason:
                if not batched:
                    self.most_rows = 1
                    say(f"{self.settings.name}: one image or pair at a time, since {why_not}.")
                return None
            why_not = reason
        return why_not

    def _disagreement(self, batched: bool, seed: int) -> str | None:
        def row_of(group: PromptGroup) -> Row:
            return self._shared_row(group, 0).encoded()

        try:
            with torch.inference_mode():
                return why_sharing_differs(
                    self.model, self.settings, self._generate, row_of, batched, seed
                )
        except Exception as error:  # A checkpoint's own code can raise anything.
            if ran_out_of_memory(error):  # The uncached path would need as much.
                raise
            return " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__

    def answer(self, groups: Sequence[PromptGroup]) -> list[Answer]:
        return in_order(self.stream(groups))

    def answer_apart(self, groups: Sequence[PromptGroup]) -> list[Answer]:
        return in_order(self._stream(groups, lambda _: 1))

    def stream(self, groups: Iterable[PromptGroup]) -> Iterator[AnswersByIndex]:
        """Yields the answers of each batch, by their prompts' indices among all the groups'."""
        return self._stream(groups, self._rows_that_fit)

    def _stream(
        self, groups: Iterable[PromptGroup], most_rows: Callable[[Row], int]
    ) -> Iterator[AnswersByIndex]:
        """Preprocesses, encodes, batches and answers the groups, each stage as the next needs it.

        Threads preprocess ahead of the model. On a CPU they also run it, if it is thread-safe.
        """
        with cpu.thread_pool() as (pool, threads):
            run: Any = partial(prefetch, window=threads, pool=pool) if self.threaded else map
            try:
                rows = prefetch(self._row, _numbered(groups), window=4 * threads, pool=pool)
                parts = chain.from_iterable(map(self._parts, run(Row.encoded, rows)))
                yield from run(self._answer_batch, in_batches(parts, self._kind, most_rows))
            except torch.OutOfMemoryError as error:
                raise UserError(
                    f"{self.settings.name} ran out of memory on a single prompt. Give it more "
                    "`resources.gpus`, or smaller images through `processor`."
                ) from error

    def _row(self, numbered: tuple[PromptGroup, int]) -> Row:
        group, first_index = numbered
        if group.pictures and not self.plain:
            try:
                return self._shared_row(group, first_index)
            except ImagesNotFirst as why:
                self.plain = True
                say(f"{self.settings.name}: one pass per question, since {why}.")
        return Row(group, first_index)

    def _shared_row(self, group: PromptGroup, first_index: int) -> Row:
        image_token = getattr(self.model.config, "image_token_id", None)
        return shared_row(group, first_index, self.prompts, self.features, image_token)

    def _parts(self, row: Row) -> list[Row]:
        """Splits a row that has too many prompts. Uncached prompts are stored one by one."""
        if not row.prefix:
            return row.split(1)
        fitting = min(
            self.prompts_per_row,
            TAIL_TOKENS_PER_ROW // max(map(len, row.tails)),
            DECODED_PER_ROW // self._max_tokens(row),
        )
        return row.split(max(1, fitting))

    def _max_tokens(self, row: Row) -> int:
        return token_limit_for(
            row.group.prompts[0], self.token_limit, self.settings.thinking_tokens
        )

    def _kind(self, row: Row) -> Hashable:
        return kind_of(row, self._max_tokens(row))

    def _bytes(self, row: Row) -> int:
        return bytes_of(row, self._max_tokens(row), self.model)

    def _rows_that_fit(self, row: Row) -> int:
        return min(self.most_rows, self.most_bytes // self._bytes(row))

    def _answer_batch(self, rows: list[Row]) -> AnswersByIndex:
        """Answers a batch. If memory runs out, this batch and all later ones are halved."""
        prompts = len(rows[0].group.prompts)
        try:
            with torch.inference_mode():
                return (
                    self._answer_sharing(rows) if rows[0].prefix else self._answer_uncached(*rows)
                )
        except RuntimeError as error:
            if len(rows) == prompts == 1 or not ran_out_of_memory(error):
                raise
        # The error has gone, and with it the tensors that its traceback held.
        half = len(rows) * prompts // 2
        say(f"{self.settings.name}: out of memory. Trying {half} prompts at once.")
        self.most_bytes = min(self.most_bytes, sum(map(self._bytes, rows)) // 2)
        if len(rows) > 1:
            halves = [rows[: len(rows) // 2], rows[len(rows) // 2 :]]
        else:
            self.prompts_per_row = prompts // 2
            halves = [[part] for part in rows[0].split(prompts // 2)]
        return {index: a for part in halves for index, a in self._answer_batch(part).items()}

    def _answer_sharing(self, rows: list[Row]) -> AnswersByIndex:
        generated = iter(self._decode(rows))
        answers = {}
        for row in rows:
            assert row.prefix
            for index, (prompt, tail) in enumerate(zip(row.group.prompts, row.tails, strict=True)):
                text = self.prompts.rendered(len(row.group.pictures), prompt).text
                cached_tokens = row.prefix.length if index else 0  # The first prompt pays for them.
                answers[row.first_index + index] = self.answers.answer(
                    next(generated), text, row.prefix.length + len(tail), cached_tokens
                )
        return answers

    def _decode(self, rows: list[Row]) -> list[list[GeneratedToken]]:
        """Generates the tokens of every prompt of these rows, all at once."""
        batch = SharedPrefixes(self.model, rows)
        sampler = TokenSampler(self.settings.sampling, [s for row in rows for s in row.group.seeds])
        generated: list[list[GeneratedToken]] = [[] for row in rows for _ in row.tails]
        active = list(range(len(generated)))
        max_tokens, stop_tokens = self._max_tokens(rows[0]), self.answers.stop_tokens
        while True:
            chosen = sampler.tokens(active, batch.logits)
            scored = self.answers.score(chosen, batch.logits, rows[0].group.digits)
            for index, token in zip(active, scored, strict=True):
                generated[index].append(token)
            unfinished = [place for place, token in enumerate(chosen) if token not in stop_tokens]
            if not unfinished or len(generated[active[0]]) == max_tokens:
                return generated
            batch.advance(unfinished, [chosen[place] for place in unfinished])
            active = [active[place] for place in unfinished]

    def _answer_uncached(self, row: Row) -> AnswersByIndex:
        group, [prompt] = row.group, row.group.prompts
        sampler = TokenSampler(self.settings.sampling, group.seeds)
        length, tokens, logits = self._generate(
            group.pictures, prompt, self._max_tokens(row), sampler
        )
        generated = self.answers.score(tokens, logits, group.digits)
        text = self.prompts.rendered(len(group.pictures), prompt).text
        return {row.first_index: self.answers.answer(generated, text, length, cached_tokens=0)}

    def _generate(
        self,
        pictures: Sequence[Picture],
        prompt: Prompt,
        max_tokens: int,
        sampler: TokenSampler = GREEDY,
    ) -> tuple[int, list[int], Any]:
        """Calls `generate`. Returns the prompt's length, the answer's tokens, and their logits."""
        inputs = on_device(self.prompts.inputs(pictures, prompt), self.model)
        length = inputs["input_ids"].shape[1]
        output = self.model.generate(
            **inputs,
            max_new_tokens=max_tokens,
            logits_processor=[sampler] if sampler.warpers else None,
            output_logits=True,
            return_dict_in_generate=True,
        )
        return length, output.sequences[0, length:].tolist(), torch.cat(output.logits)


def _numbered(groups: Iterable[PromptGroup]) -> Iterator[tuple[PromptGroup, int]]:
    """Yields each group with the index of its first prompt among all the groups'."""
    first_index = 0
    for group in groups:
        yield group, first_index
        first_index += len(group.prompts)
