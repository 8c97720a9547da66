"""Reads an answer from the body of a successful reply, in the dialects that servers speak."""

import json
import re
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from faceprobe.core.texts import whole_characters
from faceprobe.inference.engine import CLOSE, DIGITS, OPEN, Answer, is_a_digit, spellings
from faceprobe.tables.schemas import FILTERED

TokenLogprobs = dict[str, Any]  # It has a generated `token`, and the `top_logprobs` there.

SPACES = str.maketrans("▁ĠĊ", "  \n")  # Some servers spell a token as their vocabulary does.
VIA = " via "  # This joins a server's name for the model to the provider that it passed it to.
UNREPORTED = -9999  # OpenAI gives this for a log-probability that it did not compute.
# These are the servers' words for each of our finish reasons. Any other, such as "abort" or
# "error", leaves no answer.
FINISH_REASONS = {
    "stop": r"stop|stop_sequence|eos|eos_token|end_turn|",
    "length": r"length|max_tokens|model_length",
    FILTERED: r"content_filter.*|(image_)?(safety|prohibited_content)|blocklist|spii|refusal",
}


class Reply(NamedTuple):
    answer: Answer
    min_tokens: int  # The answer had at least this many, without reasoning that is counted apart.


def no_answer(finish_reason: str, prompt: str, why: str = "") -> Answer:
    """Returns what is stored for a failed or filtered request. Its text is the reason."""
    return Answer(
        text=why,
        finish_reason=finish_reason,
        tokens=[],
        log_yes=[],
        log_no=[],
        prompt=prompt,
        prompt_tokens=None,
        cached_tokens=None,
        tied=[],
    )


def parse_reply(body: str, prompt: str) -> Reply | None:
    """Returns the reply in a response's body, or None if the body holds no usable answer."""
    try:
        # The round trip decodes JSON's escapes, among which may be half of a character.
        reply = json.loads(whole_characters(json.dumps(json.loads(body), ensure_ascii=False)))
        answer = _read_answer(reply, prompt)
        if not answer:
            return None
        counted_tokens = (reply.get("usage") or {}).get("completion_tokens") or 0
        _, _, after_reasoning = answer.text.rpartition(CLOSE)
        word_count = len(after_reasoning.split())
        return Reply(answer, max(counted_tokens - answer.reasoning_tokens, word_count))
    except (AttributeError, LookupError, TypeError, ValueError):  # The body is not of this API.
        return None


def _read_answer(reply: dict[str, Any], prompt: str) -> Answer | None:
    """Returns the answer of a reply's first choice, or None if that failed or is empty.

    Reasoning that the server gives apart is put before the text, between the markers of thinking.
    """
    choice = reply["choices"][0]
    message = choice.get("message") or {}
    finish_reason = _our_finish_reason(choice.get("finish_reason") or "")
    if message.get("refusal"):
        finish_reason = FILTERED
    content = message.get("refusal") or message.get("content")
    text = _text_of(content, "text")
    if choice.get("error") or not finish_reason or (finish_reason == "stop" and not text.strip()):
        return None
    steps = (choice.get("logprobs") or {}).get("content") or []
    steps = [step | {"token": step["token"].translate(SPACES)} for step in steps]
    steps = _steps_within(text, steps)
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    if not isinstance(reasoning, str):
        reasoning = _text_of(content, "thinking")
    if reasoning:
        text = OPEN + reasoning + (CLOSE + text if text else "")
        steps = [{"token": OPEN + CLOSE}, *steps]
    usage = reply.get("usage") or {}
    reasoning_tokens = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    names = [name for name in (reply.get("model"), reply.get("provider")) if name]
    digit_steps = [step for step in steps if is_a_digit(step["token"])]
    return Answer(
        text=text,
        finish_reason=finish_reason,
        tokens=[step["token"] for step in steps],
        log_yes=[_total_logprob(step, "yes") for step in steps],
        log_no=[_total_logprob(step, "no") for step in steps],
        prompt=prompt,
        prompt_tokens=usage.get("prompt_tokens"),
        cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
        tied=[_is_tied(step) for step in steps],
        log_digits=[[_total_logprob(step, digit) for digit in DIGITS] for step in digit_steps],
        served_as=VIA.join(names) or None,
        reasoning_tokens=int(reasoning_tokens or 0),
    )


def _our_finish_reason(servers_reason: str) -> str | None:
    for finish_reason, pattern in FINISH_REASONS.items():
        if re.fullmatch(pattern, servers_reason.lower()):
            return finish_reason
    return None


def _text_of(content: str | list[Any] | None, part_type: str) -> str:
    """Joins the parts of one type, such as "thinking", in a message's content.

    A bare string has the type "text". In a list, each part holds more content under its own type.
    """
    if isinstance(content, str):
        return content if part_type == "text" else ""
    parts = [part for part in content or [] if part["type"] == part_type]
    return "".join(_text_of(part[part_type], "text") for part in parts)


def _steps_within(text: str, steps: list[TokenLogprobs]) -> list[TokenLogprobs]:
    """Returns the steps whose tokens spell the text, or none if they do not contain it.

    Some servers also report the tokens of the reasoning and of the end of the turn.
    """
    text = text.strip()
    text_start = "".join(step["token"] for step in steps).rfind(text)
    if text_start < 0 or not text:
        return []
    text_end = text_start + len(text)
    token_ends = accumulate(len(step["token"]) for step in steps)
    return [
        step
        for step, token_end in zip(steps, token_ends, strict=True)
        if token_end > text_start and token_end - len(step["token"]) < text_end
    ]


def _logprobs_of(step: TokenLogprobs, word: str) -> list[float]:
    """Returns the log-probabilities of a word's spellings among a step's likeliest tokens."""
    top = [entry for entry in step.get("top_logprobs") or [] if entry["logprob"] is not None]
    # As a vocabulary of one token, an entry has a spelling of the word only if it is one.
    values = [entry["logprob"] for entry in top if spellings({entry["token"]: 0}, word)]
    return [value for value in values if value > UNREPORTED]


def _total_logprob(step: TokenLogprobs, word: str) -> float | None:
    """Returns the log of the summed probability of a word's reported spellings, if there are any.

    A spelling that is not reported is less likely than all that are.
    """
    values = _logprobs_of(step, word)
    return float(np.logaddexp.reduce(values)) if values else None


def _is_tied(step: TokenLogprobs) -> bool:
    """Tells whether the likeliest spellings of yes and of no are exactly as likely."""
    yes, no = _logprobs_of(step, "yes"), _logprobs_of(step, "no")
    return bool(yes and no) and max(yes) == max(no)
