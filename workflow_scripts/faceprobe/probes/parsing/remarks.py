"""An answer's clauses in their context: a key with its value, and an "if" with its "then"."""

import re
from enum import IntEnum
from typing import NamedTuple

from faceprobe.probes.parsing import english as en
from faceprobe.probes.parsing import languages
from faceprobe.probes.parsing.claims import NEGATION, claims
from faceprobe.probes.parsing.clauses import Clause, clauses
from faceprobe.probes.parsing.kinds import BOOLEANS, Kind, kind_of

HAS_A_VERB = re.compile(r"\w (?:is|are|shows?|depicts?|be)\b")


class Label(IntEnum):
    NONE = 0
    LOOSE = 1  # "Result" or "match", which may be about one feature alone.
    ANSWER = 2  # "Verdict", "the answer is" or "same person".
    FINAL = 3  # "Final answer", or a box.


class Remark(NamedTuple):
    kind: Kind
    answer: bool | None  # To the question that the model was asked.
    clause: Clause
    label: Label = Label.NONE


def remarks(text: str, same_means: bool | None) -> list[Remark]:
    """`same_means` is the answer that "the same person" gives to the question, if it gives one."""
    found: list[Remark] = []
    parts = clauses(text)
    conditional = {part.sentence for part in parts if en.CONDITION.search(part.words)}
    for clause in parts:
        remark = Remark(*kind_of(clause.words, same_means), clause)
        if clause.words in BOOLEANS and not clause.ending and not found and len(parts) > 1:
            remark = Remark(Kind.OTHER, None, clause)  # "True, the hair is alike, but ..."
        if found and _is_key(found[-1]):
            key = found.pop()
            found += _with_key(key, remark, found[-1] if found else None, text, same_means)
        else:
            found.append(remark)
    return [_tempered(remark, conditional) for remark in found]


def _label(words: str) -> Label:
    if en.FINAL_LABEL.fullmatch(words):
        return Label.FINAL
    if en.LABEL.fullmatch(words) or languages.LABEL.fullmatch(words):
        return Label.ANSWER
    return Label.LOOSE if en.LOOSE_LABEL.fullmatch(words) else Label.NONE


def _is_key(remark: Remark) -> bool:
    if remark.kind in (Kind.WORD, Kind.FILLER):
        return False
    is_heading = remark.clause.ending == "stop" and _label(remark.clause.words)
    return remark.clause.ending in ("key", "question") or bool(is_heading)


def _with_key(
    key: Remark, value: Remark, before: Remark | None, text: str, same_means: bool | None
) -> list[Remark]:
    """What a key and its value say together."""
    words, is_question = key.clause.words, key.clause.ending == "question"
    nested = text.count("{", 0, key.clause.start) - text.count("}", 0, key.clause.start) > 1
    if label := _label(words):
        of_another_question = before and before.clause.ending == "question"
        if label == Label.FINAL or not (of_another_question or (nested and label == Label.LOOSE)):
            return [value._replace(label=max(label, key.label))]
    elif key.kind == Kind.STATEMENT:
        named = claims(words)[0].named
        if value.kind == Kind.WORD and (named or not nested):
            if is_question and NEGATION.search(words):  # "Aren't they the same? No."
                return [Remark(Kind.DOUBT, None, value.clause)]
            label = max(key.label, Label.ANSWER if named else Label.LOOSE)
            return [Remark(Kind.WORD, key.answer == value.answer, value.clause, label)]
        if is_question and key.answer:  # The model repeats the question.
            return [value]
        if not (is_question or nested):
            is_prose = HAS_A_VERB.search(words) and value.kind == Kind.DETAIL
            return [key if is_prose else Remark(Kind.DOUBT, None, key.clause, key.label), value]
    elif is_question and same_means is None and key.clause.sentence == 0:
        goes_on = value.clause.ending == "stop" and text[value.clause.end :].strip(" \n.*")
        if not goes_on:  # The model repeats the question.
            return [value]
    return [_on_its_own(key), _on_its_own(value, is_value=True)]


def _on_its_own(remark: Remark, is_value: bool = False) -> Remark:
    """Either half of a pair such as "Glasses: no", which is not about the question."""
    if remark.clause.ending in ("key", "question") and is_value:
        return remark  # It is a key in its turn.
    if remark.kind == Kind.STATEMENT and is_value and claims(remark.clause.words)[0].named:
        return remark._replace(kind=Kind.HINT)
    if remark.kind in (Kind.WORD, Kind.STATEMENT, Kind.OTHER):
        return Remark(Kind.ASIDE, None, remark.clause)
    return remark


def _tempered(remark: Remark, conditional: set[int]) -> Remark:
    """What is only asked, or only holds on a condition, decides nothing."""
    clause = remark.clause
    if remark.answer is None:
        return remark
    lacks_its_value = clause.ending == "key" and not HAS_A_VERB.search(clause.words)
    if clause.ending == "question" or (lacks_its_value and remark.kind != Kind.WORD):
        return Remark(Kind.OTHER, None, clause)
    return Remark(Kind.HINT, remark.answer, clause) if clause.sentence in conditional else remark
