"""Sending requests through the official client, and sending them again where that can help."""

import json
import os
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from typing import Any

import openai

from faceprobe.config.models import Model, merged, without_nulls
from faceprobe.core.conversations import Prompt, messages, transcript
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference.engine import Answer, Interrupted, Scene, limit_for
from faceprobe.inference.pictures import data_url
from faceprobe.inference.server_engine.failures import Failure, SentImage, explained, masked
from faceprobe.inference.server_engine.replies import VIA, Reply, no_answer, reply_in
from faceprobe.tables.schemas import FAILED, FILTERED

LIMIT, OLDER_LIMIT = "max_completion_tokens", "max_tokens"
END_OF_TURN = 2  # Tokens that a server may count beyond its limit.
# By default it spreads requests over providers with other quantisations, which may keep the faces.
OPENROUTER = {
    "provider": {"allow_fallbacks": False, "data_collection": "deny", "require_parameters": True}
}
A_VERSION = r"(:latest|[-@]\d{4}(-?\d\d){0,2})?"  # A host may add its date to a model's name.
CONTINUES = "Every answer so far is stored, and the next run continues."

Request = tuple[list[SentImage], Prompt, int | None]  # With its seed.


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
        is_openrouter = self.server.host.endswith("openrouter.ai")
        self.defaults: dict[str, Any] = OPENROUTER if is_openrouter else {}
        self.limit_name = OLDER_LIMIT if is_openrouter else LIMIT
        self.served_as: str | None = None
        self.known_good: Request | None = None  # The first of the self-test, once that is over.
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

        def ask(request: Request) -> Answer | None:
            try:
                return None if failures else self._answer(request)
            except UserError as error:
                failures.append(error)
                return None

        with ThreadPoolExecutor(self.server.concurrency) as threads:
            jobs, first = [], self.known_good
            for scene in scenes:
                kind = self.server.image_format
                images = [SentImage(each.name, data_url(each, kind)) for each in scene.pictures]
                own = [(images, *each) for each in zip_longest(scene.prompts, scene.seeds)]
                jobs += [threads.submit(ask, request) for request in own]
                first = first or own[0]
        answers = [job.result() for job in jobs]
        if failures:
            raise Interrupted(f"{failures[0]} {CONTINUES}", answers)
        self.known_good = first
        return list(filter(None, answers))

    def _answer(self, request: Request) -> Answer:
        """A failure is the request's own if the server still answers one that it has before."""
        images, prompt, _ = request
        if isinstance(outcome := self._ask(request), Answer):
            return outcome
        why = explained(outcome, self.model, images, self._options(*request[1:]), self.key)
        control = self.known_good if outcome.may_be_the_requests_own else None
        if control and isinstance(self._ask(control), Answer):
            return no_answer(FAILED, transcript(prompt), why)
        raise UserError(why)

    def _ask(self, request: Request) -> Answer | Failure:
        """The client retries what fails by its status. A success that failed is retried here."""
        (images, prompt, seed), began, retries = request, time.monotonic(), self.server.retries
        while True:
            options = self._options(prompt, seed)
            outcome = self._post(images, prompt, options)
            if isinstance(outcome, Reply):
                self.last_answer = time.monotonic()
                if self._is_as_asked(outcome, options):
                    return outcome.answer
                continue
            if outcome.is_a_filters:
                return no_answer(FILTERED, transcript(prompt))
            waited = time.monotonic() - max(began, self.last_answer)
            if outcome.pause and waited + outcome.pause <= self.server.quota_wait:
                time.sleep(outcome.pause)
            elif self._adapt_to(outcome, options):
                continue
            elif outcome.in_a_success and retries:
                retries -= 1
            else:
                return outcome

    def _adapt_to(self, failure: Failure, options: dict[str, Any]) -> bool:
        """Whether its words showed another way to ask."""
        if failure.is_about_odds and self._ask_for_fewer_odds(failure, options):
            return True
        return failure.is_about_the_limits_name and self._rename_the_limit(options)

    def _is_as_asked(self, reply: Reply, options: dict[str, Any]) -> bool:
        """False if it is to be asked again."""
        name = reply.answer.served_as
        self._require_the_model(name)
        self.served_as = self.served_as or name
        if name and name != self.served_as:
            raise UserError(
                f"The server of {self.model.name} answered as {self.served_as!r}, and then as "
                f"{name!r}. Name one exact version as its `checkpoint`, or with OpenRouter one "
                "provider in `engine_args.provider.order`."
            )
        limit = options.get(OLDER_LIMIT) or options.get(LIMIT)
        if not limit or reply.length <= limit + END_OF_TURN:
            return True
        if self._rename_the_limit(options):
            return False
        raise UserError(
            f"The server of {self.model.name} ignores the limit on tokens: an answer had "
            f"{reply.length:,} under a limit of {limit:,}. If it reasons, give it "
            f"`thinking_tokens`. To ask with no limit, set `engine_args: {{{LIMIT}: null}}`."
        )

    def _require_the_model(self, served_as: str | None) -> None:
        """llama.cpp and LM Studio answer for any name, with whichever model they have loaded."""
        name, asked = (served_as or "").partition(VIA)[0], self.model.checkpoint
        is_as_asked = re.fullmatch(re.escape(asked) + A_VERSION, name, re.IGNORECASE)
        if name and not is_as_asked and name != self.server.served_as:
            raise UserError(
                f"The server of {self.model.name} was asked for {asked!r}, and answered as "
                f"{name!r}. Load that model there. Only if this is its name for that model, set "
                f"`server.served_as: {json.dumps(name)}`."
            )

    def _rename_the_limit(self, options: dict[str, Any]) -> bool:
        """Ollama knows only the older name. False where that would change nothing."""
        if LIMIT not in options or LIMIT in self.model.engine_args:
            return False
        self.limit_name = OLDER_LIMIT
        return True

    def _options(self, prompt: Prompt, seed: int | None) -> dict[str, Any]:
        options: dict[str, Any] = {"temperature": 0}
        if self.model.sampling:
            options = self.model.sampling.parameters | {"seed": seed}
            if options["top_p"] == 1:  # Claude refuses any beside a temperature.
                del options["top_p"]
        if LIMIT not in self.model.engine_args:
            limit = limit_for(prompt, self.model.token_limit, self.model.thinking_tokens)
            options[self.limit_name] = limit
        if top := self.top_logprobs:
            options |= {"logprobs": True, "top_logprobs": top}
        if variables := without_nulls(self.model.chat_template_kwargs):
            options["chat_template_kwargs"] = variables
        return without_nulls(options | merged(self.defaults, self.model.engine_args))

    def _post(
        self, images: list[SentImage], prompt: Prompt, options: dict[str, Any]
    ) -> Reply | Failure:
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
        return reply_in(text, transcript(prompt)) or Failure.of_success(text)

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
