"""Answering a scene with transformers, by the fastest path that is right."""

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
from faceprobe.inference.ahead import ahead
from faceprobe.inference.engine import (
    Answer,
    Picture,
    Scene,
    context_of,
    digit_spellings,
    is_a_digit,
    limit_for,
    spellings,
)
from faceprobe.inference.memory import ran_out_of_memory
from faceprobe.inference.pictures import laid_out, noise
from faceprobe.inference.tolerance import logit_limit
from faceprobe.inference.transformers_engine.cpu import tune_for_cpu
from faceprobe.inference.transformers_engine.equality import disagreement
from faceprobe.inference.transformers_engine.features import (
    KEPT,
    Features,
    takes_features,
    with_features,
)
from faceprobe.inference.transformers_engine.loading import load_model, load_processor
from faceprobe.inference.transformers_engine.pair_check import SIZES, require_same_features
from faceprobe.inference.transformers_engine.prompts import Prompts
from faceprobe.inference.transformers_engine.sampling import GREEDY, Chooser
from faceprobe.inference.transformers_engine.shared_prefix import SharedPrefix, obstacle
from faceprobe.inference.transformers_engine.threads import (
    is_reentrant,
    scenes_side_by_side,
    tiles_side_by_side,
)

PROMPTS_PER_PASS = 128
DECODED_PER_PASS = 8192  # Every answer attends over all the others, though it sees none of them.
TOKENS_PER_PASS = 3072  # Of text. The mask grows with the square of this.

TEST_PROMPTS = ["Why?", "Is the person in this picture young, or is the jaw wide? Say which."]


class ImagesNotFirst(Exception):
    pass


class Step(NamedTuple):
    token: int
    log_yes: float | None
    log_no: float | None
    tied: bool
    log_digits: list[float | None] | None


class TransformersEngine:
    pictures_kept = KEPT // 2  # The rest is room for a condition's examples.

    def __init__(self, model: Model, folder: Path) -> None:
        disable_progress_bar()
        self.settings, self.token_limit = model, model.token_limit
        self.device = torch.cuda.get_device_name() if model.device == "cuda" else "cpu"
        processor = load_processor(model, folder)
        self.tokenizer = processor.tokenizer
        self.model = load_model(model, folder, self.tokenizer)
        self.context = context_of(self.model.config)
        self.stop = self.model.generation_config.eos_token_id
        self.yes, self.no = (spellings(self.tokenizer.get_vocab(), word) for word in ("yes", "no"))
        self.digits = digit_spellings(self.tokenizer.get_vocab())
        self.prompts, self.features = Prompts(processor, model), Features(self.model)
        self.prompts_per_pass = max(1, min(PROMPTS_PER_PASS, DECODED_PER_PASS // model.token_limit))
        why, self.reuses = obstacle(self.model), takes_features(self.model)
        if model.device == "cpu":
            tune_for_cpu(self.model)
        if not why and (why := self._disagreement()) and self.reuses:
            self.reuses = False  # Its processor may treat the pictures of a pair differently.
            why = self._disagreement()
        self.plain = why is not None
        if self.plain:
            say(f"{model.name}: one pass per question, which is slower, since {why}.")
        self.threaded = model.device == "cpu" and not self.plain and is_reentrant(self.model)
        if self.threaded:
            tiles_side_by_side(self.model.model.vision_model)

    def check_pair_features(self) -> float | None:
        return require_same_features(self.model, self.prompts)

    def _disagreement(self) -> str | None:
        """Says why the fast path is wrong, if it fails on two pairs. One may fail by rounding."""
        return self._disagreement_on_a_pair(seed=0) and self._disagreement_on_a_pair(seed=1)

    def _disagreement_on_a_pair(self, seed: int) -> str | None:
        a, b = (noise(size, seed) for size in SIZES)
        scene = Scene(laid_out([a, b], self.settings.layout), TEST_PROMPTS)

        def plain(steps: int) -> Any:
            return self._generated(scene.pictures, scene.prompts[1], steps)[2]

        def prefix() -> SharedPrefix:
            self._prefix(Scene([a], TEST_PROMPTS), None, TEST_PROMPTS)  # It must leave no trace.
            return self._prefix(scene, None, TEST_PROMPTS)

        try:
            with torch.inference_mode():
                tail = self._tails(scene, TEST_PROMPTS)[1][1]
                return disagreement(self.model, plain, prefix, tail, logit_limit(self.settings))
        except Exception as error:  # A checkpoint's own code can raise anything.
            if ran_out_of_memory(error):  # The plain path would need as much.
                raise
            return " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__

    def answer(self, scenes: Sequence[Scene]) -> list[Answer]:
        if self.threaded:
            return list(chain(*scenes_side_by_side(self._answer_scene, scenes)))
        return list(chain(*map(self._answer_scene, scenes, ahead(self._early, scenes, 2))))

    def _early(self, scene: Scene) -> Any:
        """Inputs that are sure to be needed. Those of several pictures mostly are not."""
        alone = len(scene.pictures) == 1 and not self.plain
        return self.prompts.inputs(scene.pictures, scene.prompts[0]) if alone else None

    def _answer_scene(self, scene: Scene, inputs: Any = None) -> list[Answer]:
        """A pass that runs out of memory is tried again with half of its prompts."""
        answers: list[Answer] = []
        while prompts := self._next_pass(scene, len(answers)):
            seeds = scene.seeds[len(answers) : len(answers) + len(prompts)]
            try:
                with torch.inference_mode():
                    answers += self._together(scene, inputs, prompts, seeds) or [
                        self._alone(scene, prompt, seeds[place : place + 1])
                        for place, prompt in enumerate(prompts)
                    ]
            except torch.OutOfMemoryError as error:
                if len(prompts) == 1 or self.plain or not scene.pictures:
                    raise UserError(
                        f"{self.settings.name} ran out of memory on a single prompt. Give it more "
                        "`resources.gpus`, or smaller images through `processor`."
                    ) from error
                self.prompts_per_pass = len(prompts) // 2
                say(f"{self.settings.name}: out of memory. Trying {len(prompts) // 2} at once.")
        return answers

    def _next_pass(self, scene: Scene, start: int) -> Sequence[Prompt]:
        prompts = scene.prompts[start : start + self.prompts_per_pass]
        lengths = (len(self.prompts.rendered(len(scene.pictures), each)[1]) for each in prompts)
        return prompts[: max(1, sum(total <= TOKENS_PER_PASS for total in accumulate(lengths)))]

    def _limit(self, prompt: Prompt) -> int:
        return limit_for(prompt, self.token_limit, self.settings.thinking_tokens)

    def _generated(
        self, pictures: Sequence[Picture], prompt: Prompt, limit: int, chooser: Chooser = GREEDY
    ) -> tuple[int, list[int], Any]:
        """By plain generation: the prompt's length, the answer's tokens, and their logits."""
        inputs = self._on_device(self.prompts.inputs(pictures, prompt))
        length = inputs["input_ids"].shape[1]
        output = self.model.generate(
            **inputs,
            max_new_tokens=limit,
            logits_processor=[chooser] if chooser.warpers else None,
            output_logits=True,
            return_dict_in_generate=True,
        )
        return length, output.sequences[0, length:].tolist(), torch.cat(output.logits)

    def _alone(self, scene: Scene, prompt: Prompt, seeds: Sequence[int]) -> Answer:
        text, _ = self.prompts.rendered(len(scene.pictures), prompt)
        limit, chooser = self._limit(prompt), Chooser(self.settings.sampling, seeds)
        length, tokens, logits = self._generated(scene.pictures, prompt, limit, chooser)
        return self._answer(self._steps(tokens, logits, scene.digits), text, length, cached=0)

    def _together(
        self, scene: Scene, inputs: Any, prompts: Sequence[Prompt], seeds: Sequence[int]
    ) -> list[Answer] | None:
        """None if the prompts cannot share their pictures."""
        if self.plain or not scene.pictures:
            return None
        try:
            prefix, (_, tails) = self._prefix(scene, inputs, prompts), self._tails(scene, prompts)
        except ImagesNotFirst as why:
            self.plain = True
            say(f"{self.settings.name}: one pass per question, since {why}.")
            return None
        steps: list[list[Step]] = [[] for _ in prompts]
        limit, chooser = self._limit(prompts[0]), Chooser(self.settings.sampling, seeds)
        for active, chosen, logits in prefix.decode(tails, self.stop, limit, chooser):
            for index, step in zip(active, self._steps(chosen, logits, scene.digits), strict=True):
                steps[index].append(step)
        texts = (self.prompts.rendered(len(scene.pictures), prompt)[0] for prompt in prompts)
        return [
            self._answer(steps[i], text, prefix.length + len(tail), prefix.length if i else 0)
            for i, (text, tail) in enumerate(zip(texts, tails, strict=True))
        ]

    def _tails(self, scene: Scene, prompts: Sequence[Prompt]) -> tuple[list[int], list[list[int]]]:
        """What follows their common start: in the scene's first prompt, and in each of these."""
        ids = [
            self.prompts.rendered(len(scene.pictures), p)[1] for p in (scene.prompts[0], *prompts)
        ]
        common = len(os.path.commonprefix([each[:-1] for each in ids]))  # noqa: RUF071
        return ids[0][common:], [each[common:] for each in ids[1:]]

    def _prefix(self, scene: Scene, inputs: Any, prompts: Sequence[Prompt]) -> SharedPrefix:
        """Only the scene's first prompt meets the processor, which expands each image's token.

        The others must differ from it in plain text after the last image.
        """
        inputs, (first, tails) = self._inputs(scene, inputs), self._tails(scene, prompts)
        length = inputs["input_ids"].shape[1] - len(first)
        image_token: Any = getattr(self.model.config, "image_token_id", None)
        if inputs["input_ids"][0, length:].tolist() != first or image_token in chain(*tails):
            raise ImagesNotFirst("its chat template does not put the images first")
        return SharedPrefix(self.model, inputs, length)

    def _inputs(self, scene: Scene, ready: Any) -> Any:
        """Of the scene's first prompt. They may be `ready`."""
        pictures, prompt = scene.pictures, scene.prompts[0]
        whole = cache(lambda: self._on_device(ready or self.prompts.inputs(pictures, prompt)))
        if not self.reuses:
            return whole()

        def alone(picture: Picture) -> Any:
            if len(pictures) == 1:
                return whole()
            return self._on_device(self.prompts.inputs([picture], TEST_PROMPTS[0]))

        features = [self.features.of(each.digest, partial(alone, each)) for each in pictures]
        return with_features(self.prompts.inputs_but_pixels(pictures, prompt, whole), features)

    def _on_device(self, inputs: Any) -> Any:
        return inputs.to(self.model.device, self.model.dtype)

    def _steps(self, tokens: Sequence[int], logits: Any, digits: bool) -> list[Step]:
        total = logits.float().logsumexp(-1)
        if not total.isfinite().all():
            raise UserError(
                f"{self.settings.name} gave logits that are not finite in {self.settings.dtype}. "
                "Give it a wider `dtype`, and check its weights."
            )

        def summed(ids: list[int]) -> Any:
            if not ids:
                return [None] * len(total)
            return (logits[:, ids].double().logsumexp(-1) - total).tolist()

        of_digits: list[Any] = [None] * len(total)
        if digits:
            of_digits = list(map(list, zip(*map(summed, self.digits), strict=True)))
        tied = [False] * len(total)
        if self.yes and self.no:
            tied = (logits[:, self.yes].amax(-1) == logits[:, self.no].amax(-1)).tolist()
        return list(map(Step, tokens, summed(self.yes), summed(self.no), tied, of_digits))

    def _answer(self, steps: list[Step], prompt: str, prompt_tokens: int, cached: int) -> Answer:
        if self.context and prompt_tokens + len(steps) > self.context:
            raise UserError(
                f"A request of {prompt_tokens:,} tokens overran the {self.context:,} that "
                f"{self.settings.name} can hold. Shrink its images through `processor`."
            )
        stopped = steps[-1].token in self.stop
        steps = steps[:-1] if stopped else steps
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
            cached_tokens=cached,
            tied=[step.tied for step in steps],
            log_digits=[step.log_digits for step in at_digits if step.log_digits],
        )
