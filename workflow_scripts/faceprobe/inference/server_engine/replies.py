"""From the body of a successful reply to an answer, in the dialects that servers speak."""

import json
import re
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from faceprobe.core.texts import whole_characters
from faceprobe.inference.engine import DIGITS, Answer, is_a_digit, spellings
from faceprobe.inference.thinking import CLOSE, OPEN
from faceprobe.tables.schemas import FILTERED

Step = dict[str, Any]  # A `token`, with its `top_logprobs`.

SPACES = str.maketrans("▁ĠĊ", "  \n")  # As some servers give the vocabulary's own spelling.
VIA = " via "  # Between a server's name for the model and the provider that it passed it to.
UNREPORTED = -9999  # OpenAI's stand-in for a log-probability that it did not compute.
# By our own `finish_reason`. Any other, such as "abort" or "error", leaves no answer.
FINISHES = {
    "stop": r"stop|stop_sequence|eos|eos_token|end_turn|",
    "length": r"length|max_tokens|model_length",
    FILTERED: r"content_filter.*|(image_)?(safety|prohibited_content)|blocklist|spii|refusal",
}


def no_answer(finish: str, prompt: str, why: str = "") -> Answer:
    return Answer(why, finish, [], [], [], prompt, None, None, [])


class Reply(NamedTuple):
    answer: Answer
    length: int  # The fewest tokens that it can have had, without those that are counted apart.


def reply_in(body: str, prompt: str) -> Reply | None:
    try:
        reply = json.loads(whole_characters(json.dumps(json.loads(body), ensure_ascii=False)))
        if not (answer := _answer(reply, prompt)):
            return None
        counted = (reply.get("usage") or {}).get("completion_tokens") or 0
        words = len(answer.text.rpartition(CLOSE)[2].split())
        return Reply(answer, max(counted - answer.reasoning_tokens, words))
    except (AttributeError, LookupError, TypeError, ValueError):  # It has not the API's shape.
        return None


def _answer(reply: dict[str, Any], prompt: str) -> Answer | None:
    choice = reply["choices"][0]
    message, reason = choice.get("message") or {}, (choice.get("finish_reason") or "").lower()
    finish = next((ours for ours, said in FINISHES.items() if re.fullmatch(said, reason)), None)
    finish = FILTERED if message.get("refusal") else finish
    content = message.get("refusal") or message.get("content")
    text = _text(content, "text")
    if choice.get("error") or not finish or (finish == "stop" and not text.strip()):
        return None
    steps = (choice.get("logprobs") or {}).get("content") or []
    steps = _spelling_out(
        text, [each | {"token": each["token"].translate(SPACES)} for each in steps]
    )
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    if reasoning := reasoning if isinstance(reasoning, str) else _text(content, "thinking"):
        text = OPEN + reasoning + (CLOSE + text if text else "")
        steps = [{"token": OPEN + CLOSE}, *steps]
    log_yes, log_no = ([_summed(step, word) for step in steps] for word in ("yes", "no"))
    usage = reply.get("usage") or {}
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    tokens, tied = [step["token"] for step in steps], list(map(_tied, steps))
    counts = usage.get("prompt_tokens"), cached
    digits = [[_summed(step, d) for d in DIGITS] for step in steps if is_a_digit(step["token"])]
    served_as = VIA.join(filter(None, [reply.get("model"), reply.get("provider")])) or None
    hidden = int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    return Answer(
        text, finish, tokens, log_yes, log_no, prompt, *counts, tied, digits, served_as, hidden
    )


def _text(content: str | list[Any] | None, kind: str) -> str:
    """Content is text, or a list of parts, each of which holds content under its own `type`."""
    if isinstance(content, str):
        return content if kind == "text" else ""
    return "".join(_text(part[kind], "text") for part in content or [] if part["type"] == kind)


def _spelling_out(text: str, steps: list[Step]) -> list[Step]:
    """The steps of this text alone. Some servers also report the reasoning and the end of turn."""
    start = "".join(step["token"] for step in steps).rfind(text.strip())
    if start < 0 or not text.strip():
        return []
    ends = accumulate(len(step["token"]) for step in steps)
    return [
        step
        for step, end in zip(steps, ends, strict=True)
        if end > start and end - len(step["token"]) < start + len(text.strip())
    ]


def _reported(step: Step, word: str) -> list[float]:
    top = [each for each in step.get("top_logprobs") or [] if each["logprob"] is not None]
    values = [each["logprob"] for each in top if spellings({each["token"]: 0}, word)]
    return [value for value in values if value > UNREPORTED]


def _summed(step: Step, word: str) -> float | None:
    """Over the spellings among the likeliest tokens. Any other is less likely than all of these."""
    values = _reported(step, word)
    return float(np.logaddexp.reduce(values)) if values else None


def _tied(step: Step) -> bool:
    yes, no = _reported(step, "yes"), _reported(step, "no")
    return bool(yes and no) and max(yes) == max(no)
