"""Sending requests through the official client, and sending them again where that can help."""

import os
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from typing import Any

import openai

from faceprobe.config.models import Model, without_nulls
from faceprobe.core.conversations import Prompt, messages, transcript
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference.engine import Answer, Interrupted, Scene, limit_for
from faceprobe.inference.pictures import data_url
from faceprobe.inference.server_engine.failures import Failure, SentImage, explained, masked
from faceprobe.inference.server_engine.replies import answer_in, filtered

QUOTA_PAUSE = 5.0  # seconds


class ServerEngine:
    device = "server"

    def __init__(self, model: Model) -> None:
        assert model.server
        self.model, self.server = model, model.server
        self.key = os.environ.get(self.server.key_variable, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise UserError(f"{self.server.key_variable} holds characters that no key has.")
        self.top_logprobs = self.server.top_logprobs  # Lowered to what the server gives.
        self.last_answer = time.monotonic()
        self.client = openai.OpenAI(
            base_url=self.server.url,
            api_key=self.key or "none",
            timeout=self.server.timeout,
            max_retries=self.server.retries,  # The client backs off, and honours Retry-After.
            # A redirect, or a proxy for this machine's own server, would take the faces elsewhere.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=not self.server.is_local
            ),
        )

    def answer(self, scenes: Sequence[Scene]) -> list[Answer]:
        failures: list[UserError] = []

        def ask(images: list[SentImage], prompt: Prompt, seed: int | None) -> Answer | None:
            try:
                return None if failures else self._ask(images, prompt, seed)
            except UserError as error:
                failures.append(error)
                return None

        with ThreadPoolExecutor(self.server.concurrency) as threads:
            jobs = []
            for scene in scenes:
                kind = self.server.image_format
                images = [SentImage(each.name, data_url(each, kind)) for each in scene.pictures]
                asked = zip_longest(scene.prompts, scene.seeds)
                jobs += [threads.submit(ask, images, prompt, seed) for prompt, seed in asked]
        answers = [job.result() for job in jobs]
        if failures:
            raise Interrupted(str(failures[0]), answers)
        return list(filter(None, answers))

    def _ask(self, images: list[SentImage], prompt: Prompt, seed: int | None) -> Answer:
        """The client retries what fails by its status. A success that failed is retried here."""
        began, retries = time.monotonic(), self.server.retries
        while True:
            options = self._options(prompt, seed)
            outcome = self._post(images, prompt, options)
            if isinstance(outcome, Answer):
                self.last_answer = time.monotonic()
                return outcome
            if outcome.is_a_filters:
                return filtered(transcript(prompt))
            waited = time.monotonic() - max(began, self.last_answer)
            if outcome.is_a_quota and waited < self.server.quota_wait:
                time.sleep(min(QUOTA_PAUSE, self.server.quota_wait))
            elif outcome.is_about_odds and self._ask_for_fewer_odds(outcome, options):
                continue
            elif outcome.in_a_success and retries:
                retries -= 1
            else:
                raise explained(outcome, self.model, images, options, self.key)

    def _options(self, prompt: Prompt, seed: int | None) -> dict[str, Any]:
        options: dict[str, Any] = {"temperature": 0}
        if self.model.sampling and seed is not None:
            options = self.model.sampling.parameters | {"seed": seed}
        options["max_completion_tokens"] = limit_for(
            prompt, self.model.token_limit, self.model.thinking_tokens
        )
        if top := self.top_logprobs:
            options |= {"logprobs": True, "top_logprobs": top}
        if variables := without_nulls(self.model.chat_template_kwargs):
            options["chat_template_kwargs"] = variables
        return without_nulls(options | self.model.engine_args)

    def _post(
        self, images: list[SentImage], prompt: Prompt, options: dict[str, Any]
    ) -> Answer | Failure:
        content: list[Any] = [{"type": "image_url", "image_url": {"url": i.url}} for i in images]
        try:
            response = self.client.chat.completions.with_raw_response.create(
                model=self.model.checkpoint,
                messages=messages(prompt, content),
                extra_body=options,
            )
        except openai.APIError as error:
            return Failure.of_error(error)
        text = masked(response.text, self.key)
        return answer_in(text, transcript(prompt)) or Failure.of_success(text)

    def _ask_for_fewer_odds(self, failure: Failure, options: dict[str, Any]) -> bool:
        """As many as its message names, or else none. False where that would change nothing."""
        asked = options.get("top_logprobs")
        if not asked or "top_logprobs" in self.model.engine_args:
            return False
        named = [int(number) for number in re.findall(r"(?<![\w.])\d{1,2}\b", failure.words)]
        fewer = max((number for number in named if number < asked), default=0)
        if fewer < self.top_logprobs:
            self.top_logprobs = fewer
            outcome = f"the {fewer} likeliest tokens" if fewer else "no odds"
            said = failure.quoted(self.key)
            say(f"Warning: {self.model.name} is asked for {outcome}, since its server said: {said}")
        return True
