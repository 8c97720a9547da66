"""A request that got no answer: of what kind its failure is, and what to tell the user."""

import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Self

import openai

from faceprobe.config.models import Model, Server

ABOUT_THE_REQUEST = (400, 403, 413, 422, 451)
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
QUOTA_PAUSE = 5.0  # seconds
SHORTEST_KEY = 8  # A key of a few letters is a placeholder, and would match ordinary words.


class SentImage(NamedTuple):
    name: str
    url: str


@dataclass(frozen=True)
class Failure:
    status: int | None  # None where there was no reply, or a success with nothing in it.
    words: str = ""  # The server's own.
    in_a_success: bool = False
    retry_after: float | None = None  # In seconds. The client itself honours a short one.
    timed_out: bool = False

    @classmethod
    def of_error(cls, error: Any) -> Self:
        if not isinstance(error, openai.APIStatusError):
            return cls(None, timed_out=isinstance(error, openai.APITimeoutError))
        return cls(
            error.status_code, error.response.text, retry_after=_wait(error.response.headers)
        )

    @classmethod
    def of_success(cls, body: str) -> Self:
        """A gateway may give the status of the server behind it as a code in the body."""
        code = CODE.search(body)
        return cls(int(code[1]) if code else None, body, in_a_success=True)

    @property
    def is_a_filters(self) -> bool:
        if self.status == 403 and MODERATION.search(self.words):
            return True
        return self.status in (None, *ABOUT_THE_REQUEST) and bool(FILTER.search(self.words))

    @property
    def pause(self) -> float | None:
        """For a limit that passes with time, unlike an account that is out of credit."""
        if self.status not in (429, 503) or "insufficient_quota" in self.words:
            return None
        if self.retry_after is None:
            return QUOTA_PAUSE if self.status == 429 else None
        return max(self.retry_after, QUOTA_PAUSE)

    @property
    def is_about_odds(self) -> bool:
        if self.status == 404:  # OpenRouter does not say which parameter its providers lack.
            return "requested parameters" in self.words
        return self.status in ABOUT_THE_REQUEST and "logprobs" in self.words.lower()

    @property
    def is_about_the_limits_name(self) -> bool:
        named = self.status in ABOUT_THE_REQUEST and "max_completion_tokens" in self.words
        return named and not FULL_CONTEXT.search(self.words)

    @property
    def may_be_the_requests_own(self) -> bool:
        """As opposed to the account's or the network's."""
        is_of_a_reply = self.timed_out or (self.in_a_success and self.status is None)
        return is_of_a_reply or self.status in (*ABOUT_THE_REQUEST, 408, 500, 502, 504)

    def quoted(self, key: str) -> str:
        """On one line, and with no word that holds an end of the key, as servers quote it."""
        words = " ".join(masked(self.words, key).split())[:600]
        ends = "|".join(map(re.escape, (key[:5], key[-4:])))
        return (
            re.sub(rf"[\w*.-]*(?:{ends})[\w*.-]*", "[key]", words)
            if self._may_quote(key)
            else words
        )

    def _may_quote(self, key: str) -> bool:
        return self.status in (401, 403) and len(key) >= SHORTEST_KEY


def _wait(headers: Any) -> float | None:
    """Retry-After holds seconds or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value)
    with suppress(TypeError, ValueError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return None


def masked(text: str, key: str) -> str:
    return text.replace(key, "[key]") if len(key) >= SHORTEST_KEY else text


def explained(
    failure: Failure, model: Model, images: Sequence[SentImage], options: Collection[str], key: str
) -> str:
    server = model.server
    assert server
    if failure.timed_out:
        cause = f"it gave no reply within {server.timeout:g} s"
        fix = "Raise `server.timeout`, or lower `server.concurrency`."
    elif failure.status is None and not failure.in_a_success:
        cause, fix = "it cannot be reached", "Check that it is running, and `server.url`."
    elif failure.status is None and ONLY_REASONING.search(failure.words):
        cause = "it gave reasoning, and no answer after it"
        fix = (
            "If that is the answer, the server's reasoning parser does not fit this model. Start "
            "it without one, such as without --reasoning-parser."
        )
    elif failure.status is None:
        cause = f"it gave an empty reply {1 + server.retries} times"
        fix = "Check its log, and that `server.url` ends as the API's does, mostly in /v1."
    elif failure.status == 401:
        cause, fix = (
            "it refused the key (401)",
            f"{'Check' if key else 'Set'} {server.key_variable}.",
        )
    else:
        cause, fix = f"it answered {failure.status}", _fix(failure, server, images, options)
    said = f" It said: {failure.quoted(key)}" if failure.words.strip() else ""
    return f"Cannot ask {model.name} at {server.url}: {cause}. {fix}{said}"


def _fix(
    failure: Failure, server: Server, images: Sequence[SentImage], options: Collection[str]
) -> str:
    status, words = failure.status, failure.words
    if failure.retry_after and failure.retry_after > server.quota_wait:
        return f"It asks to wait {failure.retry_after:.0f} s. Raise `server.quota_wait` above that."
    if status == 402:
        return "Add credit to the account, or raise the spending limit of its key."
    if status == 404 and "No endpoints" in words:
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
    if status not in ABOUT_THE_REQUEST:
        return "Check its log, or raise `server.retries`."
    if FULL_CONTEXT.search(words):
        return (
            "The request and its answer do not fit its context. Start the server with a longer "
            "one, such as by --max-model-len, or show it smaller images."
        )
    if named := [name for name in options if name in words]:
        return f"To leave that parameter out, set `engine_args: {{{named[0]}: null}}`."
    if status == 403:
        return f"Check that the key in {server.key_variable} may use this `checkpoint`."
    sent = ", ".join(f"{image.name} ({len(image.url) / 1e6:.1f} MB as sent)" for image in images)
    if images and (status == 413 or TOO_LARGE.search(words)):
        fix = "Set `server.image_format: jpeg`, or make" if server.image_format == "png" else "Make"
        return f"The request showed {sent}. {fix} the images smaller."
    return f"The request showed {sent or 'no image'}. Check `checkpoint` and `engine_args`."
