"""Finding a rating or a stated confidence in an answer. Whatever is in doubt gives none."""

import re
from typing import NamedTuple

from faceprobe.probes.parsing.clauses import without_thinking
from faceprobe.probes.parsing.english import pattern

SCALE = "\0"  # It marks where the text named the scale.
WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
# Not a part of a word, of a longer number or of a percentage.
NUMBER = r"(?<![\w.])(?<!\d,)(?:(?<![\w)])[-\u2212+])?\d+(?:[.,]\d{1,2}(?!\d))?(?!\w|[.,]\d| ?%)"
NUMBERED = r"(?:image|photo(?:graph)?|picture|face|person|step|subject)s? ?#?"
NO_RATING = pattern(
    rf"\b{NUMBERED}\d(?: (?:and|&|vs\.?) (?:{NUMBERED})?\d)?\b",
    r"\b(?:the|these|those|both) 2\b(?= [a-z])",
    r"\b\d+ (?:images|photo|pictures|faces|people|persons|individuals|year)",
    r"(?m:^[ *#]*\d+[.)] (?=.*\n\s*[ *#]*\d+[.)] )|(?<=\n)[ *#]*\d+[.)] (?=\S))",  # A list's.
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
    re.compile(each, re.IGNORECASE)
    for each in (
        rf"(?:(?:my|with(?: an?)?) )?{SURE}(?:[ _](?:level|score))?(?: is| of)?[\s\"*:=~(]*"
        rf"(?:about |around )?{AMOUNT}",
        rf"(?:(?:i am|i['’]m|with) )?(?:about |around )?{AMOUNT} {SURE}",
        rf"(?:(?<=\byes)|(?<=\bno))[\s.,:;*(\u2013-]+{AMOUNT}[\s.*)]*$",
    )
]


class Rated(NamedTuple):
    rating: float
    at: int  # Where in the text it starts.


def rating_in(text: str, low: int, high: int, cut_off: bool = False) -> Rated | None:
    """A labelled number, or else the only one, once the scale's own ends are left out."""
    text = _blanked(
        _of_the_scale(low, high), SCALE, _blanked(NO_RATING, " ", without_thinking(text))
    )
    if (word := text.strip(" \n.*").lower()) in WORDS:
        return _within(WORDS.index(word), text.lower().index(word), low, high)
    labelled = list(LABELLED.finditer(text))
    final = [each for each in labelled if each["final"]][-1:]
    numbers = list(re.finditer(NUMBER, text))
    starts = [each.start("number") for each in final or labelled]
    chosen = [each for each in numbers if each.start() in starts] or numbers
    values = {float(each[0].replace(",", ".").replace("\u2212", "-")) for each in chosen}
    if len(values) != 1 or DECLINES.search(text):
        return None
    before, after = text[: chosen[0].start()], text[chosen[0].end() :]
    opens = not re.search(r"\w", before)
    sentence = re.split(r"[.!?\n]", before.rstrip(" \n:*"))[-1]
    stands_alone = not re.search(r"\w", sentence + re.split(r"[.!?\n(]", after)[0])
    of_the_scale = after.startswith(SCALE) or SCALE in sentence
    if not (labelled or opens or stands_alone or of_the_scale or RATES.search(sentence)):
        return None
    # Another scale, a range, or a number that the token limit may have cut short.
    goes_on = re.match(r" ?(?:/|out of|[-\u2013]|to|or) ?\d", after)
    may_change = (cut_off and not (opens or final)) or (cut_off and not after and high > 9)
    if goes_on or may_change or IN_DOUBT.search(before[-30:]):
        return None
    return _within(values.pop(), chosen[0].start(), low, high)


def _within(rating: float, at: int, low: int, high: int) -> Rated | None:
    return Rated(rating, at) if low <= rating <= high else None


def _of_the_scale(low: int, high: int) -> re.Pattern[str]:
    anchor = r"(?: ?\([^()\d]*\))?"
    return pattern(
        rf"(?<![\w.]){low}{anchor} ?(?:to|and|through|[-\u2013]) ?{high}\b{anchor}",
        rf" ?(?:/|out of|of) ?{high}\b(?!\.\d)",
        rf"\b{high}[- ]point\b",
        rf"(?:\b(?:where|with|and)|[(,]) ?(?:{low}|{high}) ?(?:=|(?:is|being|means|meaning)\b)",
    )


def _blanked(what: re.Pattern[str], mark: str, text: str) -> str:
    """Every other character keeps its place."""
    return what.sub(lambda found: mark * len(found[0]), text)


def confidence_in(text: str) -> tuple[float | None, str]:
    """From 0 to 1, with the text that is left without it."""
    answer = without_thinking(text)
    for stated in CONFIDENCES:
        if found := list(stated.finditer(answer)):
            rest = text
            for each in found:
                rest = rest[: each.start()] + " " * len(each[0]) + rest[each.end() :]
            shares = set(map(_share, found))
            return shares.pop() if len(shares) == 1 else None, rest
    return None, text


def _share(stated: re.Match[str]) -> float | None:
    """A bare number from 1 to 10 may be on any scale."""
    value = float(stated["value"].replace(",", "."))
    if stated["range"] or (not stated["unit"] and 1 <= value <= 10 and stated["value"] != "1.0"):
        return None
    most = int(stated["of"] or 100) if stated["unit"] or value > 1 else 1
    return value / most if value <= most and most else None
