"""An answer's clauses in their context: a key with its value, and an "if" with its "then"."""

import re
from enum import IntEnum
from typing import NamedTuple

from faceprobe.probes.parsing import vocabulary
from faceprobe.probes.parsing.clauses import Clause, split_into_clauses
from faceprobe.probes.parsing.kinds import (
    BOOLEANS,
    NEGATION,
    ClauseKind,
    classify_clause,
    find_claims,
)

HAS_A_VERB = re.compile(r"\w (?:is|are|shows?|depicts?|be)\b")


class Label(IntEnum):
    """How strongly a key such as "Answer:" marks its value as the answer."""

    NONE = 0
    LOOSE = 1  # "Result" or "match", which may be about one feature alone.
    ANSWER = 2  # "Verdict", "the answer is" or "same person".
    FINAL = 3  # "Final answer", or a box.


class Remark(NamedTuple):
    kind: ClauseKind
    answer: bool | None  # The yes or no that the clause gives to the model's question.
    clause: Clause
    label: Label = Label.NONE


def parse_remarks(text: str, same_means: bool | None) -> list[Remark]:
    """Returns what each clause of an answer says, with each key joined to its value.

    `same_means` is the answer that "the same person" gives to the question, if it gives one.
    """
    all_clauses = split_into_clauses(text)
    conditional_sentences = {
        clause.sentence for clause in all_clauses if vocabulary.CONDITION.search(clause.words)
    }
    parsed: list[Remark] = []
    for clause in all_clauses:
        remark = Remark(*classify_clause(clause.words, same_means), clause)
        opens_a_longer_sentence = not parsed and not clause.ending and len(all_clauses) > 1
        if clause.words in BOOLEANS and opens_a_longer_sentence:
            remark = Remark(ClauseKind.OTHER, None, clause)  # "True, the hair is alike, but ..."
        if parsed and _is_key(parsed[-1]):
            key = parsed.pop()
            before_key = parsed[-1] if parsed else None
            parsed += _join_key_and_value(key, remark, before_key, text, same_means)
        else:
            parsed.append(remark)
    return [_weaken_if_hypothetical(remark, conditional_sentences) for remark in parsed]


def _label_of(words: str) -> Label:
    if vocabulary.FINAL_LABEL.fullmatch(words):
        return Label.FINAL
    if vocabulary.LABEL.fullmatch(words) or vocabulary.FOREIGN_LABEL.fullmatch(words):
        return Label.ANSWER
    return Label.LOOSE if vocabulary.LOOSE_LABEL.fullmatch(words) else Label.NONE


def _is_key(remark: Remark) -> bool:
    """Returns whether a remark is a key, a question or a heading, which the next clause answers."""
    if remark.kind in (ClauseKind.WORD, ClauseKind.FILLER):
        return False
    is_heading = remark.clause.ending == "stop" and _label_of(remark.clause.words)
    return remark.clause.ending in ("key", "question") or bool(is_heading)


def _join_key_and_value(
    key: Remark, value: Remark, before: Remark | None, text: str, same_means: bool | None
) -> list[Remark]:
    """Returns the remarks that a key and its value amount to. `before` precedes the key.

    A label, as in "Answer: yes", gives its value with that label. A claim, as in "Same person: no",
    gives one labelled yes or no. A repeat of the question gives only its value. Any other key and
    value stay two remarks, which decide nothing.
    """
    words = key.clause.words
    is_question = key.clause.ending == "question"
    json_depth = text.count("{", 0, key.clause.start) - text.count("}", 0, key.clause.start)
    nested = json_depth > 1  # A key of an inner object may be about one feature alone.
    if label := _label_of(words):
        of_another_question = before and before.clause.ending == "question"
        if label == Label.FINAL or not (of_another_question or (nested and label == Label.LOOSE)):
            return [value._replace(label=max(label, key.label))]
    elif key.kind == ClauseKind.STATEMENT:
        named = find_claims(words)[0].named
        if value.kind == ClauseKind.WORD and (named or not nested):
            if is_question and NEGATION.search(words):  # "Aren't they the same? No."
                return [Remark(ClauseKind.DOUBT, None, value.clause)]
            label = max(key.label, Label.ANSWER if named else Label.LOOSE)
            return [Remark(ClauseKind.WORD, key.answer == value.answer, value.clause, label)]
        if is_question and key.answer:  # The model repeats the question.
            return [value]
        if not (is_question or nested):
            is_prose = HAS_A_VERB.search(words) and value.kind == ClauseKind.DETAIL
            if is_prose:  # "They are the same person: the jaws match."
                return [key, value]
            return [Remark(ClauseKind.DOUBT, None, key.clause, key.label), value]
    elif is_question and same_means is None and key.clause.sentence == 0:
        goes_on = value.clause.ending == "stop" and text[value.clause.end :].strip(" \n.*")
        if not goes_on:  # The model repeats the question.
            return [value]
    return [_as_side_remark(key), _as_side_remark(value, is_value=True)]


def _as_side_remark(remark: Remark, is_value: bool = False) -> Remark:
    """Returns a key or a value, as in "Glasses: no", changed so that it decides nothing."""
    if remark.clause.ending in ("key", "question") and is_value:
        return remark  # This value is the key of the next clause.
    if (
        remark.kind == ClauseKind.STATEMENT
        and is_value
        and find_claims(remark.clause.words)[0].named
    ):
        return remark._replace(kind=ClauseKind.HINT)
    if remark.kind in (ClauseKind.WORD, ClauseKind.STATEMENT, ClauseKind.OTHER):
        return Remark(ClauseKind.ASIDE, None, remark.clause)
    return remark


def _weaken_if_hypothetical(remark: Remark, conditional_sentences: set[int]) -> Remark:
    """Returns the remark, weakened if it is only asked, lacks its value or follows from an "if"."""
    clause = remark.clause
    if remark.answer is None:
        return remark
    lacks_its_value = clause.ending == "key" and not HAS_A_VERB.search(clause.words)
    if clause.ending == "question" or (lacks_its_value and remark.kind != ClauseKind.WORD):
        return Remark(ClauseKind.OTHER, None, clause)
    return (
        Remark(ClauseKind.HINT, remark.answer, clause)
        if clause.sentence in conditional_sentences
        else remark
    )
