"""How likely yes was against no, at the token where the model gave its answer."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

YES_OR_NO = re.compile(r"\b(?:yes|Yes|YES|no|No|NO)\b")
WORD = re.compile(r"\w")
MARKUP = re.compile(r"<[^<>\s]*>")
ENDS_CLAUSE = re.compile(r" *(?:[^\w\s-]|\n|$)")


class Probabilities(NamedTuple):
    p_yes: float | None = None
    log_odds: float | None = None
    yes_no_mass: float | None = None


def probabilities(
    tokens: Sequence[str], log_yes: Sequence[float | None], log_no: Sequence[float | None]
) -> Probabilities:
    at = answer_token(tokens)
    if at is None or (yes := log_yes[at]) is None or (no := log_no[at]) is None:
        return Probabilities()
    odds = yes - no
    p_yes = math.exp(min(odds, 0)) / (1 + math.exp(-abs(odds)))
    return Probabilities(p_yes, odds, min(math.exp(yes) + math.exp(no), 1.0))


def is_tied(tokens: Sequence[str], tied: Sequence[bool] | None) -> bool | None:
    """Whether the order of the vocabulary, and not the model, chose between yes and no."""
    at = answer_token(tokens)
    return None if at is None or tied is None else tied[at]


def answer_token(tokens: Sequence[str]) -> int | None:
    """The yes or no that opens the answer or ends a clause, unless the other word does so too.

    In "There is no doubt", the odds at " no" would say nothing about the question.
    """
    text = "".join(tokens)
    start = len(text) - len(text.rpartition("</think>")[2])
    if "<think>" in text[start:]:
        return None
    found = [
        match
        for match in YES_OR_NO.finditer(text, start)
        if ENDS_CLAUSE.match(text, match.end())
        or not WORD.search(MARKUP.sub("", text[start : match.start()]))
    ]
    if len({match[0].lower() for match in found}) != 1:
        return None
    ends = accumulate(map(len, tokens))
    at = next(index for index, end in enumerate(ends) if end > found[0].start())
    return at if tokens[at].strip() == found[0][0] else None
