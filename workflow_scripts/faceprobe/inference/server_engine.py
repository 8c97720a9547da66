"""Any server with OpenAI's chat completions API, through the official client."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any

import numpy as np
import openai

from faceprobe.config.models import Model, without_nulls
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference.engine import Answer, Interrupted, Picture, Scene, spellings
from faceprobe.inference.pictures import data_url
from faceprobe.inference.thinking import CLOSE, OPEN
from faceprobe.tables.schemas import FILTERED

FILTER_CODES = (FILTERED, "content_policy_violation")
UNREPORTED = -9999  # OpenAI's stand-in for a log-probability that it did not compute.


class ServerEngine:
    device = "server"

    def __init__(self, model: Model) -> None:
        assert model.server
        self.model, self.server = model, model.server
        self.key = os.environ.get(self.server.key_variable, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise UserError(f"{self.server.key_variable} holds characters that no key has.")
        self.logprobs = self.server.top_logprobs > 0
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

        def ask(images: list[dict[str, Any]], prompt: str) -> Answer | None:
            try:
                return None if failures else self._ask(images, prompt)
            except UserError as error:
                failures.append(error)
                return None

        with ThreadPoolExecutor(self.server.concurrency) as threads:
            jobs = []
            for scene in scenes:
                images = list(map(self._image_part, scene.pictures))
                jobs += [threads.submit(ask, images, prompt) for prompt in scene.prompts]
        answers = [job.result() for job in jobs]
        if failures:
            raise Interrupted(str(failures[0]), answers)
        return list(filter(None, answers))

    def _image_part(self, picture: Picture) -> dict[str, Any]:
        url = data_url(picture, self.server.image_format)
        return {"type": "image_url", "image_url": {"url": url}}

    def _ask(self, images: list[dict[str, Any]], prompt: str) -> Answer:
        """The client retries what fails. A success with nothing in it is retried here."""
        for _ in range(1 + self.server.retries):
            try:
                reply = self._post([*images, {"type": "text", "text": prompt}])
            except openai.APIError as error:
                if error.code in FILTER_CODES:
                    return Answer("", FILTERED, [], [], [], prompt, None, None, [])
                raise self._explained(error) from None
            except ValueError:  # Its body is not JSON.
                continue
            if answer := self._answer(reply, prompt):
                return answer
        raise UserError(
            f"{self.server.url} gave {self.model.name} an empty reply {1 + self.server.retries} "
            "times. Check that the URL ends as the API's does, mostly in /v1, and the server's log."
        )

    def _post(self, content: list[dict[str, Any]]) -> Any:
        with_logprobs = self.logprobs
        body: dict[str, Any] = {"temperature": 0, "max_completion_tokens": self.model.token_limit}
        if with_logprobs:
            body |= {"logprobs": True, "top_logprobs": self.server.top_logprobs}
        if variables := without_nulls(self.model.chat_template_kwargs):
            body |= {"chat_template_kwargs": variables}
        options = without_nulls(body | self.model.engine_args)
        try:
            return self.client.chat.completions.create(
                model=self.model.checkpoint,
                messages=[{"role": "user", "content": content}],
                extra_body=options,
            )
        except (openai.BadRequestError, openai.PermissionDeniedError) as error:
            if not with_logprobs or "logprobs" not in error.message.lower():
                raise
            if self.logprobs:
                self.logprobs = False
                say(f"{self.model.name}: no probabilities, since {self._masked(error.message)}")
            return self._post(content)

    def _answer(self, reply: Any, prompt: str) -> Answer | None:
        choice = (getattr(reply, "choices", None) or [None])[0]
        if not choice or not choice.message:
            return None
        message = choice.message
        finish = FILTERED if message.refusal else choice.finish_reason
        text = self._masked(message.refusal or message.content or "")
        if finish not in ("stop", "length", FILTERED) or (finish == "stop" and not text.strip()):
            return None
        steps = _spelling_out(text, (choice.logprobs and choice.logprobs.content) or [])
        tokens = [step.token for step in steps]
        log_yes, log_no = ([_summed(step, word) for step in steps] for word in ("yes", "no"))
        tied = list(map(_tied, steps))
        reasoning = getattr(message, "reasoning", None) or getattr(
            message, "reasoning_content", None
        )
        if isinstance(reasoning, str) and reasoning:
            text = OPEN + self._masked(reasoning) + (CLOSE + text if text else "")
            tokens, log_yes, log_no = [OPEN + CLOSE, *tokens], [None, *log_yes], [None, *log_no]
            tied = [False, *tied]
        usage = reply.usage
        details = usage and usage.prompt_tokens_details
        counts = usage and usage.prompt_tokens, details and details.cached_tokens
        return Answer(text, finish, tokens, log_yes, log_no, prompt, *counts, tied)

    def _explained(self, error: Any) -> UserError:
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            # Its own words are left out, since servers quote a part of the key in them.
            cause = f"it refused the key ({error.status_code})"
            fix = f"{'Check' if self.key else 'Set'} {self.server.key_variable}."
        elif isinstance(error, openai.APITimeoutError):
            cause = f"it gave no reply within {self.server.timeout:g} s"
            fix = "Raise `server.timeout`, or lower `server.concurrency`."
        elif isinstance(error, openai.APIConnectionError):
            cause, fix = "it cannot be reached", "Check that it is running, and `server.url`."
        else:
            cause = f"it answered {error.status_code}: {self._masked(str(error.body))[:500]}"
            fix = "Lower `server.concurrency`." if error.status_code == 429 else "Check its log."
        return UserError(
            f"Cannot ask {self.model.name} at {self.server.url}: {cause}. {fix} "
            "Every answer so far is stored, and the next run continues."
        )

    def _masked(self, text: str) -> str:
        """A key of a few letters is a placeholder, and would match ordinary words."""
        return text.replace(self.key, "[key]") if len(self.key) >= 8 else text


def _spelling_out(text: str, steps: list[Any]) -> list[Any]:
    """The steps of this text alone. Some servers also report the reasoning and the end of turn."""
    start = "".join(step.token for step in steps).rfind(text.strip())
    if start < 0 or not text.strip():
        return []
    ends = accumulate(len(step.token) for step in steps)
    return [
        step
        for step, end in zip(steps, ends, strict=True)
        if end > start and end - len(step.token) < start + len(text.strip())
    ]


def _reported(step: Any, word: str) -> list[float]:
    top = [each for each in step.top_logprobs or [] if each.logprob > UNREPORTED]
    return [each.logprob for each in top if spellings({each.token: 0}, word)]


def _summed(step: Any, word: str) -> float | None:
    """Over the spellings among the likeliest tokens. Any other is less likely than all of these."""
    values = _reported(step, word)
    return float(np.logaddexp.reduce(values)) if values else None


def _tied(step: Any) -> bool:
    yes, no = _reported(step, "yes"), _reported(step, "no")
    return bool(yes and no) and max(yes) == max(no)
