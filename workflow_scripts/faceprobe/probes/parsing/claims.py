"""What a clause claims about a pair: that it shows one person, or two."""

import re
from typing import NamedTuple

from faceprobe.probes.parsing import languages
from faceprobe.probes.parsing.english import FEATURE, LINK, PERSON, PICTURE, phrases

PEOPLE = rf"(?:people|persons|individuals|identities|men|women|{PERSON})"
NAMED = re.compile(
    rf"\b(?:(?P<same>(?:one and the )?same {PEOPLE}|(?<=\b(?:is|of|to) )(?:one|a single) {PERSON}"
    rf"|(?<=\bare )one {PERSON}|(?:(?<=is not )|(?<=is also ))the {PERSON}(?= (?:in|on|from)\b)"
    rf"|identity match(?:es)?)|(?:different|distinct|separate|unrelated) {PEOPLE}"
    rf"|(?<=\bare )two {PEOPLE}$|someone else)\b"
)
# These could be said of a hairstyle too.
BARE = re.compile(
    r"\b(?:(?P<same>(?:one and the )?same|identical|match(?:e[sd])?|verified)"
    r"|different|mismatch(?:ed)?)\b"
)
NEGATION = phrases("not, cannot, never, unlikely, neither, non, no(?! doubt)")

# A claim decides only among these words. Any other may turn its meaning.
PLAIN = phrases(rf"""
    i, think, believe, (?:would|can) say, that, it, they, these, this, those, both, the, an?, two
    of, to, in, on, be, is, are, were, taken, do, does, shown, pictured, {PICTURE}, faces?, {PEOPLE}
    shows?, depicts?, features?, belongs?, appears?, seems?, looks? like, first, second, left
    right, other, 1, 2, indeed, clearly, definitely, certainly, almost, likely, probably, most
    very, highly, completely, entirely, no doubt, not, cannot, unlikely, non, no, positive
    unfortunately
""")
GROUNDS = re.compile(
    r"^(?!.*\b(?:not|cannot|no|nothing|little|some|may|might|could|would|can|first|alone|only)\b)"
    r".*\b(?:(?:suggest|indicate|confirm|conclude|mean)s?|confident|clear|evident|shows? that)\b"
)
HALF_NEGATED = re.compile(r"\bnot (?:very|(?!likely)\w+ly)\b")
TENTATIVE = phrases("appears?, seems?, looks?, suggests?, indicates?")
CIRCUMSTANCE = re.compile(
    r"(?:in|at|with|as|on|from|based on|given|due to|despite|to me|photographed|here|who)\b"
    r"(?!.*\b(?:not|or|first glance|first sight|is|are|would|only)\b).*"
)
OF_THE_PAIR = re.compile(rf"(?:as|from|to) the (?:\w+ )?(?:{PERSON}|one)\b.*|in both(?: \w+)?")
ONLY_PICTURES = re.compile(rf"^(?!.*\b(?:faces?|{PEOPLE})\b).*\b{PICTURE}\b")


class Claim(NamedTuple):
    same: bool
    firm: bool  # Whether the clause says just this, and so may decide.
    named: bool  # Whether it speaks of people.


def claims(words: str) -> list[Claim]:
    words = re.sub(f"^{LINK}", "", words)
    return (
        [_english(match, named=True) for match in NAMED.finditer(words)]
        or list(map(_foreign, languages.CLAIM.finditer(words)))
        or [claim for match in BARE.finditer(words) if (claim := _english(match, False)).firm]
    )


def _english(match: re.Match[str], named: bool) -> Claim:
    before, after = match.string[: match.start()], match.string[match.end() :].strip()
    negations = len(NEGATION.findall(before))
    ends_well = (CIRCUMSTANCE if named else OF_THE_PAIR).fullmatch(after)
    firm = (
        negations < 2
        and not PLAIN.sub("", GROUNDS.sub("", before)).strip()
        and not (before.startswith("that ") and not before.startswith("that is"))
        and not HALF_NEGATED.search(before)
        and (not after or bool(ends_well))
        and (named or not (ONLY_PICTURES.search(before) or FEATURE.search(after)))
    )
    return Claim(bool(match["same"]) != (negations % 2 == 1), firm, named)


def _foreign(match: re.Match[str]) -> Claim:
    rest = f"{match.string[: match.start()]} {match.string[match.end() :]}"
    negations = len(languages.NEGATION.findall(rest))
    firm = negations < 2 and bool(languages.PLAIN.fullmatch(rest))
    return Claim(bool(match["same"]) != (negations % 2 == 1), firm, True)
