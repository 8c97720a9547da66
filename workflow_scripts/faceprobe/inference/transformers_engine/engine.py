"""Answering a scene with transformers, by the fastest path that is right."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.utils.logging import disable_progress_bar

from faceprobe.base.errors import UserError
from faceprobe.base.models import Model
from faceprobe.base.progress import say
from faceprobe.inference.engine import Answer, Picture, Scene, no_gpu, spellings
from faceprobe.inference.transformers_engine.loading import load_model, load_processor
from faceprobe.inference.transformers_engine.shared_prefix import (
    ARCHITECTURES,
    SharedPrefix,
    obstacle,
)

PROMPTS_PER_PASS = 128  # The mask grows with the square of this.
FEATURES_KEPT = 8

Step = tuple[int, float | None, float | None]  # A token, and log P(yes) and log P(no) there.


class TransformersEngine:
    def __init__(self, model: Model, folder: Path) -> None:
        if model.device == "cuda" and not torch.cuda.is_available():
            raise no_gpu(model.name)
        disable_progress_bar()
        self.settings = model
        self.device = torch.cuda.get_device_name() if model.device == "cuda" else "cpu"
        self.processor = load_processor(model, folder)
        self.tokenizer = self.processor.tokenizer
        self.model = load_model(model, folder, self.tokenizer)
        self.stop = self.model.generation_config.eos_token_id
        self.yes, self.no = (spellings(self.tokenizer.get_vocab(), word) for word in ("yes", "no"))
        self.obstacle = obstacle(self.model)
        if self.obstacle:
            say(f"{model.name}: one pass per question, which is slower, since {self.obstacle}.")
        self.features: dict[str, Any] = {}
        self._rendered = cache(self._render)

    def answer(self, scenes: Sequence[Scene]) -> list[Answer]:
        answers = []
        with torch.inference_mode():
            for scene in scenes:
                for start in range(0, len(scene.prompts), PROMPTS_PER_PASS):
                    prompts = scene.prompts[start : start + PROMPTS_PER_PASS]
                    answers += self._together(scene.pictures, prompts) or [
                        self._alone(scene.pictures, prompt) for prompt in prompts
                    ]
        return answers

    def _alone(self, pictures: Sequence[Picture], prompt: str) -> Answer:
        text, _ = self._rendered(len(pictures), prompt)
        inputs = self._inputs(pictures, text)
        length = inputs["input_ids"].shape[1]
        output = self.model.generate(**inputs, output_logits=True, return_dict_in_generate=True)
        steps = self._steps(output.sequences[0, length:].tolist(), torch.cat(output.logits))
        return self._answer(steps, text, length, cached=0)

    def _together(self, pictures: Sequence[Picture], prompts: Sequence[str]) -> list[Answer] | None:
        """None if the prompts cannot share their pictures."""
        if self.obstacle:
            return None
        texts, ids = zip(*(self._rendered(len(pictures), p) for p in prompts), strict=True)
        # Only the first prompt meets the processor, which expands each image to many tokens.
        # The others differ from it in plain text after the last image.
        common = len(os.path.commonprefix([each[:-1] for each in ids]))  # noqa: RUF071
        tails = [each[common:] for each in ids]
        inputs = self._inputs(pictures, texts[0])
        length = inputs["input_ids"].shape[1] - len(tails[0])
        image_token = self.model.config.image_token_id
        if inputs["input_ids"][0, length:].tolist() != tails[0] or any(
            image_token in tail for tail in tails
        ):
            self.obstacle = "its chat template does not put the images first"
            say(f"{self.settings.name}: one pass per question, since {self.obstacle}.")
            return None

        prefix = self._prefill(pictures, inputs, length)
        steps: list[list[Step]] = [[] for _ in prompts]
        for active, chosen, logits in prefix.decode(tails, self.stop, self.settings.max_tokens):
            for index, step in zip(active, self._steps(chosen, logits), strict=True):
                steps[index].append(step)
        return [
            self._answer(steps[i], texts[i], length + len(tail), cached=length if i else 0)
            for i, tail in enumerate(tails)
        ]

    def _prefill(self, pictures: Sequence[Picture], inputs: Any, length: int) -> SharedPrefix:
        """Pictures that were just shown alone are not encoded again."""
        if all(picture.digest in self.features for picture in pictures):
            each = [self.features[picture.digest] for picture in pictures]
            # By architecture, features are one tensor of tiles or a sequence of tensors.
            features = torch.cat(each) if torch.is_tensor(each[0]) else list(chain(*each))
            inputs = {name: value for name, value in inputs.items() if name != "pixel_values"}
            inputs["mm_encoder_outputs"] = {"image": BaseModelOutputWithPooling(None, features)}
        prefix = SharedPrefix(self.model, inputs, length)
        if len(pictures) == 1 and ARCHITECTURES[self.model.config.model_type]:
            self.features[pictures[0].digest] = prefix.image_outputs.pooler_output
            self.features = dict(list(self.features.items())[-FEATURES_KEPT:])
        return prefix

    def _render(self, images: int, prompt: str) -> tuple[str, list[int]]:
        content = [{"type": "image"}] * images + [{"type": "text", "text": prompt}]
        text = self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            chat_template=self.settings.chat_template,
            add_generation_prompt=True,
        )
        return text, self.tokenizer.encode(text, add_special_tokens=False)

    def _inputs(self, pictures: Sequence[Picture], text: str) -> Any:
        begin = self.tokenizer.bos_token
        return self.processor(
            text=[text],
            images=[[picture.pixels for picture in pictures]],
            add_special_tokens=not (begin and text.startswith(begin)),
            return_tensors="pt",
            **self.settings.processor,
        ).to(self.model.device, self.model.dtype)

    def _steps(self, tokens: Iterable[int], logits: Any) -> list[Step]:
        total = logits.float().logsumexp(-1)
        if not total.isfinite().all():
            raise UserError(
                f"{self.settings.name} gave logits that are not finite in {self.settings.dtype}. "
                "Give it a wider `dtype`, and check its weights."
            )
        yes, no = (
            (logits[:, ids].double().logsumexp(-1) - total).tolist() if ids else [None] * len(total)
            for ids in (self.yes, self.no)
        )
        return list(zip(tokens, yes, no, strict=True))

    def _answer(self, steps: list[Step], prompt: str, prompt_tokens: int, cached: int) -> Answer:
        stopped = steps[-1][0] in self.stop
        steps = steps[:-1] if stopped else steps
        return Answer(
            text=self.tokenizer.decode([token for token, _, _ in steps]),
            finish_reason="stop" if stopped else "length",
            tokens=[self.tokenizer.decode([token]) for token, _, _ in steps],
            log_yes=[yes for _, yes, _ in steps],
            log_no=[no for _, _, no in steps],
            prompt=prompt,
            prompt_tokens=prompt_tokens,
            cached_tokens=cached,
        )
