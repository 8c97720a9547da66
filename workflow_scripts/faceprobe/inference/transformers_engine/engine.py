"""Answers prompt groups with transformers, by the fastest path that is right for the model.

The fast path runs a group's pictures once, as a prefix that its prompts share. The uncached path,
which `plain` selects, calls `generate` for each prompt.
"""

import os
from collections.abc import Sequence
from functools import cache, partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers.utils.logging import disable_progress_bar

from faceprobe.config.models import Model
from faceprobe.core.conversations import Prompt
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference.batches import prefetch
from faceprobe.inference.engine import (
    Answer,
    Picture,
    PromptGroup,
    context_of,
    digit_spellings,
    is_a_digit,
    spellings,
    token_limit_for,
)
from faceprobe.inference.memory import ran_out_of_memory
from faceprobe.inference.pictures import laid_out, noise
from faceprobe.inference.tolerance import logit_limit
from faceprobe.inference.transformers_engine.checkpoint import load_model, load_processor
from faceprobe.inference.transformers_engine.cpu import (
    answer_in_threads,
    encode_tiles_in_threads,
    is_thread_safe,
    tune_for_cpu,
)
from faceprobe.inference.transformers_engine.inputs import (
    MAX_CACHED_PICTURES,
    FeatureCache,
    Prompts,
    takes_features,
    with_features,
)
from faceprobe.inference.transformers_engine.layers import TEST_SIZES, require_same_features
from faceprobe.inference.transformers_engine.sampling import GREEDY, TokenSampler
from faceprobe.inference.transformers_engine.shared_prefix import (
    SharedPrefix,
    why_sharing_differs,
    why_sharing_is_unsupported,
)

PROMPTS_PER_PASS = 128
DECODED_PER_PASS = 8192  # Every answer attends over all the others, though it sees none of them.
TEXT_TOKENS_PER_PASS = 3072  # The mask grows with the square of this.

TEST_PROMPTS = ["Why?", "Is the person in this picture young, or is the jaw wide? Say which."]


class ImagesNotFirst(Exception):
    """The prompts differ before their last image, and so cannot share it as a prefix."""


class GeneratedToken(NamedTuple):
    """One token of an answer, with the log-probabilities at its position."""

    token: int
    log_yes: float | None
    log_no: float | None
    tied: bool
    log_digits: list[float | None] | None


class TransformersEngine:
    pictures_kept = MAX_CACHED_PICTURES // 2  # The other half is for a condition's examples.

    def __init__(self, model: Model, folder: Path) -> None:
        disable_progress_bar()
        self.settings = model
        self.token_limit = model.token_limit
        self.device = torch.cuda.get_device_name() if model.device == "cuda" else "cpu"
        processor = load_processor(model, folder)
        self.tokenizer = processor.tokenizer
        self.model = load_model(model, folder, self.tokenizer)
        self.context = context_of(self.model.config)
        self.stop_tokens = self.model.generation_config.eos_token_id
        vocabulary = self.tokenizer.get_vocab()
        self.yes, self.no = spellings(vocabulary, "yes"), spellings(vocabulary, "no")
        self.digits = digit_spellings(vocabulary)
        self.prompts = Prompts(processor, model)
        self.features = FeatureCache(self.model)
        self.prompts_per_pass = max(1, min(PROMPTS_PER_PASS, DECODED_PER_PASS // model.token_limit))
        why_slow = why_sharing_is_unsupported(self.model)
        self.reuses_features = takes_features(self.model)
        if model.device == "cpu":
            tune_for_cpu(self.model)
        if not why_slow:
            why_slow = self._disagreement()
            if why_slow and self.reuses_features:
                # The processor may treat a picture differently in a pair than alone.
                self.reuses_features = False
                why_slow = self._disagreement()
        self.plain = why_slow is not None
        if self.plain:
            say(f"{model.name}: one pass per question, which is slower, since {why_slow}.")
        self.threaded = model.device == "cpu" and not self.plain and is_thread_safe(self.model)
        if self.threaded:
            encode_tiles_in_threads(self.model.model.vision_model)

    def check_pair_features(self) -> float | None:
        return require_same_features(self.model, self.prompts)

    def _disagreement(self) -> str | None:
        """Returns why the fast path is wrong, if it fails on two pairs. Rounding may fail one."""
        return self._disagreement_on_a_pair(seed=0) and self._disagreement_on_a_pair(seed=1)

    def _disagreement_on_a_pair(self, seed: int) -> str | None:
        """Returns how the fast path differs from the uncached one on two noise images, or None."""
        a, b = (noise(size, seed) for size in TEST_SIZES)
        group = PromptGroup(laid_out([a, b], self.settings.layout), TEST_PROMPTS)

        def uncached_logits(steps: int) -> Any:
            _, _, logits = self._generate(group.pictures, TEST_PROMPTS[1], steps)
            return logits

        def make_prefix() -> SharedPrefix:
            # Another group runs first, since it must leave no trace on the next.
            self._run_prefix(PromptGroup([a], TEST_PROMPTS), None, TEST_PROMPTS)
            return self._run_prefix(group, None, TEST_PROMPTS)

        try:
            with torch.inference_mode():
                _, tails = self._tails(group, TEST_PROMPTS)
                return why_sharing_differs(
                    self.model, uncached_logits, make_prefix, tails[1], logit_limit(self.settings)
                )
        except Exception as error:  # A checkpoint's own code can raise anything.
            if ran_out_of_memory(error):  # The uncached path would need as much.
                raise
            return " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__

    def answer(self, groups: Sequence[PromptGroup]) -> list[Answer]:
        if self.threaded:
            return list(chain(*answer_in_threads(self._answer_group, groups)))
        return list(chain(*map(self._answer_group, groups, prefetch(self._preprocess, groups, 2))))

    def _preprocess(self, group: PromptGroup) -> Any:
        """Returns the inputs of a group's first prompt if they are sure to be needed, or None.

        A group of several pictures mostly finds their features in the cache.
        """
        if len(group.pictures) == 1 and not self.plain:
            return self.prompts.inputs(group.pictures, group.prompts[0])
        return None

    def _answer_group(self, group: PromptGroup, preprocessed: Any = None) -> list[Answer]:
        """Answers a group in passes. A pass that runs out of memory is retried at half the size."""
        answers: list[Answer] = []
        while prompts := self._next_pass(group, len(answers)):
            seeds = group.seeds[len(answers) : len(answers) + len(prompts)]
            try:
                with torch.inference_mode():
                    new_answers = self._answer_sharing(group, preprocessed, prompts, seeds)
                    if new_answers is None:
                        new_answers = [
                            self._answer_uncached(group, prompt, seeds[index : index + 1])
                            for index, prompt in enumerate(prompts)
                        ]
                answers += new_answers
            except torch.OutOfMemoryError as error:
                if len(prompts) == 1 or self.plain or not group.pictures:
                    raise UserError(
                        f"{self.settings.name} ran out of memory on a single prompt. Give it more "
                        "`resources.gpus`, or smaller images through `processor`."
                    ) from error
                self.prompts_per_pass = len(prompts) // 2
                say(f"{self.settings.name}: out of memory. Trying {len(prompts) // 2} at once.")
        return answers

    def _next_pass(self, group: PromptGroup, start: int) -> Sequence[Prompt]:
        """Returns the prompts from `start` that fit one pass: at least one, if any is left."""
        prompts = group.prompts[start : start + self.prompts_per_pass]
        lengths = [len(self.prompts.rendered(len(group.pictures), p).tokens) for p in prompts]
        fitting = sum(total <= TEXT_TOKENS_PER_PASS for total in accumulate(lengths))
        return prompts[: max(1, fitting)]

    def _max_tokens(self, prompt: Prompt) -> int:
        return token_limit_for(prompt, self.token_limit, self.settings.thinking_tokens)

    def _generate(
        self,
        pictures: Sequence[Picture],
        prompt: Prompt,
        max_tokens: int,
        sampler: TokenSampler = GREEDY,
    ) -> tuple[int, list[int], Any]:
        """Calls `generate`. Returns the prompt's length, the answer's tokens, and their logits."""
        inputs = self._on_device(self.prompts.inputs(pictures, prompt))
        length = inputs["input_ids"].shape[1]
        output = self.model.generate(
            **inputs,
            max_new_tokens=max_tokens,
            logits_processor=[sampler] if sampler.warpers else None,
            output_logits=True,
            return_dict_in_generate=True,
        )
        return length, output.sequences[0, length:].tolist(), torch.cat(output.logits)

    def _answer_uncached(self, group: PromptGroup, prompt: Prompt, seeds: Sequence[int]) -> Answer:
        text = self.prompts.rendered(len(group.pictures), prompt).text
        max_tokens = self._max_tokens(prompt)
        sampler = TokenSampler(self.settings.sampling, seeds)
        length, tokens, logits = self._generate(group.pictures, prompt, max_tokens, sampler)
        generated = self._score_tokens(tokens, logits, group.digits)
        return self._to_answer(generated, text, length, cached_tokens=0)

    def _answer_sharing(
        self, group: PromptGroup, preprocessed: Any, prompts: Sequence[Prompt], seeds: Sequence[int]
    ) -> list[Answer] | None:
        """Answers the prompts from one shared prefix. Returns None if they cannot share one."""
        if self.plain or not group.pictures:
            return None
        try:
            prefix = self._run_prefix(group, preprocessed, prompts)
        except ImagesNotFirst as why:
            self.plain = True
            say(f"{self.settings.name}: one pass per question, since {why}.")
            return None
        _, tails = self._tails(group, prompts)
        generated: list[list[GeneratedToken]] = [[] for _ in prompts]
        max_tokens = self._max_tokens(prompts[0])
        sampler = TokenSampler(self.settings.sampling, seeds)
        for active, chosen, logits in prefix.decode(tails, self.stop_tokens, max_tokens, sampler):
            scored = self._score_tokens(chosen, logits, group.digits)
            for index, token in zip(active, scored, strict=True):
                generated[index].append(token)
        answers = []
        for index, (prompt, tail) in enumerate(zip(prompts, tails, strict=True)):
            text = self.prompts.rendered(len(group.pictures), prompt).text
            length = prefix.length + len(tail)
            cached_tokens = prefix.length if index else 0  # The first prompt pays for the prefix.
            answers.append(self._to_answer(generated[index], text, length, cached_tokens))
        return answers

    def _tails(
        self, group: PromptGroup, prompts: Sequence[Prompt]
    ) -> tuple[list[int], list[list[int]]]:
        """Returns the tail of the group's first prompt, and the tail of each of `prompts`.

        A tail is the tokens after the start that all these have in common. It has at least one.
        """
        tokenised = [
            self.prompts.rendered(len(group.pictures), prompt).tokens
            for prompt in (group.prompts[0], *prompts)
        ]
        common = len(os.path.commonprefix([tokens[:-1] for tokens in tokenised]))  # noqa: RUF071
        first_tail, *tails = (tokens[common:] for tokens in tokenised)
        return first_tail, tails

    def _run_prefix(
        self, group: PromptGroup, preprocessed: Any, prompts: Sequence[Prompt]
    ) -> SharedPrefix:
        """Runs the model on the start that the prompts share, which holds the group's pictures.

        Only the group's first prompt goes through the processor, which expands each image's token.
        So the others must differ from it only in text after the last image.
        """
        inputs = self._first_inputs(group, preprocessed)
        first_tail, tails = self._tails(group, prompts)
        length = inputs["input_ids"].shape[1] - len(first_tail)
        image_token: Any = getattr(self.model.config, "image_token_id", None)
        if inputs["input_ids"][0, length:].tolist() != first_tail or image_token in chain(*tails):
            raise ImagesNotFirst("its chat template does not put the images first")
        return SharedPrefix(self.model, inputs, length)

    def _first_inputs(self, group: PromptGroup, preprocessed: Any) -> Any:
        """Returns the inputs of a group's first prompt, with cached features where they can serve.

        `preprocessed` is the processor's output for that prompt, or None if it has yet to run.
        """
        pictures, prompt = group.pictures, group.prompts[0]

        @cache
        def full_inputs() -> Any:
            return self._on_device(preprocessed or self.prompts.inputs(pictures, prompt))

        def inputs_alone(picture: Picture) -> Any:
            if len(pictures) == 1:
                return full_inputs()
            return self._on_device(self.prompts.inputs([picture], TEST_PROMPTS[0]))

        if not self.reuses_features:
            return full_inputs()
        features = [self.features.of(p.digest, partial(inputs_alone, p)) for p in pictures]
        text_inputs = self.prompts.inputs_without_pixels(pictures, prompt, full_inputs)
        return with_features(text_inputs, features)

    def _on_device(self, inputs: Any) -> Any:
        return inputs.to(self.model.device, self.model.dtype)

    def _score_tokens(
        self, tokens: Sequence[int], logits: Any, with_digits: bool
    ) -> list[GeneratedToken]:
        """Gives each token the log-probabilities of yes, no and the digits in its row of logits."""
        normaliser = logits.float().logsumexp(-1)
        if not normaliser.isfinite().all():
            raise UserError(
                f"{self.settings.name} gave logits that are not finite in {self.settings.dtype}. "
                "Give it a wider `dtype`, and check its weights."
            )

        def log_probabilities(token_ids: list[int]) -> Any:
            if not token_ids:
                return [None] * len(logits)
            return (logits[:, token_ids].double().logsumexp(-1) - normaliser).tolist()

        log_digits: list[Any] = [None] * len(logits)
        if with_digits:
            by_digit = [log_probabilities(token_ids) for token_ids in self.digits]
            log_digits = [list(row) for row in zip(*by_digit, strict=True)]
        tied = [False] * len(logits)
        if self.yes and self.no:
            tied = (logits[:, self.yes].amax(-1) == logits[:, self.no].amax(-1)).tolist()
        log_yes, log_no = log_probabilities(self.yes), log_probabilities(self.no)
        return list(map(GeneratedToken, tokens, log_yes, log_no, tied, log_digits))

    def _to_answer(
        self, generated: list[GeneratedToken], prompt: str, prompt_tokens: int, cached_tokens: int
    ) -> Answer:
        """Builds an answer without its stop token, or raises if the model's context was overrun."""
        if self.context and prompt_tokens + len(generated) > self.context:
            raise UserError(
                f"A request of {prompt_tokens:,} tokens overran the {self.context:,} that "
                f"{self.settings.name} can hold. Shrink its images through `processor`."
            )
        stopped = generated[-1].token in self.stop_tokens
        steps = generated[:-1] if stopped else generated
        tokens = [self.tokenizer.decode([step.token]) for step in steps]
        at_digits = (step for step, token in zip(steps, tokens, strict=True) if is_a_digit(token))
        return Answer(
            text=self.tokenizer.decode([step.token for step in steps]),
            finish_reason="stop" if stopped else "length",
            tokens=tokens,
            log_yes=[step.log_yes for step in steps],
            log_no=[step.log_no for step in steps],
            prompt=prompt,
            prompt_tokens=prompt_tokens,
            cached_tokens=cached_tokens,
            tied=[step.tied for step in steps],
            log_digits=[step.log_digits for step in at_digits if step.log_digits],
        )
