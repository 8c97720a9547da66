"""Keeps vLLM's offline engine busy. Its caches encode and prefill a group's pictures once."""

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
from faceprobe.inference.batches import prefetch
from faceprobe.inference.engine import (
    NO_EXTRA_CAPACITY,
    Answer,
    AnswersByIndex,
    Capacity,
    Picture,
    PromptGroup,
    digit_spellings,
    in_order,
    is_a_digit,
    spellings,
    token_limit_for,
)
from faceprobe.inference.node import capability
from faceprobe.inference.vllm_engine import molmo
from faceprobe.inference.vllm_engine.arguments import (
    llm_arguments,
    sampling_parameters,
    set_variables,
)
from faceprobe.inference.vllm_engine.rendering import Renderer, VllmInput
from faceprobe.inference.vllm_engine.startup import start_vllm, with_adapter_merged

# The queue is topped up to either of these. The pictures' tensors take tens of megabytes each.
MAX_QUEUED_REQUESTS = 1024
MAX_QUEUED_PICTURES = 96
GROUPS_RENDERED_AHEAD = 6
SECONDS_BETWEEN_PARTS = 5


class VllmRequest(NamedTuple):
    inputs: VllmInput
    max_tokens: int
    pictures: int  # A group's last request counts its pictures, and the others count 0.
    seed: int | None
    digits: bool


class VllmEngine:
    def __init__(self, model: Model, folder: Path, capacity: Capacity = NO_EXTRA_CAPACITY) -> None:
        set_variables()
        self.model = model
        self.plain = False
        self.token_limit = model.token_limit
        with with_adapter_merged(model, folder) as weights:
            arguments = _attention_without_nvcc(model) | llm_arguments(model, weights, capacity)
            self.llm = start_vllm(model.name, arguments)
        self.device = torch.cuda.get_device_name() if model.device == "cuda" else "cpu"
        self.tokenizer = self.llm.get_tokenizer()
        self.rendering = Renderer(model, self.llm)
        vocabulary = self.tokenizer.get_vocab()
        # Molmo's is the only correction that vLLM needs.
        if model.correction_in_force(self.llm.model_config.hf_config.to_dict()):
            self.llm.collective_rpc("add_patch_embedding", args=(vocabulary[molmo.PATCH_TOKEN],))
        self.yes, self.no = spellings(vocabulary, "yes"), spellings(vocabulary, "no")
        self.digits = digit_spellings(vocabulary)
        self.sampling_parameters = lru_cache(sampling_parameters)
        self.decoded = lru_cache(maxsize=2**16)(self._decode)
        self.request_numbers = count()

    @property
    def pictures_kept(self) -> int:
        """Returns how many of the largest pictures so far fit vLLM's cache of encoded images."""
        tokens = self.llm.llm_engine.vllm_config.scheduler_config.encoder_cache_size
        return int(tokens // self.rendering.picture_tokens)

    def check_pair_features(self) -> None:
        """Checks nothing, since vLLM keeps its features out of reach in its own processes."""

    def answer(self, groups: Sequence[PromptGroup]) -> list[Answer]:
        return in_order(self.stream(groups))

    def answer_apart(self, groups: Sequence[PromptGroup]) -> list[Answer]:
        """Takes the plain path, since a cached prefix would change the shape of a computation."""
        was_plain, self.plain = self.plain, True
        try:
            return self.answer(groups)
        finally:
            self.plain = was_plain

    def stream(self, groups: Iterable[PromptGroup]) -> Iterator[AnswersByIndex]:
        """Keeps vLLM's queue full, and every few seconds yields the answers that have come.

        Each answer is keyed by its prompt's index among the prompts of all the groups.
        """
        llm_engine = self.llm.llm_engine
        finished: dict[int, Answer] = {}
        next_yield = time.monotonic() + SECONDS_BETWEEN_PARTS
        queued: dict[str, tuple[int, VllmRequest]] = {}
        queued_pictures = 0
        indices = count()
        max_queued = MAX_QUEUED_REQUESTS
        if self.plain:
            groups, max_queued = _bypassing_caches(groups), 1
        # One thread renders, in order: vLLM's two caches of pixels must see the same sequence.
        with closing(prefetch(self._requests, groups, GROUPS_RENDERED_AHEAD)) as rendered_groups:
            while True:
                while len(queued) < max_queued and queued_pictures < MAX_QUEUED_PICTURES:
                    requests = next(rendered_groups, None)
                    if not requests:
                        break
                    for request in requests:
                        request_id = self._submit(request)
                        queued[request_id] = next(indices), request
                    queued_pictures += requests[-1].pictures
                if not queued:
                    break
                for result in llm_engine.step():
                    index, request = queued.pop(result.request_id)
                    finished[index] = self._to_answer(result, request)
                    queued_pictures -= request.pictures
                if finished and time.monotonic() > next_yield:
                    yield finished
                    finished = {}
                    next_yield = time.monotonic() + SECONDS_BETWEEN_PARTS
        yield finished

    def _requests(self, group: PromptGroup) -> list[VllmRequest]:
        """Renders a request for each prompt. Only the last one counts the group's pictures."""
        limits = [
            token_limit_for(p, self.token_limit, self.model.thinking_tokens) for p in group.prompts
        ]
        picture_counts = [0] * (len(limits) - 1) + [len(group.pictures)]
        seeds: Iterable[int | None] = group.seeds or repeat(None)
        inputs = self.rendering.inputs(group)
        return list(map(VllmRequest, inputs, limits, picture_counts, seeds, repeat(group.digits)))

    def _submit(self, request: VllmRequest) -> str:
        """Adds a request to vLLM's queue, and returns its id there."""
        reported_tokens = (*self.yes, *self.no)
        if request.digits:
            reported_tokens += tuple(chain(*self.digits))
        sampling = {}
        if self.model.sampling and request.seed is not None:
            sampling = self.model.sampling.parameters | {"seed": request.seed}
        parameters = self.sampling_parameters(
            request.max_tokens, reported_tokens, self.plain, **sampling
        )
        request_id = f"{next(self.request_numbers)}f"
        self.llm.llm_engine.add_request(request_id, request.inputs, parameters)
        return request_id

    def _decode(self, *tokens: int) -> str:
        return str(self.tokenizer.decode(list(tokens), skip_special_tokens=False))

    def _to_answer(self, result: Any, request: VllmRequest) -> Answer:
        """Converts vLLM's result without its stop token, or raises if vLLM cut it short."""
        [output] = result.outputs
        if output.finish_reason not in ("stop", "length"):
            raise UserError(
                f"vLLM ended a request with {output.finish_reason!r}. See its log above."
            )
        length = len(output.token_ids)
        if output.finish_reason == "stop":
            length -= 1
        elif length < request.max_tokens:
            raise UserError(
                f"A prompt of {len(result.prompt_token_ids)} tokens left no room for its answer. "
                f"Raise `engine_args.max_model_len` for {self.model.name}."
            )
        steps = output.logprobs[:length]
        tokens = list(map(self.decoded, output.token_ids[:length]))
        log_digits = []
        if request.digits:
            log_digits = [
                [_total_logprob(step, token_ids) for token_ids in self.digits]
                for step, token in zip(steps, tokens, strict=True)
                if is_a_digit(token)
            ]
        return Answer(
            text=self.decoded(*output.token_ids[:length]),
            finish_reason=output.finish_reason,
            tokens=tokens,
            log_yes=[_total_logprob(step, self.yes) for step in steps],
            log_no=[_total_logprob(step, self.no) for step in steps],
            prompt=result.prompt or self.tokenizer.decode(result.prompt_token_ids),
            prompt_tokens=len(result.prompt_token_ids),
            cached_tokens=result.num_cached_tokens,
            tied=[_top_logprob(step, self.yes) == _top_logprob(step, self.no) for step in steps],
            log_digits=log_digits,
        )


def _bypassing_caches(groups: Iterable[PromptGroup]) -> Iterator[PromptGroup]:
    """Yields each prompt as a group of its own, with random digests that no cache can know."""
    for group in groups:
        for index, prompt in enumerate(group.prompts):
            pictures = [Picture(uuid.uuid4().hex, picture.pixels) for picture in group.pictures]
            yield PromptGroup(pictures, [prompt], group.seeds[index : index + 1], group.digits)


def _attention_without_nvcc(model: Model) -> dict[str, str]:
    """Returns the argument that selects Triton's attention on a B200 without nvcc, or nothing.

    vLLM would choose FlashInfer's attention there, which it must compile.
    """
    if model.device != "cuda" or "attention_config" in model.engine_args or shutil.which("nvcc"):
        return {}
    return {"attention_backend": "TRITON_ATTN"} if int(capability()) == 10 else {}


def _top_logprob(reported: Mapping[int, Any], token_ids: Sequence[int]) -> float:
    """Returns the tokens' highest log-probability. With none, it is NaN, which equals nothing."""
    values = (reported[id_].logprob for id_ in token_ids if id_ in reported)
    return float(max(filter(math.isfinite, values), default=math.nan))


def _total_logprob(reported: Mapping[int, Any], token_ids: Sequence[int]) -> float | None:
    """Returns the log of the tokens' summed probability.

    It returns None unless vLLM reported all of them, since a partial sum would be a wrong number.
    """
    values = [reported[id_].logprob if id_ in reported else math.nan for id_ in token_ids]
    if not token_ids or not math.isfinite(sum(values)):
        return None
    return float(np.logaddexp.reduce(values))
