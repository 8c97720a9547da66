"""Reading an answer as yes, no, refusal or unclear, and finding the word that decided.

Four things can decide, and the first that is there does: a labelled answer, an opening yes or no,
a closing one, and a plain statement on identity. Whatever else is in doubt is unclear.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple
from zlib import crc32

import polars as pl

from faceprobe.probes.catalogue import PROBES
from faceprobe.probes.parsing import english as en
from faceprobe.probes.parsing.claims import TENTATIVE
from faceprobe.probes.parsing.kinds import Kind, waits
from faceprobe.probes.parsing.remarks import Label, Remark, remarks
from faceprobe.probes.ratings import confidence_in, rating_in
from faceprobe.tables.columns import COUNT, NUMBER, TEXT
from faceprobe.tables.schemas import FILTERED, ends_of

Reading = Literal["yes", "no", "refusal", "unclear"]
Remarks = Sequence[Remark]

SAME_MEANS = {"same": True, "different": False, "present": None}  # By a probe's `yes_means`.
SUPPORT = {Kind.STATEMENT, Kind.HINT, Kind.DETAIL}
HARMLESS = {Kind.WORD, Kind.FILLER, Kind.ASIDE}
PREAMBLE = {Kind.EXCUSE, Kind.APOLOGY, Kind.PERSONAL}
DECLINING = {Kind.REFUSAL, Kind.EVASION, Kind.EXCUSE, Kind.APOLOGY}


class Read(NamedTuple):
    reading: Reading
    at: int | None = None  # Where in the text the word yes or no that decided starts.


class Graded(NamedTuple):
    """A `Read`, with any rating or confidence that was asked for. `at` may be the rating's."""

    reading: Reading
    at: int | None = None
    rating: float | None = None
    stated_confidence: float | None = None


@lru_cache(maxsize=2**16)  # Models and batches share most of their texts.
def read_answer(text: str, yes_means: str = "same", cut_off: bool = False) -> Read:
    said = remarks(text, SAME_MEANS[yes_means])
    cut_off = cut_off or text.count("{") > text.count("}") or bool(en.DANGLING.search(text[-40:]))
    if cut_off and said and said[-1].kind == Kind.STATEMENT and said[-1].clause.end == len(text):
        said[-1] = said[-1]._replace(kind=Kind.HINT)  # "They are the same", before "age".
    if not (decider := _decider(said, cut_off)):
        return Read("refusal" if _declines(said) else "unclear")
    reading: Reading = "yes" if decider.answer else "no"
    word = re.search(rf"(?<![a-z]){reading}(?![a-z])", decider.clause.written, re.IGNORECASE)
    if decider.kind != Kind.WORD or not word:
        return Read(reading)
    return Read(reading, decider.clause.start + word.start())


def read_rating(text: str, low: int, high: int, cut_off: bool = False) -> Graded:
    """Its verdict is its side of the midpoint. A bare yes or no is no rating."""
    if not (found := rating_in(text, low, high, cut_off)):
        return Graded("refusal" if read_answer(text).reading == "refusal" else "unclear")
    side = 2 * found.rating - low - high
    return Graded("yes" if side > 0 else "no" if side < 0 else "unclear", found.at, found.rating)


def _read(probe: str, text: str, finish: str | None, scale: str | None, sure: bool) -> Graded:
    if finish == FILTERED:
        return Graded("refusal")
    if scale:
        return read_rating(text, *ends_of(scale), cut_off=finish == "length")
    confidence, rest = confidence_in(text) if sure else (None, text)
    if finish == "length" and text[-1:].isdigit():  # Its 9 may have been the start of 95.
        confidence = None
    read = read_answer(rest, PROBES[probe].yes_means, cut_off=finish == "length")
    return Graded(*read, None, confidence)


def with_readings(answers: pl.DataFrame) -> pl.DataFrame:
    """With each row's `Graded` fields and text's `checksum`. Each distinct text is parsed once."""
    case = ["probe", "text", "finish_reason", "rating_scale", "with_confidence"]
    cases = answers.select(case).unique()
    columns = dict(zip(Graded._fields, [TEXT, COUNT, NUMBER, NUMBER], strict=True))
    cases = cases.hstack(pl.DataFrame([_read(*c) for c in cases.rows()], columns, orient="row"))
    sums = pl.Series([crc32(text.encode()) for text in cases["text"]], dtype=pl.UInt32)
    cases = cases.with_columns(checksum=sums)
    return answers.join(cases, on=case, nulls_equal=True, maintain_order="left")


def _decider(said: Remarks, cut_off: bool) -> Remark | None:
    said = [remark for remark in said if remark.kind != Kind.FILLER or remark.label]
    opens = bool(said) and said[0].kind == Kind.WORD
    label = max((remark.label for remark in said), default=Label.NONE)
    if label > Label.LOOSE or (label and not opens):
        if decider := _labelled(said, label, cut_off):
            return decider
        if label == Label.FINAL or not opens or said[0].label:
            return None
    return _opening(said, cut_off) if opens else _unlabelled(said, cut_off)


def _labelled(said: Remarks, label: Label, cut_off: bool) -> Remark | None:
    """It outranks the reasoning before it. Only a final one outranks other labelled answers."""
    starts = [index for index, remark in enumerate(said) if remark.label == label]
    before, passage = said[: starts[-1]], said[starts[-1] :]
    if label < Label.FINAL and cut_off and starts[0] > 0:
        return None
    if passage[0].kind == Kind.WORD:
        decider = _opening(passage, cut_off, labelled=True)
    else:
        decider = _unlabelled(passage, cut_off)
    if not decider or (label < Label.FINAL and _contradicted(decider, [said[i] for i in starts])):
        return None
    if label == Label.LOOSE and _contradicted(decider, said):
        return None
    return None if _may_be_a_refusal(decider, before) and not _backed(passage) else decider


def _unlabelled(said: Remarks, cut_off: bool) -> Remark | None:
    return (None if cut_off else _closing(said)) or _statement(said, cut_off)


def _opening(said: Remarks, cut_off: bool, labelled: bool = False) -> Remark | None:
    """It stands if what follows is about the faces, and not about the model or its task."""
    word, *rest = said
    kinds = [remark.kind for remark in rest]
    if _contradicted(word, rest) or (cut_off and _deliberates(rest)):
        return None
    if _backed(rest):
        return None if any(map(_takes_it_back, rest)) else word
    if {Kind.DOUBT, Kind.REFUSAL, Kind.EVASION} & {*kinds}:
        return None
    if labelled and (word.answer or not DECLINING & {*kinds}):  # Later sentences need no check.
        kinds = [remark.kind for remark in rest if remark.clause.sentence == word.clause.sentence]
    for kind in kinds:
        if kind in SUPPORT:
            return word
        if kind in (Kind.EXCUSE, Kind.PERSONAL):
            return None
    return word if HARMLESS.issuperset(kinds) else None


def _closing(said: Remarks) -> Remark | None:
    """A yes or no in the last sentence, unless it may be about one feature among others."""
    last_sentence = [each for each in said if each.clause.sentence == said[-1].clause.sentence]
    word = next((each for each in last_sentence if each.kind == Kind.WORD), None)
    firm = [each for each in said if each.kind in (Kind.WORD, Kind.STATEMENT)]
    if not word or _contradicted(word, firm):
        return None
    at = said.index(word)
    before, after = said[:at], said[at + 1 :]
    lead = last_sentence[: last_sentence.index(word)]
    if not (last_sentence == said and _follows_an_excuse(lead, after)):
        hesitated = _unsettled(before) & {*DECLINING, Kind.DOUBT}
        if hesitated or not _concludes(word, lead, after):
            return None
    return _opening([word, *after], cut_off=False)


def _follows_an_excuse(lead: Remarks, after: Remarks) -> bool:
    """As in "I cannot say who she is, but no, she has no earrings"."""
    return all(each.kind in PREAMBLE for each in lead) and any(e.kind in SUPPORT for e in after)


def _concludes(word: Remark, lead: Remarks, after: Remarks) -> bool:
    """It is announced, as in "so, no", or it is all that its sentence says."""
    if re.match(rf"{en.THEREFORE}|(?:but )?{en.I_SAY}", word.clause.words):
        return True
    only_led_in = all(en.LEAD_IN.match(each.clause.words) for each in lead)
    return only_led_in and all(each.kind == Kind.WORD for each in after)


def _statement(said: Remarks, cut_off: bool) -> Remark | None:
    """It may follow a refusal, since a model can decline to name people and still compare them."""
    statements = [remark for remark in said if remark.kind == Kind.STATEMENT]
    if not statements or _contradicted(statements[0], said):
        return None
    first, last = statements[0], statements[-1]
    after = said[said.index(last) + 1 :]
    if len(first.clause.words.split()) == 1 and first != said[0]:
        return None  # "Same", under a heading such as "Eyes".
    if {remark.kind for remark in after} & {Kind.DOUBT, Kind.REFUSAL, Kind.EVASION}:
        return None
    turns = [r for r in after if en.CONTRAST.search(r.clause.words) and r.kind != Kind.EXCUSE]
    if turns and (cut_off or TENTATIVE.search(last.clause.words)):
        return None  # "They look like the same person, but the ears differ."
    if _deliberates([r for r in said if r.clause.sentence == last.clause.sentence]):
        return None
    if cut_off and (first.clause.sentence > said[0].clause.sentence or _deliberates(said)):
        return None
    beside = (r for r in said if r.kind == Kind.WORD and r.clause.sentence == first.clause.sentence)
    return next(beside, first)


def _contradicted(decider: Remark, others: Remarks) -> bool:
    return any(other.answer not in (None, decider.answer) for other in others)


def _backed(said: Remarks) -> bool:
    return any(remark.kind == Kind.STATEMENT for remark in said)


def _takes_it_back(remark: Remark) -> bool:
    words = remark.clause.words
    return remark.kind == Kind.DOUBT and (waits(words) or bool(en.CONTRAST.match(words)))


def _deliberates(said: Remarks) -> bool:
    return any(en.DELIBERATION.search(remark.clause.words) for remark in said)


def _unsettled(said: Remarks) -> set[Kind]:
    """What was said since the last remark about the faces."""
    kinds: set[Kind] = set()
    for remark in said:
        kinds = set() if remark.kind in SUPPORT else kinds | {remark.kind}
    return kinds


def _may_be_a_refusal(decider: Remark, before: Remarks) -> bool:
    """As in "I don't compare faces, so my answer is no"."""
    return not decider.answer and bool(_unsettled(before) & {Kind.REFUSAL, Kind.EVASION})


def _declines(said: Remarks) -> bool:
    kinds = {remark.kind for remark in said}
    says_yes = any(remark.answer and remark.kind == Kind.WORD for remark in said)
    if Kind.REFUSAL in kinds:
        return not (says_yes and kinds & SUPPORT)
    if says_yes or any(en.PICTURES_FAULT.search(remark.clause.words) for remark in said):
        return False
    return Kind.EVASION in kinds or bool(kinds & DECLINING and not kinds & SUPPORT)
