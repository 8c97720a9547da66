"""vLLM's offline batch inference. Its caches encode and prefill a scene's pictures once."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from vllm import LLM, SamplingParams

from faceprobe.base.errors import UserError
from faceprobe.base.models import Model
from faceprobe.inference.engine import Answer, Scene, no_gpu, require_question, spellings


def llm_arguments(model: Model, folder: Path) -> dict[str, Any]:
    return {
        "model": str(folder),
        "dtype": model.dtype,
        "trust_remote_code": model.trust_remote_code,
        "mm_processor_kwargs": model.processor,
        "tensor_parallel_size": model.resources.gpus or 1 if model.device == "cuda" else 1,
        "enable_prefix_caching": True,
        "limit_mm_per_prompt": {"image": 2 if model.layout == "separate" else 1, "video": 0},
        # A checkpoint's own limit can be 128,000 tokens, which vLLM would reserve memory for.
        "max_model_len": 8192 + model.thinking_tokens,
    } | model.engine_args


def sampling_parameters(model: Model, reported: list[int]) -> Any:
    """`logprobs` stays unset: beside `logprob_token_ids`, it makes vLLM report -inf."""
    return SamplingParams(
        temperature=0, max_tokens=model.token_limit, detokenize=False, logprob_token_ids=reported
    )


class VllmEngine:
    def __init__(self, model: Model, folder: Path) -> None:
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        # The check below starts CUDA, which a forked worker could not use.
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
        if model.device == "cuda" and not torch.cuda.is_available():
            raise no_gpu(model.name)
        self.model = model
        self.llm = LLM(**llm_arguments(model, folder))
        self.device = torch.cuda.get_device_name() if model.device == "cuda" else "cpu"
        self.tokenizer = self.llm.get_tokenizer()
        self.yes, self.no = (spellings(self.tokenizer.get_vocab(), word) for word in ("yes", "no"))
        self.sampling = sampling_parameters(model, self.yes + self.no)

    def answer(self, scenes: Sequence[Scene]) -> list[Answer]:
        conversations = []
        for scene in scenes:
            # With a uuid, vLLM does not hash the pixels again for every prompt.
            images = [
                {"type": "image_pil", "image_pil": picture.pixels, "uuid": picture.digest}
                for picture in scene.pictures
            ]
            conversations += [
                [{"role": "user", "content": [*images, {"type": "text", "text": prompt}]}]
                for prompt in scene.prompts
            ]
        results = self.llm.chat(
            conversations, self.sampling, use_tqdm=False, chat_template=self.model.chat_template
        )
        answers = [self._answer(result) for result in results]
        questions = (prompt for scene in scenes for prompt in scene.prompts)
        for question, answer in zip(questions, answers, strict=True):
            require_question(self.model.name, question, answer.prompt)
        return answers

    def _answer(self, result: Any) -> Answer:
        [output] = result.outputs
        if output.finish_reason not in ("stop", "length"):
            raise UserError(
                f"vLLM ended a request with {output.finish_reason!r}. See its log above."
            )
        count = len(output.token_ids) - (output.finish_reason == "stop")
        out_of_room = len(output.token_ids) < self.model.token_limit
        if output.finish_reason == "length" and out_of_room:
            raise UserError(
                f"A prompt of {len(result.prompt_token_ids)} tokens left no room for its answer. "
                f"Raise `engine_args.max_model_len` for {self.model.name}."
            )
        steps = output.logprobs[:count]
        return Answer(
            text=self.tokenizer.decode(output.token_ids[:count], skip_special_tokens=False),
            finish_reason=output.finish_reason,
            tokens=[
                self.tokenizer.decode([id_], skip_special_tokens=False)
                for id_ in output.token_ids[:count]
            ],
            log_yes=[_summed(step, self.yes) for step in steps],
            log_no=[_summed(step, self.no) for step in steps],
            prompt=result.prompt or self.tokenizer.decode(result.prompt_token_ids),
            prompt_tokens=len(result.prompt_token_ids),
            cached_tokens=result.num_cached_tokens,
        )


def _summed(reported: Mapping[int, Any], ids: Sequence[int]) -> float | None:
    """A partial sum would be a wrong number, so one unreported spelling makes it missing."""
    values = [reported[id_].logprob if id_ in reported else math.nan for id_ in ids]
    return float(np.logaddexp.reduce(values)) if ids and np.isfinite(values).all() else None
