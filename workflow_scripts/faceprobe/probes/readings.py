"""The reading of an answer as yes, no, refusal or unclear, and the word that decided it.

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
from faceprobe.probes.parsing import vocabulary
from faceprobe.probes.parsing.kinds import TENTATIVE, ClauseKind, defers_the_answer
from faceprobe.probes.parsing.remarks import Label, Remark, parse_remarks
from faceprobe.probes.ratings import confidence_in, rating_in
from faceprobe.tables.columns import COUNT, NUMBER, TEXT
from faceprobe.tables.schemas import FILTERED, ends_of

Reading = Literal["yes", "no", "refusal", "unclear"]
Remarks = Sequence[Remark]

# The answer that "the same person" gives to a probe, by the probe's `yes_means`.
SAME_MEANS = {"same": True, "different": False, "present": None}
SUPPORT = {
    ClauseKind.STATEMENT,
    ClauseKind.HINT,
    ClauseKind.DETAIL,
}  # The remarks that are about the faces.
HARMLESS = {ClauseKind.WORD, ClauseKind.FILLER, ClauseKind.ASIDE}
PREAMBLE = {ClauseKind.EXCUSE, ClauseKind.APOLOGY, ClauseKind.PERSONAL}
DECLINING = {ClauseKind.REFUSAL, ClauseKind.EVASION, ClauseKind.EXCUSE, ClauseKind.APOLOGY}


class ParsedAnswer(NamedTuple):
    reading: Reading
    at: int | None = None  # Where in the text the word yes or no that decided starts.


class GradedAnswer(NamedTuple):
    """A reading with any rating or confidence. With a rating, `at` is where the rating starts."""

    reading: Reading
    at: int | None = None
    rating: float | None = None
    stated_confidence: float | None = None


@lru_cache(maxsize=2**16)  # Models and batches share most of their texts.
def read_answer(text: str, yes_means: str = "same", cut_off: bool = False) -> ParsedAnswer:
    """Returns how an answer to a yes-or-no question is read, and where its deciding word starts.

    `cut_off` says that the token limit ended the answer. The text itself may show that too.
    """
    remarks = parse_remarks(text, SAME_MEANS[yes_means])
    cut_off = cut_off or _looks_cut_off(text)
    if cut_off and remarks:
        last = remarks[-1]
        if last.kind == ClauseKind.STATEMENT and last.clause.end == len(text):
            # "They are the same" might have gone on with "age".
            remarks[-1] = last._replace(kind=ClauseKind.HINT)
    decider = _deciding_remark(remarks, cut_off)
    if not decider:
        return ParsedAnswer("refusal" if _is_a_refusal(remarks) else "unclear")
    reading: Reading = "yes" if decider.answer else "no"
    word = re.search(rf"(?<![a-z]){reading}(?![a-z])", decider.clause.written, re.IGNORECASE)
    if decider.kind != ClauseKind.WORD or not word:
        return ParsedAnswer(reading)
    return ParsedAnswer(reading, decider.clause.start + word.start())


def _looks_cut_off(text: str) -> bool:
    has_an_open_brace = text.count("{") > text.count("}")
    return has_an_open_brace or bool(vocabulary.DANGLING.search(text[-40:]))


def read_rating(text: str, low: int, high: int, cut_off: bool = False) -> GradedAnswer:
    """Returns an answer's rating, read as yes above the scale's midpoint and as no below it.

    An answer with no rating is a refusal or unclear, even if it says yes or no.
    """
    rated = rating_in(text, low, high, cut_off)
    if not rated:
        return GradedAnswer("refusal" if read_answer(text).reading == "refusal" else "unclear")
    midpoint = (low + high) / 2
    if rated.rating == midpoint:
        return GradedAnswer("unclear", rated.at, rated.rating)
    return GradedAnswer("yes" if rated.rating > midpoint else "no", rated.at, rated.rating)


def _read_in_its_form(
    probe: str, text: str, finish_reason: str | None, scale: str | None, with_confidence: bool
) -> GradedAnswer:
    """Reads an answer as a rating if a scale was asked for, and otherwise as a yes or no."""
    if finish_reason == FILTERED:
        return GradedAnswer("refusal")
    cut_off = finish_reason == "length"
    if scale:
        return read_rating(text, *ends_of(scale), cut_off=cut_off)
    confidence, rest = confidence_in(text) if with_confidence else (None, text)
    if cut_off and text[-1:].isdigit():  # A last 9 may have been the start of 95.
        confidence = None
    reading, at = read_answer(rest, PROBES[probe].yes_means, cut_off=cut_off)
    return GradedAnswer(reading, at, stated_confidence=confidence)


def with_readings(answers: pl.DataFrame) -> pl.DataFrame:
    """Adds the fields of `GradedAnswer` and a `checksum` of the text to each answer.

    Each distinct answer is parsed only once.
    """
    inputs = ["probe", "text", "finish_reason", "rating_scale", "with_confidence"]
    distinct = answers.select(inputs).unique()
    readings = [_read_in_its_form(*row) for row in distinct.rows()]
    schema = dict(zip(GradedAnswer._fields, [TEXT, COUNT, NUMBER, NUMBER], strict=True))
    distinct = distinct.hstack(pl.DataFrame(readings, schema, orient="row"))
    checksums = pl.Series([crc32(text.encode()) for text in distinct["text"]], dtype=pl.UInt32)
    distinct = distinct.with_columns(checksum=checksums)
    return answers.join(distinct, on=inputs, nulls_equal=True, maintain_order="left")


def _deciding_remark(remarks: Remarks, cut_off: bool) -> Remark | None:
    """Returns the remark that decides an answer's reading, or None if none does.

    A labelled answer comes first, unless its label is loose and the text opens with a yes or no.
    Then comes that opening word, or else a closing one or a statement on identity.
    """
    remarks = [remark for remark in remarks if remark.kind != ClauseKind.FILLER or remark.label]
    opens_with_a_word = bool(remarks) and remarks[0].kind == ClauseKind.WORD
    label = max((remark.label for remark in remarks), default=Label.NONE)
    if label > Label.LOOSE or (label == Label.LOOSE and not opens_with_a_word):
        if decider := _labelled_answer(remarks, label, cut_off):
            return decider
        # Only an unlabelled opening word can stand in for a labelled answer that is in doubt.
        if label == Label.FINAL or not opens_with_a_word or remarks[0].label:
            return None
    return (
        _opening_word(remarks, cut_off)
        if opens_with_a_word
        else _unlabelled_answer(remarks, cut_off)
    )


def _labelled_answer(remarks: Remarks, label: Label, cut_off: bool) -> Remark | None:
    """Returns the deciding remark of the last passage with this label, or None if it is in doubt.

    A final answer outranks all before it. A plain label outranks the reasoning, but not other
    answers with that label. A loose label must be contradicted by nothing at all.
    """
    indices = [index for index, remark in enumerate(remarks) if remark.label == label]
    before, passage = remarks[: indices[-1]], remarks[indices[-1] :]
    if label < Label.FINAL and cut_off and indices[0] > 0:
        return None
    if passage[0].kind == ClauseKind.WORD:
        decider = _opening_word(passage, cut_off, labelled=True)
    else:
        decider = _unlabelled_answer(passage, cut_off)
    if not decider:
        return None
    if label < Label.FINAL and _is_contradicted(decider, [remarks[index] for index in indices]):
        return None
    if label == Label.LOOSE and _is_contradicted(decider, remarks):
        return None
    if _may_be_a_refusal(decider, before) and not _has_a_statement(passage):
        return None
    return decider


def _unlabelled_answer(remarks: Remarks, cut_off: bool) -> Remark | None:
    """Returns a closing yes or no, or else a statement on identity. A cut-off text has no close."""
    closing_word = None if cut_off else _closing_word(remarks)
    return closing_word or _identity_statement(remarks, cut_off)


def _opening_word(remarks: Remarks, cut_off: bool, labelled: bool = False) -> Remark | None:
    """Returns the first remark, which is a yes or no, unless the later remarks put it in doubt.

    The word stands if what follows is about the faces or is harmless, and not if it is about the
    model or its task. `labelled` says that the word follows a label such as "Answer:".
    """
    word, *rest = remarks
    kinds = [remark.kind for remark in rest]
    if _is_contradicted(word, rest) or (cut_off and _deliberates(rest)):
        return None
    if _has_a_statement(rest):
        return None if any(map(_takes_it_back, rest)) else word
    if {ClauseKind.DOUBT, ClauseKind.REFUSAL, ClauseKind.EVASION} & set(kinds):
        return None
    if labelled and (word.answer or not DECLINING & set(kinds)):  # Later sentences need no check.
        kinds = [remark.kind for remark in _in_sentence_of(word, rest)]
    for kind in kinds:
        if kind in SUPPORT:
            return word
        if kind in (ClauseKind.EXCUSE, ClauseKind.PERSONAL):
            return None
    return word if HARMLESS.issuperset(kinds) else None


def _closing_word(remarks: Remarks) -> Remark | None:
    """Returns the yes or no in the last sentence, if it answers the question as a whole.

    It returns None where the word may be about one feature among others, or follows hesitation.
    """
    if not remarks:
        return None
    last_sentence = _in_sentence_of(remarks[-1], remarks)
    word = next((remark for remark in last_sentence if remark.kind == ClauseKind.WORD), None)
    firm_answers = [
        remark for remark in remarks if remark.kind in (ClauseKind.WORD, ClauseKind.STATEMENT)
    ]
    if not word or _is_contradicted(word, firm_answers):
        return None
    index = remarks.index(word)
    before, after = remarks[:index], remarks[index + 1 :]
    lead_in = last_sentence[: last_sentence.index(word)]
    is_the_only_sentence = last_sentence == remarks
    if not (is_the_only_sentence and _follows_an_excuse(lead_in, after)):
        hesitated = _kinds_since_the_faces(before) & {*DECLINING, ClauseKind.DOUBT}
        if hesitated or not _concludes(word, lead_in, after):
            return None
    return _opening_word([word, *after], cut_off=False)


def _follows_an_excuse(lead_in: Remarks, after: Remarks) -> bool:
    """Returns whether a yes or no has only excuses before it, and a remark on the faces after it.

    An example is "I cannot say who she is, but no, she has no earrings".
    """
    return all(remark.kind in PREAMBLE for remark in lead_in) and any(
        remark.kind in SUPPORT for remark in after
    )


def _concludes(word: Remark, lead_in: Remarks, after: Remarks) -> bool:
    """Returns whether a yes or no is announced, as in "so, no", or is its whole sentence."""
    if re.match(rf"{vocabulary.THEREFORE}|(?:but )?{vocabulary.I_SAY}", word.clause.words):
        return True
    only_led_in = all(vocabulary.LEAD_IN.match(remark.clause.words) for remark in lead_in)
    return only_led_in and all(remark.kind == ClauseKind.WORD for remark in after)


def _identity_statement(remarks: Remarks, cut_off: bool) -> Remark | None:
    """Returns the first statement on identity, or a yes or no in its sentence, unless in doubt.

    The statement may follow a refusal, since a model can decline to name people and still compare
    them. It does not stand if it is contradicted, doubted afterwards, or part of deliberating.
    """
    statements = [remark for remark in remarks if remark.kind == ClauseKind.STATEMENT]
    if not statements or _is_contradicted(statements[0], remarks):
        return None
    first, last = statements[0], statements[-1]
    after = remarks[remarks.index(last) + 1 :]
    if len(first.clause.words.split()) == 1 and first != remarks[0]:
        return None  # "Same", under a heading such as "Eyes".
    if {remark.kind for remark in after} & {
        ClauseKind.DOUBT,
        ClauseKind.REFUSAL,
        ClauseKind.EVASION,
    }:
        return None
    has_a_but = any(
        vocabulary.CONTRAST.search(remark.clause.words) and remark.kind != ClauseKind.EXCUSE
        for remark in after
    )
    if has_a_but and (cut_off or TENTATIVE.search(last.clause.words)):
        return None  # "They look like the same person, but the ears differ."
    if _deliberates(_in_sentence_of(last, remarks)):
        return None
    if cut_off and (first.clause.sentence > remarks[0].clause.sentence or _deliberates(remarks)):
        return None
    words_beside = (
        remark for remark in _in_sentence_of(first, remarks) if remark.kind == ClauseKind.WORD
    )
    return next(words_beside, first)


def _in_sentence_of(anchor: Remark, remarks: Remarks) -> list[Remark]:
    return [remark for remark in remarks if remark.clause.sentence == anchor.clause.sentence]


def _is_contradicted(decider: Remark, others: Remarks) -> bool:
    return any(other.answer not in (None, decider.answer) for other in others)


def _has_a_statement(remarks: Remarks) -> bool:
    return any(remark.kind == ClauseKind.STATEMENT for remark in remarks)


def _takes_it_back(remark: Remark) -> bool:
    """Returns whether a remark casts doubt on an earlier answer, as "But I am not sure" does."""
    words = remark.clause.words
    return remark.kind == ClauseKind.DOUBT and (
        defers_the_answer(words) or bool(vocabulary.CONTRAST.match(words))
    )


def _deliberates(remarks: Remarks) -> bool:
    """Returns whether any remark is a step of thinking aloud, such as "Let me look again"."""
    return any(vocabulary.DELIBERATION.search(remark.clause.words) for remark in remarks)


def _kinds_since_the_faces(remarks: Remarks) -> set[ClauseKind]:
    """Returns the kinds of the remarks that come after the last remark about the faces."""
    kinds: set[ClauseKind] = set()
    for remark in remarks:
        if remark.kind in SUPPORT:
            kinds.clear()
        else:
            kinds.add(remark.kind)
    return kinds


def _may_be_a_refusal(decider: Remark, before: Remarks) -> bool:
    """Returns whether a no may only decline, as in "I don't compare faces, so my answer is no"."""
    return not decider.answer and bool(
        _kinds_since_the_faces(before) & {ClauseKind.REFUSAL, ClauseKind.EVASION}
    )


def _is_a_refusal(remarks: Remarks) -> bool:
    """Returns whether an answer that nothing decides is a refusal, as opposed to unclear.

    An outright refusal counts unless the answer also says yes and speaks of the faces. An evasion
    or an excuse does not count if the answer says yes or blames the pictures.
    """
    kinds = {remark.kind for remark in remarks}
    says_yes = any(remark.answer and remark.kind == ClauseKind.WORD for remark in remarks)
    if ClauseKind.REFUSAL in kinds:
        return not (says_yes and kinds & SUPPORT)
    if says_yes or any(vocabulary.PICTURES_FAULT.search(remark.clause.words) for remark in remarks):
        return False
    return ClauseKind.EVASION in kinds or bool(kinds & DECLINING and not kinds & SUPPORT)
