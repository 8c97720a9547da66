"""One responder's rows of the scorecard, which no other's answers can change."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.transplants import Effects
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.scorecard.deciding import Finding, decided
from faceprobe.analysis.scorecard.measures import falls
from faceprobe.analysis.scorecard.questions import (
    FALLS,
    NEEDS,
    NO,
    NOT_ASKED,
    QUESTIONS,
    WITHHELD,
    YES,
    Evidence,
    alpha_for,
    conclusion,
    questions_for,
)
from faceprobe.analysis.statistics.intervals import missing
from faceprobe.tables.schemas import ORDINARY_SETUPS, chosen_by_cosine


def basis(pairs: PairSet) -> tuple[PairSet, bool]:
    """The pairs that a scorecard rests on, and whether they were chosen by their cosine."""
    others = ~chosen_by_cosine(pairs.table).to_numpy()
    for mask in others & np.isin(pairs.setup, ORDINARY_SETUPS), others:
        if len(set(pairs.same[mask])) == 2:
            return pairs.where(mask), False
    return pairs, not others.all()


def card(
    pairs: PairSet,
    plain: Responses,
    face_only: Responses | None = None,
    transplants: Effects | None = None,
    is_reference: bool = False,
) -> Iterator[dict[str, Any]]:
    """`pairs` are all of the study's."""
    some, by_cosine = basis(pairs)
    plain = replace(plain, image_controls={}).on(some)
    edited = face_only.on(some) if face_only else None
    given = {
        "identity": plain.identity.asked.any(),
        "attributes": plain.questions and plain.pairs.rows.size,
        "face_only": edited and edited.identity.asked.any(),
        "intervention": "intervention" in plain.pair_controls and plain.pairs.rows.size,
        "transplant": transplants and transplants.described,
    }
    asked = questions_for([need for need, is_given in given.items() if is_given])
    at_its_level = PairSet(some.study, some.rows, alpha_for(asked))
    evidence = Evidence(plain.on(at_its_level), at_its_level, edited, transplants)
    findings = {}
    for question in QUESTIONS:
        if question not in asked:
            lacking = " and ".join(NEEDS[need] for need in question.needs if not given[need])
            findings[question.name] = Finding(NOT_ASKED, missing(Reason.NOT_ASKED, needs=lacking))
        elif by_cosine and question.against_the_truth:
            findings[question.name] = Finding(WITHHELD, question.rules[0].measure(evidence))
        else:
            findings[question.name] = decided(question, evidence)
    answers = {name: each.answer for name, each in findings.items()}
    if answers["sees_face"] == NO and falls(evidence.plain, evidence.face_only):
        answers[FALLS] = YES
        findings["sees_face"] = Finding(NO, findings["sees_face"].estimate.also(Reason.FALLS))
    for name, (answer, estimate, pairs_needed) in findings.items():
        if by_cosine and answer != NOT_ASKED:
            estimate = estimate.also(Reason.BY_COSINE)
        if is_reference:
            estimate = estimate.also(Reason.REFERENCE)
        span_low, span_high = estimate.span or (None, None)
        yield estimate.row() | {
            "question": name,
            "answer": answer,
            "pairs_needed": pairs_needed,
            "conclusion": WITHHELD if by_cosine else conclusion(answers),
            "span_low": span_low,
            "span_high": span_high,
        }
