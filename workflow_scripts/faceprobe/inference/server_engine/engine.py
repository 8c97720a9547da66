"""Sends requests through the official client, and sends them again where that can help."""

import json
import os
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from typing import Any, NamedTuple

import openai

from faceprobe.config.model_entries import merged
from faceprobe.config.models import Model, without_nulls
from faceprobe.core.conversations import Prompt, messages, transcript
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference.engine import Answer, Interrupted, PromptGroup, token_limit_for
from faceprobe.inference.pictures import data_url
from faceprobe.inference.server_engine.failures import Failure, SentImage, explain_failure, mask_key
from faceprobe.inference.server_engine.replies import VIA, Reply, no_answer, parse_reply
from faceprobe.tables.schemas import FAILED, FILTERED

LIMIT, OLDER_LIMIT = "max_completion_tokens", "max_tokens"
END_OF_TURN = 2  # A server may count this many tokens beyond its limit.
# By default, OpenRouter spreads requests over providers, which have other quantisations and may
# keep the faces.
OPENROUTER = {
    "provider": {"allow_fallbacks": False, "data_collection": "deny", "require_parameters": True}
}
VERSION_SUFFIX = r"(:latest|[-@]\d{4}(-?\d\d){0,2})?"  # A host may add a date to a model's name.
CONTINUES = "Every answer so far is stored, and the next run continues."


class ChatRequest(NamedTuple):
    images: list[SentImage]
    prompt: Prompt
    seed: int | None


class ServerEngine:
    device = "server"

    def __init__(self, model: Model) -> None:
        assert model.server
        self.model = model
        self.server = model.server
        self.key = os.environ.get(self.server.key_variable, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise UserError(f"{self.server.key_variable} holds characters that no key has.")
        self.top_logprobs = self.server.top_logprobs  # This falls to what the server allows.
        self.last_answer = time.monotonic()
        is_openrouter = self.server.host.endswith("openrouter.ai")
        self.defaults: dict[str, Any] = OPENROUTER if is_openrouter else {}
        self.limit_name = OLDER_LIMIT if is_openrouter else LIMIT
        self.served_as: str | None = None
        # This is the self-test's first request, once the server has answered the whole test.
        self.known_good: ChatRequest | None = None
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

    def answer(self, groups: Sequence[PromptGroup]) -> list[Answer]:
        """Asks the prompts in threads. An error stops the rest, and raises `Interrupted`."""
        errors: list[UserError] = []

        def ask_unless_stopped(request: ChatRequest) -> Answer | None:
            if errors:
                return None
            try:
                return self._answer(request)
            except UserError as error:
                errors.append(error)
                return None

        futures = []
        first_request = self.known_good
        with ThreadPoolExecutor(self.server.concurrency) as threads:
            for group in groups:
                requests = self._requests(group)
                futures += [threads.submit(ask_unless_stopped, request) for request in requests]
                first_request = first_request or requests[0]
        answers = [future.result() for future in futures]
        if errors:
            raise Interrupted(f"{errors[0]} {CONTINUES}", answers)
        self.known_good = first_request
        return [answer for answer in answers if answer is not None]

    def _requests(self, group: PromptGroup) -> list[ChatRequest]:
        """Returns a request for each prompt. Where the group has no seeds, each seed is None."""
        images = [
            SentImage(picture.name, data_url(picture, self.server.image_format))
            for picture in group.pictures
        ]
        return [
            ChatRequest(images, prompt, seed)
            for prompt, seed in zip_longest(group.prompts, group.seeds)
        ]

    def _answer(self, request: ChatRequest) -> Answer:
        """Returns the server's answer, or a failed answer if this request alone is at fault.

        That is so if the server still answers a request that it has answered before. Any other
        failure raises.
        """
        outcome = self._ask(request)
        if isinstance(outcome, Answer):
            return outcome
        options = self._options(request.prompt, request.seed)
        why = explain_failure(outcome, self.model, request.images, options, self.key)
        control = self.known_good if outcome.may_be_due_to_the_request else None
        if control and isinstance(self._ask(control), Answer):
            return no_answer(FAILED, transcript(request.prompt), why)
        raise UserError(why)

    def _ask(self, request: ChatRequest) -> Answer | Failure:
        """Sends a request until it is answered or filtered, or nothing more can help.

        This waits out a rate limit, changes a parameter that the server refuses, and retries a
        success that holds no answer. The client itself retries what fails by its HTTP status.
        """
        began = time.monotonic()
        retries_left = self.server.retries
        while True:
            options = self._options(request.prompt, request.seed)
            outcome = self._post(request.images, request.prompt, options)
            if isinstance(outcome, Reply):
                self.last_answer = time.monotonic()
                self._require_one_model(outcome.answer.served_as)
                if self._keeps_the_limit(outcome, options):
                    return outcome.answer
                continue
            if outcome.is_filtered:
                return no_answer(FILTERED, transcript(request.prompt))
            waited = time.monotonic() - max(began, self.last_answer)
            if outcome.pause and waited + outcome.pause <= self.server.quota_wait:
                time.sleep(outcome.pause)
            elif self._adapt_to(outcome, options):
                continue
            elif outcome.in_a_success and retries_left:
                retries_left -= 1
            else:
                return outcome

    def _adapt_to(self, failure: Failure, options: dict[str, Any]) -> bool:
        """Changes the parameter that a failure names, and returns whether to ask again."""
        if failure.is_about_logprobs and self._ask_for_fewer_logprobs(failure, options):
            return True
        return failure.is_about_the_limits_name and self._rename_the_limit(options)

    def _require_one_model(self, served_as: str | None) -> None:
        """Raises unless a reply names the model that was asked for, just as earlier replies did."""
        self._require_the_checkpoint(served_as)
        self.served_as = self.served_as or served_as
        if served_as and served_as != self.served_as:
            raise UserError(
                f"The server of {self.model.name} answered as {self.served_as!r}, and then as "
                f"{served_as!r}. Name one exact version as its `checkpoint`, or with OpenRouter "
                "one provider in `engine_args.provider.order`."
            )

    def _require_the_checkpoint(self, served_as: str | None) -> None:
        """Raises if a reply names another model than the checkpoint or `server.served_as`.

        llama.cpp and LM Studio answer for any name, with whichever model they have loaded.
        """
        name, _, _ = (served_as or "").partition(VIA)
        asked = self.model.checkpoint
        is_as_asked = re.fullmatch(re.escape(asked) + VERSION_SUFFIX, name, re.IGNORECASE)
        if name and not is_as_asked and name != self.server.served_as:
            raise UserError(
                f"The server of {self.model.name} was asked for {asked!r}, and answered as "
                f"{name!r}. Load that model there. Only if this is its name for that model, set "
                f"`server.served_as: {json.dumps(name)}`."
            )

    def _keeps_the_limit(self, reply: Reply, options: dict[str, Any]) -> bool:
        """Tells whether a reply is within the request's limit on tokens.

        If it is not, the limit gets its older name for the next attempt. Where that would change
        nothing, this raises.
        """
        limit = options.get(OLDER_LIMIT) or options.get(LIMIT)
        if not limit or reply.min_tokens <= limit + END_OF_TURN:
            return True
        if self._rename_the_limit(options):
            return False
        raise UserError(
            f"The server of {self.model.name} ignores the limit on tokens: an answer had "
            f"{reply.min_tokens:,} under a limit of {limit:,}. If it reasons, give it "
            f"`thinking_tokens`. To ask with no limit, set `engine_args: {{{LIMIT}: null}}`."
        )

    def _rename_the_limit(self, options: dict[str, Any]) -> bool:
        """Switches to the older name for the limit on tokens, which is all that Ollama knows.

        It returns False if the request did not have the newer name, or the user set that.
        """
        if LIMIT not in options or LIMIT in self.model.engine_args:
            return False
        self.limit_name = OLDER_LIMIT
        return True

    def _options(self, prompt: Prompt, seed: int | None) -> dict[str, Any]:
        """Returns a request's parameters. The model's `engine_args` override or remove ours."""
        options: dict[str, Any] = {"temperature": 0}
        if self.model.sampling:
            options = self.model.sampling.parameters | {"seed": seed}
            if options["top_p"] == 1:  # Claude refuses any `top_p` beside a temperature.
                del options["top_p"]
        if LIMIT not in self.model.engine_args:
            limit = token_limit_for(prompt, self.model.token_limit, self.model.thinking_tokens)
            options[self.limit_name] = limit
        if top := self.top_logprobs:
            options |= {"logprobs": True, "top_logprobs": top}
        if variables := without_nulls(self.model.chat_template_kwargs):
            options["chat_template_kwargs"] = variables
        return without_nulls(options | merged(self.defaults, self.model.engine_args))

    def _post(
        self, images: list[SentImage], prompt: Prompt, options: dict[str, Any]
    ) -> Reply | Failure:
        """Makes one call of the client, and returns the parsed reply or how the call failed."""
        parts: list[Any] = [
            {"type": "image_url", "image_url": {"url": image.url}} for image in images
        ]
        try:
            response = self.client.chat.completions.with_raw_response.create(
                model=self.model.checkpoint,
                messages=messages(prompt, parts),
                extra_body=options,
            )
        except openai.APIError as error:
            return Failure.of_error(error)
        body = mask_key(response.text, self.key)
        return parse_reply(body, transcript(prompt)) or Failure.of_success(body)

    def _ask_for_fewer_logprobs(self, failure: Failure, options: dict[str, Any]) -> bool:
        """Lowers `top_logprobs` to the largest smaller number that the failure names, or to 0.

        It returns False if the request asked for none, or the user set the number.
        """
        asked = options.get("top_logprobs")
        if not asked or "top_logprobs" in self.model.engine_args:
            return False
        named = [int(number) for number in re.findall(r"(?<![\w.])\d{1,2}\b", failure.body)]
        fewer = max((number for number in named if number < asked), default=0)
        if fewer < self.top_logprobs:  # Another thread may have lowered it already.
            self.top_logprobs = fewer
            outcome = f"the {fewer} likeliest tokens" if fewer else "no odds"
            said = failure.quoted(self.key)
            say(f"Warning: {self.model.name} is asked for {outcome}, since its server said: {said}")
        return True
