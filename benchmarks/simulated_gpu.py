"""For vLLM: an executor that waits for as long as an H100 would compute Qwen2.5-VL-7B's step.

It works while the scheduler plans the next step, as a GPU does. Every answer is "Yes." and the end.
"""

import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from vllm.v1.executor.uniproc_executor import UniProcExecutor
from vllm.v1.outputs import EMPTY_MODEL_RUNNER_OUTPUT, LogprobsLists, ModelRunnerOutput

RATE = 690e12  # FLOP/s: 70% of its peak in bfloat16.
# FLOPs: of a token, of a token for each one before it, of a request's logits, and of an image.
TOKEN, ATTENTION, LOGITS, IMAGE = 2 * 6.53e9, 4 * 3584 * 28, 2 * 3584 * 152_064, 7.7e12
SAID = [9454, 13, 151_645]


class SimulatedGpu(UniProcExecutor):  # type: ignore[misc]
    def _init_executor(self) -> None:
        super()._init_executor()
        self.gpu, self.free_at, self.busy = ThreadPoolExecutor(1), 0.0, 0.0
        self.requests: dict[str, tuple[int, list[int]]] = {}  # Its length, and its reported tokens.
        self.prompts: Counter[int] = Counter()  # A key is the hash of a prompt's tokens.
        self.last: Future[Any] = Future()

    def initialize_from_config(self, _: Any) -> None:
        """No cache is needed, and the CPU's attention refuses a GPU's size of block."""

    def compile_or_warm_up_model(self) -> None:
        pass

    def execute_model(self, step: Any, non_block: bool = False) -> Future[Any]:
        new, old = step.scheduled_new_reqs, step.scheduled_cached_reqs
        for each in new:
            reported = each.sampling_params.logprob_token_ids or []
            self.requests[each.req_id] = len(each.prompt_token_ids), reported
            self.prompts[hash(tuple(each.prompt_token_ids))] += 1
        before = {each.req_id: each.num_computed_tokens for each in new}
        before |= dict(zip(old.req_ids, old.num_computed_tokens, strict=True))
        counts, images = step.num_scheduled_tokens, step.scheduled_encoder_inputs.values()
        encoded = sum(map(len, images))
        flops = encoded * IMAGE + sum(
            LOGITS + count * (TOKEN + ATTENTION * (before[name] + count / 2))
            for name, count in counts.items()
        )
        self.free_at = max(self.free_at, time.monotonic()) + flops / RATE
        self.busy += flops / RATE
        done = {name: before[name] + count for name, count in counts.items()}
        self.last = self.gpu.submit(self._output, done, self.free_at)
        return self.last

    def sample_tokens(self, _: Any, non_block: bool = False) -> Future[Any]:
        return self.last

    def collective_rpc(self, method: Any, *arguments: Any, **options: Any) -> Any:
        if method == "totals":
            return [self.busy, time.process_time()]
        if method == "take_prompts":
            prompts, self.prompts = self.prompts, Counter()
            return list(prompts.items())
        return super().collective_rpc(method, *arguments, **options)

    def _output(self, done: dict[str, int], at: float) -> Any:
        names = list(done)
        steps = [done[name] - self.requests[name][0] for name in names]
        tokens = [SAID[min(step, 2) :][:1] if step >= 0 else [] for step in steps]
        ids = np.array(
            [[*(t or [0]), *self.requests[n][1]] for n, t in zip(names, tokens, strict=True)]
        )
        logprobs = LogprobsLists(ids, np.full(ids.shape, -2, np.float32), np.ones(len(ids), int))
        paths = {name: place for place, name in enumerate(names)}
        time.sleep(max(0, at - time.monotonic()))
        return (
            ModelRunnerOutput(names, paths, tokens, logprobs)
            if names
            else EMPTY_MODEL_RUNNER_OUTPUT
        )
