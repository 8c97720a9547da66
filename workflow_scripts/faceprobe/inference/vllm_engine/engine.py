"""vLLM's offline engine, kept busy. Its caches encode and prefill a scene's pictures once."""

import math
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.inference.ahead import ahead
from faceprobe.inference.engine import (
    NO_ROOM,
    Answer,
    Finished,
    Picture,
    Room,
    Scene,
    digit_spellings,
    is_a_digit,
    limit_for,
    spellings,
)
from faceprobe.inference.node import capability
from faceprobe.inference.vllm_engine import molmo
from faceprobe.inference.vllm_engine.arguments import (
    llm_arguments,
    sampling_parameters,
    set_variables,
)
from faceprobe.inference.vllm_engine.launching import launch
from faceprobe.inference.vllm_engine.merging import with_adapter_merged
from faceprobe.inference.vllm_engine.rendering import Input, Rendering

# The queue is topped up to either of these. The pictures' tensors take tens of megabytes each.
MOST_REQUESTS, MOST_PICTURES = 1024, 96
RENDERED_AHEAD = 6  # scenes
SECONDS_BETWEEN_PARTS = 5


class Request(NamedTuple):
    inputs: Input
    limit: int  # Of its answer's tokens.
    pictures: int  # Its scene's, if it is the last of that.
    seed: int | None
    digits: bool


class VllmEngine:
    def __init__(self, model: Model, folder: Path, room: Room = NO_ROOM) -> None:
        set_variables()
        self.model, self.plain, self.token_limit = model, False, model.token_limit
        with with_adapter_merged(model, folder) as weights:
            arguments = _attention_without_nvcc(model) | llm_arguments(model, weights, room)
            self.llm = launch(model.name, arguments)
        self.device = torch.cuda.get_device_name() if model.device == "cuda" else "cpu"
        self.tokenizer, self.rendering = self.llm.get_tokenizer(), Rendering(model, self.llm)
        if model.correction_in_force(self.llm.model_config.hf_config.to_dict()):
            patch_token = self.tokenizer.get_vocab()[molmo.PATCH_TOKEN]
            self.llm.collective_rpc("add_patch_embedding", args=(patch_token,))
        self.yes, self.no = (spellings(self.tokenizer.get_vocab(), word) for word in ("yes", "no"))
        self.digits = digit_spellings(self.tokenizer.get_vocab())
        self.sampling = lru_cache(sampling_parameters)
        self.decoded = lru_cache(maxsize=2**16)(self._decode)
        self.serial = count()

    @property
    def pictures_kept(self) -> int:
        tokens = self.llm.llm_engine.vllm_config.scheduler_config.encoder_cache_size
        return int(tokens // self.rendering.picture_tokens)

    def check_pair_features(self) -> None:
        """vLLM keeps its features in its own processes, where they cannot be compared."""

    def answer(self, scenes: Sequence[Scene]) -> list[Answer]:
        answers = {place: each for part in self.stream(scenes) for place, each in part.items()}
        return [answers[place] for place in range(len(answers))]

    def stream(self, scenes: Iterable[Scene]) -> Iterator[Finished]:
        core, finished, due = self.llm.llm_engine, {}, time.monotonic() + SECONDS_BETWEEN_PARTS
        queued: dict[str, tuple[int, Request]] = {}
        most, pictures, places = 1 if self.plain else MOST_REQUESTS, 0, count()
        shown = _unseen(scenes) if self.plain else scenes
        # One thread renders, in order: vLLM's two caches of pixels must see the same sequence.
        with closing(ahead(self._requests, shown, RENDERED_AHEAD)) as rendered:
            while True:
                while len(queued) < most and pictures < MOST_PICTURES:
                    if not (requests := next(rendered, None)):
                        break
                    queued |= {self._add(each): (next(places), each) for each in requests}
                    pictures += requests[-1].pictures
                if not queued:
                    break
                for result in core.step():
                    place, request = queued.pop(result.request_id)
                    finished[place] = self._answer(result, request)
                    pictures -= request.pictures
                if finished and time.monotonic() > due:
                    yield finished
                    finished, due = {}, time.monotonic() + SECONDS_BETWEEN_PARTS
        yield finished

    def _requests(self, scene: Scene) -> list[Request]:
        limits = [limit_for(p, self.token_limit, self.model.thinking_tokens) for p in scene.prompts]
        pictures = [0] * (len(limits) - 1) + [len(scene.pictures)]
        seeds: Iterable[int | None] = scene.seeds or repeat(None)
        inputs = self.rendering.inputs(scene)
        return list(map(Request, inputs, limits, pictures, seeds, repeat(scene.digits)))

    def _add(self, request: Request) -> str:
        reported = (*self.yes, *self.no, *chain(*self.digits if request.digits else ()))
        drawn = {}
        if self.model.sampling and request.seed is not None:
            drawn = self.model.sampling.parameters | {"seed": request.seed}
        sampling = self.sampling(request.limit, reported, self.plain, **drawn)
        self.llm.llm_engine.add_request(name := f"{next(self.serial)}f", request.inputs, sampling)
        return name

    def _decode(self, *tokens: int) -> str:
        return str(self.tokenizer.decode(list(tokens), skip_special_tokens=False))

    def _answer(self, result: Any, request: Request) -> Answer:
        [output] = result.outputs
        if output.finish_reason not in ("stop", "length"):
            raise UserError(
                f"vLLM ended a request with {output.finish_reason!r}. See its log above."
            )
        length = len(output.token_ids) - (output.finish_reason == "stop")
        out_of_room = len(output.token_ids) < request.limit
        if output.finish_reason == "length" and out_of_room:
            raise UserError(
                f"A prompt of {len(result.prompt_token_ids)} tokens left no room for its answer. "
                f"Raise `engine_args.max_model_len` for {self.model.name}."
            )
        steps, tokens = output.logprobs[:length], list(map(self.decoded, output.token_ids[:length]))
        at_digits = (step for step, token in zip(steps, tokens, strict=True) if is_a_digit(token))
        return Answer(
            text=self.decoded(*output.token_ids[:length]),
            finish_reason=output.finish_reason,
            tokens=tokens,
            log_yes=[_summed(step, self.yes) for step in steps],
            log_no=[_summed(step, self.no) for step in steps],
            prompt=result.prompt or self.tokenizer.decode(result.prompt_token_ids),
            prompt_tokens=len(result.prompt_token_ids),
            cached_tokens=result.num_cached_tokens,
            tied=[_likeliest(step, self.yes) == _likeliest(step, self.no) for step in steps],
            log_digits=[
                [_summed(step, ids) for ids in self.digits]
                for step in (at_digits if request.digits else ())
            ],
        )


def _unseen(scenes: Iterable[Scene]) -> Iterator[Scene]:
    """Each prompt alone, with its pictures under names of which no cache has anything."""
    for scene in scenes:
        for place, prompt in enumerate(scene.prompts):
            pictures = [Picture(uuid.uuid4().hex, each.pixels) for each in scene.pictures]
            yield Scene(pictures, [prompt], scene.seeds[place : place + 1], scene.digits)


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
    return float(np.logaddexp.reduce(values)) if ids and math.isfinite(sum(values)) else None
