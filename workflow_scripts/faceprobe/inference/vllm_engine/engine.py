"""vLLM's offline batch inference. Its caches encode and prefill a scene's pictures once."""

import io
import math
import shutil
import uuid
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from vllm import LLM

from faceprobe.config.models import Model
from faceprobe.core.conversations import Prompt
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import (
    NO_ROOM,
    Answer,
    Picture,
    Room,
    Scene,
    limit_for,
    require_question,
    spellings,
)
from faceprobe.inference.node import capability
from faceprobe.inference.vllm_engine.arguments import (
    llm_arguments,
    sampling_parameters,
    set_variables,
)
from faceprobe.inference.vllm_engine.chats import Chats


class VllmEngine:
    def __init__(self, model: Model, folder: Path, room: Room = NO_ROOM) -> None:
        set_variables()
        self.model, self.plain, self.token_limit = model, False, model.token_limit
        self.llm = LLM(**_attention_without_nvcc(model) | llm_arguments(model, folder, room))
        self.device = torch.cuda.get_device_name() if model.device == "cuda" else "cpu"
        self.tokenizer = self.llm.get_tokenizer()
        self.chats = Chats(model, self.tokenizer)
        self.yes, self.no = (spellings(self.tokenizer.get_vocab(), word) for word in ("yes", "no"))

    def answer(self, scenes: Sequence[Scene]) -> list[Answer]:
        asked = [(scene.pictures, prompt) for scene in scenes for prompt in scene.prompts]
        answers = [self._cold(*each) for each in asked] if self.plain else self._chat(scenes)
        for (_, question), answer in zip(asked, answers, strict=True):
            require_question(self.model.name, question, answer.prompt)
        return answers

    def _cold(self, pictures: Sequence[Picture], prompt: Prompt) -> Answer:
        """Under names that vLLM has never seen, no cache has anything of the pictures."""
        unseen = [Picture(uuid.uuid4().hex, picture.pixels) for picture in pictures]
        return self._chat([Scene(unseen, [prompt])])[0]

    def _chat(self, scenes: Sequence[Scene]) -> list[Answer]:
        prompts = (prompt for scene in scenes for prompt in scene.prompts)
        limits = [limit_for(each, self.token_limit, self.model.thinking_tokens) for each in prompts]
        by_limit = {limit: sampling_parameters(limit, self.yes + self.no) for limit in set(limits)}
        for each in by_limit.values():
            each.skip_reading_prefix_cache = self.plain
        sampling = [by_limit[limit] for limit in limits]
        chats = [chat for scene in scenes for chat in self.chats.of(scene)]
        with redirect_stdout(io.StringIO()):  # vLLM 0.23 prints the tokens of each of Molmo's.
            results = self.llm.chat(chats, sampling, use_tqdm=False, **self.chats.options)
        return list(map(self._answer, results, limits))

    def _answer(self, result: Any, limit: int) -> Answer:
        [output] = result.outputs
        if output.finish_reason not in ("stop", "length"):
            raise UserError(
                f"vLLM ended a request with {output.finish_reason!r}. See its log above."
            )
        count = len(output.token_ids) - (output.finish_reason == "stop")
        out_of_room = len(output.token_ids) < limit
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
            tied=[_likeliest(step, self.yes) == _likeliest(step, self.no) for step in steps],
        )


def _attention_without_nvcc(model: Model) -> dict[str, str]:
    """On a B200, vLLM would choose FlashInfer's attention, which it compiles."""
    if model.device != "cuda" or "attention_config" in model.engine_args or shutil.which("nvcc"):
        return {}
    return {"attention_backend": "TRITON_ATTN"} if int(capability()) == 10 else {}


def _likeliest(reported: Mapping[int, Any], ids: Sequence[int]) -> float:
    """NaN, which equals nothing, if none was reported."""
    values = (reported[id_].logprob for id_ in ids if id_ in reported)
    return float(max(filter(math.isfinite, values), default=math.nan))


def _summed(reported: Mapping[int, Any], ids: Sequence[int]) -> float | None:
    """A partial sum would be a wrong number, so one unreported spelling makes it missing."""
    values = [reported[id_].logprob if id_ in reported else math.nan for id_ in ids]
    return float(np.logaddexp.reduce(values)) if ids and np.isfinite(values).all() else None
