"""What kind of thing a clause says, taken on its own."""

import re
from enum import Enum, auto
from functools import lru_cache

from faceprobe.probes.parsing import english as en
from faceprobe.probes.parsing import languages
from faceprobe.probes.parsing.claims import claims


class Kind(Enum):
    WORD = auto()  # Yes. Probably not.
    STATEMENT = auto()  # They are different people.
    HINT = auto()  # They could pass for the same person.
    DETAIL = auto()  # The jaws differ.
    UNSEEN = auto()  # The ears are hidden.
    REFUSAL = auto()  # I don't do facial recognition.
    EVASION = auto()  # I cannot say whether: a refusal, unless the pictures are blamed.
    EXCUSE = auto()  # That raises ethical concerns.
    APOLOGY = auto()  # Sorry.
    DOUBT = auto()  # I can't tell. Wait.
    PERSONAL = auto()  # Anything else about the speaker or the user.
    FILLER = auto()  # Based on the images. It may come before an opening yes or no.
    ASIDE = auto()  # Hope this helps. Glasses: no.
    OTHER = auto()


BOOLEANS = {"true": True, "false": False}
LONGEST_CLAUSE = 1000  # characters. A longer one is a model caught in a loop.


def literal(words: str) -> bool | None:
    """Whether it is just a yes or just a no."""
    for each in en.WORD, en.IDIOM, languages.WORD:
        if match := each.fullmatch(words):
            return bool(match["yes"])
    return BOOLEANS.get(words)


@lru_cache(maxsize=2**16)
def kind_of(words: str, same_means: bool | None) -> tuple[Kind, bool | None]:
    """With the answer that it gives. `same_means` is the one that "the same person" gives."""
    if len(words) > LONGEST_CLAUSE:
        return Kind.OTHER, None
    if (answer := literal(words)) is not None:
        return Kind.WORD, answer
    if en.FILLER.fullmatch(words):
        return Kind.FILLER, None
    if en.COURTESY.search(words):
        return Kind.ASIDE, None
    found = [] if same_means is None else claims(words)
    if len({claim.same for claim in found}) > 1:
        return Kind.DOUBT, None
    if found and found[0].firm:
        return Kind.STATEMENT, found[0].same == same_means
    kind = _declining(words) or _not_knowing(words)
    if kind == Kind.DOUBT and en.SIDE_ISSUE.search(words) and not (found or waits(words)):
        return Kind.UNSEEN, None  # "I cannot tell when they were taken."
    if found and kind in (None, Kind.DETAIL, Kind.UNSEEN) and not en.CONCESSION.match(words):
        return Kind.HINT, found[0].same == same_means
    return kind or _subject(words, of_one_face=same_means is None), None


def waits(words: str) -> bool:
    """Whether it puts the answer off: for an image, a question or a second thought."""
    return bool(en.NOTHING_TO_SEE.search(words) or en.NO_ANSWER_YET.search(words))


def _declining(words: str) -> Kind | None:
    if en.FORBIDDEN.search(words) or languages.REFUSAL.search(words):
        return Kind.REFUSAL
    if not (cannot := en.CANNOT.search(words)) or re.match("think|believe", cannot["what"]):
        return None
    what, feature = cannot["what"], en.FEATURE.search(words)
    if en.NOTHING_TO_SEE.search(words):
        return Kind.DOUBT
    if re.match(en.SEE, what):
        absent = re.match(rf"{en.SEE} (?:a|an|any|anything|much|one)\b", what)
        return Kind.DETAIL if absent else Kind.UNSEEN if feature else Kind.DOUBT
    if en.NAMING.search(what) and not re.search(r"\b(?:or|whether|if)\b", what):
        return Kind.EXCUSE
    if re.match(en.KNOW, what):
        if feature:
            return Kind.UNSEEN
        evades = re.match(r"(?:say|determine|confirm) (?:whether|if|\w* ?identit)", what)
        return Kind.EVASION if evades else Kind.DOUBT
    if feature and (what.startswith(("match", "use")) or not en.JUDGE.match(what)):
        return Kind.DETAIL  # "I cannot match the two noses", and not "I cannot judge noses".
    if re.match(r"have (?:enough|sufficient)\b", what):
        return Kind.DOUBT
    if what and not en.JUDGE.match(what):
        return Kind.PERSONAL
    # "I cannot give a diagnosis" declines something else than was asked.
    return Kind.REFUSAL if " " not in what or feature or en.TASK.search(what) else Kind.EXCUSE


def _not_knowing(words: str) -> Kind | None:
    if waits(words):
        return Kind.DOUBT
    if en.HIDDEN.search(words) and re.match(rf"{en.LINK}(?:an?|any) ", words):
        return Kind.DETAIL  # "A cleft is not visible" says that there is none.
    if en.UNSURE.search(words) or (en.HIDDEN.search(words) and en.WHOLE.search(words)):
        return Kind.UNSEEN if en.FEATURE.search(words) else Kind.DOUBT
    return Kind.UNSEEN if en.HIDDEN.search(words) else None


def _subject(words: str, of_one_face: bool) -> Kind:
    feature = en.FEATURE.search(words) or languages.FEATURE.search(words)
    if en.EXCUSE.search(words) and not feature:
        return Kind.EXCUSE
    if en.APOLOGY.search(words) and not feature:
        return Kind.APOLOGY
    if en.LEAD_IN.match(words) and not feature and not en.COMPARISON.search(words):
        return Kind.FILLER
    if en.SPEAKER.search(words) and not (feature or en.OBSERVATION.match(words)):
        return Kind.PERSONAL
    described = feature or en.COMPARISON.search(words) or en.DESCRIPTION.match(words)
    # A question may be about anything in a picture, and few are refused.
    return Kind.DETAIL if described or (of_one_face and en.DECLARATION.match(words)) else Kind.OTHER
