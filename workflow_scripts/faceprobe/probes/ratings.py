"""The rating or the stated confidence in an answer. An answer that is in doubt has none."""

import re
from typing import NamedTuple

from faceprobe.probes.parsing.clauses import without_thinking
from faceprobe.probes.parsing.vocabulary import pattern

SCALE_MARK = "\0"  # This character replaces the words in which an answer names the scale.
NUMBER_WORDS = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
]
# A number that is no part of a word, of a longer number or of a percentage.
NUMBER = r"(?<![\w.])(?<!\d,)(?:(?<![\w)])[-\u2212+])?\d+(?:[.,]\d{1,2}(?!\d))?(?!\w|[.,]\d| ?%)"
NUMBERED = r"(?:image|photo(?:graph)?|picture|face|person|step|subject)s? ?#?"
NO_RATING = pattern(
    rf"\b{NUMBERED}\d(?: (?:and|&|vs\.?) (?:{NUMBERED})?\d)?\b",
    r"\b(?:the|these|those|both) 2\b(?= [a-z])",
    r"\b\d+ (?:images|photo|pictures|faces|people|persons|individuals|year)",
    r"(?m:^[ *#]*\d+[.)] (?=.*\n\s*[ *#]*\d+[.)] )|(?<=\n)[ *#]*\d+[.)] (?=\S))",  # List items.
    r"<\|[^<>]*\|>|</?\w+>",
)
LABEL = (
    r"(?:(?P<final>final (?:answer|rating|score)|overall(?: \w+)?|\\boxed)|answer|rating|score)"
    r"(?: is| of| would be)?[\s\"*:={]*"
)
LABELLED = re.compile(f"{LABEL}(?P<number>{NUMBER})", re.IGNORECASE)
RATES = pattern(
    r"\b(?:say|rate|rating|score|give|assign|answer|similarity|likeness|scale|choose|pick)\b"
)
IN_DOUBT = pattern(
    r"(?:\bnot|n['’]t|\bnever|least|most|than|above|below|over|under|up to|[<>≥≤]=?)"
    r" ?(?:(?:say|be|give|rate) )?(?:it |them )?(?:an? )?\W*$"
)
DECLINES = pattern(
    r"\b(?:can ?not|can['’]t|won['’]t|unable to|not able to) (?:\w+ ){0,3}?"
    r"(?:rat(?:e|ing)|scor(?:e|ing)|compar|number|answer|help|assist)"
)

SURE = r"(?:confiden(?:ce|t)|certain(?:ty)?|sure)"
AMOUNT = (
    r"(?P<value>\d+(?:[.,]\d+)?)(?P<range>%? ?(?:[-\u2013]|to) ?\d+)?"
    r" ?(?P<unit>%|per ?cent|(?:/|out of) ?(?P<of>\d+))?"
)
CONFIDENCES = [
    re.compile(phrasing, re.IGNORECASE)
    for phrasing in (
        rf"(?:(?:my|with(?: an?)?) )?{SURE}(?:[ _](?:level|score))?(?: is| of)?[\s\"*:=~(]*"
        rf"(?:about |around )?{AMOUNT}",
        rf"(?:(?:i am|i['’]m|with) )?(?:about |around )?{AMOUNT} {SURE}",
        rf"(?:(?<=\byes)|(?<=\bno))[\s.,:;*(\u2013-]+{AMOUNT}[\s.*)]*$",
    )
]


class Rated(NamedTuple):
    rating: float
    at: int  # Where in the text the rating starts.


def rating_in(text: str, low: int, high: int, cut_off: bool = False) -> Rated | None:
    """Returns the rating that an answer gives on the scale from low to high, or None if in doubt.

    The rating is the labelled number, or else the only number other than the scale's own ends.
    `cut_off` says that the token limit ended the answer.
    """
    text = _blank_out(NO_RATING, " ", without_thinking(text))
    text = _blank_out(_scale_mentions(low, high), SCALE_MARK, text)
    only_word = text.strip(" \n.*").lower()
    if only_word in NUMBER_WORDS:
        return _if_on_scale(NUMBER_WORDS.index(only_word), text.lower().index(only_word), low, high)

    labelled = list(LABELLED.finditer(text))
    last_final = [match for match in labelled if match["final"]][-1:]
    labelled_starts = [match.start("number") for match in last_final or labelled]
    numbers = list(re.finditer(NUMBER, text))
    candidates = [number for number in numbers if number.start() in labelled_starts] or numbers
    values = {float(number[0].replace(",", ".").replace("\u2212", "-")) for number in candidates}
    if len(values) != 1 or DECLINES.search(text):
        return None

    before = text[: candidates[0].start()]
    after = text[candidates[0].end() :]
    opens_the_answer = not re.search(r"\w", before)
    if not (labelled or opens_the_answer or _is_offered_as_a_rating(before, after)):
        return None
    starts_a_range_or_another_scale = re.match(r" ?(?:/|out of|[-\u2013]|to|or) ?\d", after)
    if starts_a_range_or_another_scale or IN_DOUBT.search(before[-30:]):
        return None
    may_be_revised = not (opens_the_answer or last_final)
    may_lack_a_digit = not after and high > 9
    if cut_off and (may_be_revised or may_lack_a_digit):
        return None
    return _if_on_scale(values.pop(), candidates[0].start(), low, high)


def _is_offered_as_a_rating(before: str, after: str) -> bool:
    """Returns whether the text around an unlabelled number marks that number as a rating.

    The number must stand alone, come with a mention of the scale, or follow a word such as "rate".
    """
    sentence_before = re.split(r"[.!?\n]", before.rstrip(" \n:*"))[-1]
    sentence_after = re.split(r"[.!?\n(]", after)[0]
    stands_alone = not re.search(r"\w", sentence_before + sentence_after)
    comes_with_the_scale = after.startswith(SCALE_MARK) or SCALE_MARK in sentence_before
    return stands_alone or comes_with_the_scale or bool(RATES.search(sentence_before))


def _if_on_scale(rating: float, at: int, low: int, high: int) -> Rated | None:
    return Rated(rating, at) if low <= rating <= high else None


def _scale_mentions(low: int, high: int) -> re.Pattern[str]:
    """Returns a pattern for the ways to name the scale, such as "1 to 7" or "out of 7"."""
    anchor = r"(?: ?\([^()\d]*\))?"
    return pattern(
        rf"(?<![\w.]){low}{anchor} ?(?:to|and|through|[-\u2013]) ?{high}\b{anchor}",
        rf" ?(?:/|out of|of) ?{high}\b(?!\.\d)",
        rf"\b{high}[- ]point\b",
        rf"(?:\b(?:where|with|and)|[(,]) ?(?:{low}|{high}) ?(?:=|(?:is|being|means|meaning)\b)",
    )


def _blank_out(unwanted: re.Pattern[str], mark: str, text: str) -> str:
    """Returns the text with each match overwritten by the mark, so that all positions are kept."""
    return unwanted.sub(lambda match: mark * len(match[0]), text)


def confidence_in(text: str) -> tuple[float | None, str]:
    """Returns an answer's stated confidence from 0 to 1, and the text with it blanked out.

    The confidence is None if the answer states none, or several that differ.
    """
    answer = without_thinking(text)
    for phrasing in CONFIDENCES:
        matches = list(phrasing.finditer(answer))
        if not matches:
            continue
        rest = text
        for match in matches:
            rest = rest[: match.start()] + " " * len(match[0]) + rest[match.end() :]
        proportions = {_as_proportion(match) for match in matches}
        confidence = proportions.pop() if len(proportions) == 1 else None
        return confidence, rest
    return None, text


def _as_proportion(stated: re.Match[str]) -> float | None:
    """Returns a stated confidence, such as "80%" or "4 out of 5", as a number from 0 to 1.

    A range gives None. So does a bare number from 1 to 10, which may be on any scale.
    """
    value = float(stated["value"].replace(",", "."))
    has_unknown_scale = not stated["unit"] and 1 <= value <= 10 and stated["value"] != "1.0"
    if stated["range"] or has_unknown_scale:
        return None
    is_already_a_proportion = not stated["unit"] and value <= 1
    maximum = 1 if is_already_a_proportion else int(stated["of"] or 100)
    if maximum == 0 or value > maximum:
        return None
    return value / maximum
