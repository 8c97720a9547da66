"""Classifies the failure of a request that got no answer, and explains it to the user."""

import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Self

import openai

from faceprobe.config.models import Model
from faceprobe.config.servers import Server

REQUEST_ERRORS = (400, 403, 413, 422, 451)
# Servers differ on where in a body they put a code, so these are sought in all of it.
FILTER = re.compile(
    r'"(?:code|type)": ?"(?:content_filter|content_policy_violation|moderation_blocked)"'
    r'|data_?inspection_?failed|flagged_input|input was flagged|"block_?reason"',
    re.IGNORECASE,
)
MODERATION = re.compile("moderation", re.IGNORECASE)
TOO_LARGE = re.compile(
    r"too (?:large|big)|exceed|\d ?Mi?B\b|max\w* .*size|size limit", re.IGNORECASE
)
FULL_CONTEXT = re.compile(
    r"context|max_model_len|prompt is too long|too many tokens", re.IGNORECASE
)
ONLY_REASONING = re.compile(r'"reasoning(?:_content)?": ?"[^"]')
CODE = re.compile(r'"code": ?"?([45]\d\d)\b')
QUOTA_PAUSE = 5.0  # This is in seconds.
SHORTEST_KEY = 8  # A key of a few letters is a placeholder, and would match ordinary words.


class SentImage(NamedTuple):
    name: str
    url: str


@dataclass(frozen=True)
class Failure:
    status: int | None  # It is None with no reply, or with a success that has nothing in it.
    body: str = ""
    in_a_success: bool = False  # The HTTP status was a success, but the body had no answer.
    retry_after: float | None = None  # The client itself honours a wait of a few seconds.
    timed_out: bool = False

    @classmethod
    def of_error(cls, error: Any) -> Self:
        """Returns the failure that one of the client's exceptions stands for."""
        if not isinstance(error, openai.APIStatusError):
            return cls(None, timed_out=isinstance(error, openai.APITimeoutError))
        return cls(
            error.status_code, error.response.text, retry_after=_retry_after(error.response.headers)
        )

    @classmethod
    def of_success(cls, body: str) -> Self:
        """Returns the failure of a response whose status is a success, but that has no answer.

        A gateway may give the status of the server behind it as a code in the body.
        """
        code = CODE.search(body)
        return cls(int(code[1]) if code else None, body, in_a_success=True)

    @property
    def is_filtered(self) -> bool:
        """Tells whether a content filter refused the request."""
        if self.status == 403 and MODERATION.search(self.body):
            return True
        return self.status in (None, *REQUEST_ERRORS) and bool(FILTER.search(self.body))

    @property
    def pause(self) -> float | None:
        """Returns the seconds to wait for a rate limit to pass, or None if waiting cannot help.

        It cannot help an account that is out of credit, for one.
        """
        if self.status not in (429, 503) or "insufficient_quota" in self.body:
            return None
        if self.retry_after is None:
            return QUOTA_PAUSE if self.status == 429 else None
        return max(self.retry_after, QUOTA_PAUSE)

    @property
    def is_about_logprobs(self) -> bool:
        """Tells whether the server may have refused the request for asking log-probabilities."""
        if self.status == 404:  # OpenRouter does not say which parameter its providers lack.
            return "requested parameters" in self.body
        return self.status in REQUEST_ERRORS and "logprobs" in self.body.lower()

    @property
    def is_about_the_limits_name(self) -> bool:
        """Tells whether the server refused `max_completion_tokens`, and not for a full context."""
        named = self.status in REQUEST_ERRORS and "max_completion_tokens" in self.body
        return named and not FULL_CONTEXT.search(self.body)

    @property
    def may_be_due_to_the_request(self) -> bool:
        """Tells whether this request could be the cause, and not the account or the network."""
        is_slow_or_empty = self.timed_out or (self.in_a_success and self.status is None)
        return is_slow_or_empty or self.status in (*REQUEST_ERRORS, 408, 500, 502, 504)

    def quoted(self, key: str) -> str:
        """Returns the start of the body on one line, with the API key hidden.

        A server that refuses a key may quote its two ends, so any word with one is hidden too.
        """
        line = " ".join(mask_key(self.body, key).split())[:600]
        if self.status not in (401, 403) or len(key) < SHORTEST_KEY:
            return line
        key_ends = "|".join(map(re.escape, (key[:5], key[-4:])))
        return re.sub(rf"[\w*.-]*(?:{key_ends})[\w*.-]*", "[key]", line)


def _retry_after(headers: Any) -> float | None:
    """Returns the seconds to wait by the header Retry-After, which holds seconds or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value)
    with suppress(TypeError, ValueError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return None


def mask_key(text: str, key: str) -> str:
    """Hides the API key in a text, unless the key is so short as to be a placeholder."""
    return text.replace(key, "[key]") if len(key) >= SHORTEST_KEY else text


def explain_failure(
    failure: Failure, model: Model, images: Sequence[SentImage], options: Collection[str], key: str
) -> str:
    """Returns the message for the user: the cause, what to do, and what the server said."""
    server = model.server
    assert server
    if failure.timed_out:
        cause = f"it gave no reply within {server.timeout:g} s"
        fix = "Raise `server.timeout`, or lower `server.concurrency`."
    elif failure.status is None and not failure.in_a_success:
        cause = "it cannot be reached"
        fix = "Check that it is running, and `server.url`."
    elif failure.status is None and ONLY_REASONING.search(failure.body):
        cause = "it gave reasoning, and no answer after it"
        fix = (
            "If that is the answer, the server's reasoning parser does not fit this model. Start "
            "it without one, such as without --reasoning-parser."
        )
    elif failure.status is None:
        cause = f"it gave an empty reply {1 + server.retries} times"
        fix = "Check its log, and that `server.url` ends as the API's does, mostly in /v1."
    elif failure.status == 401:
        cause = "it refused the key (401)"
        fix = f"{'Check' if key else 'Set'} {server.key_variable}."
    else:
        cause = f"it answered {failure.status}"
        fix = _fix_for_status(failure, server, images, options)
    said = f" It said: {failure.quoted(key)}" if failure.body.strip() else ""
    return f"Cannot ask {model.name} at {server.url}: {cause}. {fix}{said}"


def _fix_for_status(
    failure: Failure, server: Server, images: Sequence[SentImage], options: Collection[str]
) -> str:
    """Returns advice for an HTTP error. `options` are the names of the request's parameters."""
    status, body = failure.status, failure.body
    if failure.retry_after and failure.retry_after > server.quota_wait:
        return f"It asks to wait {failure.retry_after:.0f} s. Raise `server.quota_wait` above that."
    if status == 402:
        return "Add credit to the account, or raise the spending limit of its key."
    if status == 404 and "No endpoints" in body:
        return (
            "No provider takes these parameters without collecting data. Leave out a parameter "
            "with null in `engine_args`, or change `engine_args.provider`."
        )
    if status == 429:
        return (
            "Lower `server.concurrency`, raise `server.quota_wait`, or check the account's quota."
        )
    if status == 404:
        return "Check `checkpoint`, and that `server.url` ends as the API's does, mostly in /v1."
    if status not in REQUEST_ERRORS:
        return "Check its log, or raise `server.retries`."
    if FULL_CONTEXT.search(body):
        return (
            "The request and its answer do not fit its context. Start the server with a longer "
            "one, such as by --max-model-len, or show it smaller images."
        )
    if named := [name for name in options if name in body]:
        return f"To leave that parameter out, set `engine_args: {{{named[0]}: null}}`."
    if status == 403:
        return f"Check that the key in {server.key_variable} may use this `checkpoint`."
    sent = ", ".join(f"{image.name} ({len(image.url) / 1e6:.1f} MB as sent)" for image in images)
    if images and (status == 413 or TOO_LARGE.search(body)):
        fix = "Set `server.image_format: jpeg`, or make" if server.image_format == "png" else "Make"
        return f"The request showed {sent}. {fix} the images smaller."
    return f"The request showed {sent or 'no image'}. Check `checkpoint` and `engine_args`."
