"""One responder's rows of the scorecard: its answers, their reasons, and its conclusion."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.transplants import TransplantEffects
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.scorecard.measures import falls
from faceprobe.analysis.scorecard.questions import (
    NEEDS,
    NO,
    NOT_ASKED,
    QUESTIONS,
    UNDECIDED,
    WITHHELD,
    YES,
    Evidence,
    Question,
    alpha_for,
    questions_for,
)
from faceprobe.analysis.statistics.intervals import Estimate, missing
from faceprobe.tables.schemas import ORDINARY_SETUPS, chosen_by_cosine

GROWTHS: list[float] = np.geomspace(1, 100, 200).tolist()  # Factors of the number of pairs.
# A margin that just fits decides half of all studies. Room for this much more decides 80%.
SAFETY_FACTOR = 1.3


class Conclusion(NamedTuple):
    name: str
    meaning: str
    needs: Mapping[str, str]


FALLS = "falls"  # It is a yes where the AUC is shown to be lower on the face alone.
SURROUNDINGS = Conclusion(
    "sees the surroundings",
    "it tells people apart, and loses that with all but the face made grey",
    {"sees": YES, "sees_face": NO, FALLS: YES},
)
# A model gets the first that fits. They are about sight and bias alone.
CONCLUSIONS = [
    SURROUNDINGS,
    Conclusion(
        "follows a bias",
        "it leans one way, and is little or no better than chance",
        {"sees": NO, "biased": YES},
    ),
    Conclusion("does not see", "it is little or no better than chance", {"sees": NO}),
    Conclusion(
        "sees, but is biased",
        "it tells people apart, and leans one way",
        {"sees": YES, "biased": YES},
    ),
    Conclusion("sees", "it tells people apart", {"sees": YES}),
    Conclusion(UNDECIDED, "its answers allow no conclusion", {}),
]


def conclusion(answers: Mapping[str, str]) -> str:
    """Returns the name of the first conclusion that fits these answers, by question."""
    return next(entry.name for entry in CONCLUSIONS if entry.needs.items() <= answers.items())


class Decision(NamedTuple):
    answer: str
    estimate: Estimate
    pairs_needed: int | None = None


def select_scorecard_pairs(pairs: PairSet) -> tuple[PairSet, bool]:
    """Returns the pairs that a scorecard rests on, and whether they were chosen by their cosine.

    The first choice is the ordinary pairs, and the second is all that were not chosen by cosine.
    Either must hold both kinds of pair. Failing both, every pair is taken.
    """
    unselected = ~chosen_by_cosine(pairs.table).to_numpy()
    for mask in unselected & np.isin(pairs.setup, ORDINARY_SETUPS), unselected:
        if len(set(pairs.same[mask])) == 2:
            return pairs.where(mask), False
    return pairs, not unselected.all()


def card(
    pairs: PairSet,
    plain: Responses,
    face_only: Responses | None = None,
    transplants: TransplantEffects | None = None,
    is_reference: bool = False,
) -> Iterator[dict[str, Any]]:
    """Yields one responder's row of scorecard.csv for each question.

    `pairs` are all of the study's, and `plain` holds the responses under no condition.
    """
    scorecard_pairs, by_cosine = select_scorecard_pairs(pairs)
    plain = replace(plain, image_controls={}).on(scorecard_pairs)
    face_only = face_only.on(scorecard_pairs) if face_only else None
    available = _needs_met(plain, face_only, transplants)
    alpha = alpha_for(questions_for(available))
    scorecard_pairs = PairSet(scorecard_pairs.study, scorecard_pairs.rows, alpha)
    evidence = Evidence(plain.on(scorecard_pairs), scorecard_pairs, face_only, transplants)

    decisions = {
        question.name: _decision(question, evidence, available, by_cosine) for question in QUESTIONS
    }
    answers = {name: decision.answer for name, decision in decisions.items()}
    if answers["sees_face"] == NO and falls(evidence.plain, evidence.face_only):
        answers[FALLS] = YES
        decisions["sees_face"] = Decision(NO, decisions["sees_face"].estimate.also(Reason.FALLS))

    for name, (answer, estimate, pairs_needed) in decisions.items():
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


def _needs_met(
    plain: Responses, face_only: Responses | None, transplants: TransplantEffects | None
) -> list[str]:
    """Returns the keys of NEEDS for which this responder has answers."""
    is_met = {
        "identity": plain.identity.asked.any(),
        "attributes": plain.questions and plain.pairs.rows.size,
        "face_only": face_only and face_only.identity.asked.any(),
        "intervention": "intervention" in plain.pair_controls and plain.pairs.rows.size,
        "transplant": transplants and transplants.described,
    }
    return [need for need in NEEDS if is_met[need]]


def _decision(
    question: Question, evidence: Evidence, available: list[str], by_cosine: bool
) -> Decision:
    """Decides a question, unless it was not asked or the choice of pairs could have decided it."""
    unmet = [NEEDS[need] for need in question.needs if need not in available]
    if unmet:
        return Decision(NOT_ASKED, missing(Reason.NOT_ASKED, needs=" and ".join(unmet)))
    if by_cosine and question.against_the_truth:
        return Decision(WITHHELD, question.rules[0].measure(evidence))
    return decide(question, evidence)


def decide(question: Question, evidence: Evidence) -> Decision:
    """Answers a question, with the estimate of its first rule."""
    estimates = [rule.measure(evidence) for rule in question.rules]
    shown = estimates[0]
    if question.rules[0].answer(shown) != NO:
        shown = shown.also(_first_unmet_rule(question, estimates))
    answer = _answer(question, estimates)
    if answer != UNDECIDED:
        return Decision(answer, shown)
    if any(estimate.ci_low is None for estimate in estimates):
        return Decision(UNDECIDED, shown.marked(Reason.TOO_FEW_DIFFER))

    # The reason of an undecided answer says what would decide it.
    pair_count = len(set(evidence.plain.pairs.rows))
    growth = _growth_needed(question, estimates)
    if growth and evidence.plain.pairs.people.observers is not None:
        return Decision(UNDECIDED, shown.also(Reason.MORE_OBSERVERS, growth=growth))
    if growth:
        count = int(float(f"{growth * pair_count:.2g}"))  # Two significant digits.
        return Decision(UNDECIDED, shown.also(Reason.MORE_PAIRS, count=count), count)
    with_none_missing = [estimate._replace(span=None) for estimate in estimates]
    if _growth_needed(question, with_none_missing):
        return Decision(UNDECIDED, shown.also(Reason.FEWER_MISSING))
    return Decision(UNDECIDED, shown.also(Reason.NEAR_A_LIMIT, count=GROWTHS[-1] * pair_count))


def _first_unmet_rule(question: Question, estimates: Sequence[Estimate]) -> Reason | None:
    """Returns the `unless` of the first rule that has one and does not answer yes."""
    for rule, estimate in zip(question.rules, estimates, strict=True):
        if rule.unless and rule.answer(estimate) != YES:
            return rule.unless
    return None


def _growth_needed(question: Question, estimates: Sequence[Estimate]) -> float | None:
    """Returns the least factor of more pairs that would decide the question, if any would."""
    for growth in GROWTHS:
        if _answer(question, [_grown(estimate, growth) for estimate in estimates]) != UNDECIDED:
            return growth
    return None


def _answer(question: Question, estimates: Sequence[Estimate]) -> str:
    """Returns no if any rule says no, yes if all say yes, and otherwise undecided."""
    answers = {
        rule.answer(estimate) for rule, estimate in zip(question.rules, estimates, strict=True)
    }
    if NO in answers:
        return NO
    return YES if answers == {YES} else UNDECIDED


def _grown(estimate: Estimate, growth: float) -> Estimate:
    """Returns the estimate with the interval that `growth` times as many pairs would give.

    The margins shrink, but not the span that missing answers leave open.
    """
    if estimate.value is None or estimate.ci_low is None or estimate.ci_high is None:
        return estimate
    least, most = estimate.span or (estimate.value, estimate.value)
    shrinkage = SAFETY_FACTOR / growth**0.5
    return estimate._replace(
        ci_low=least - shrinkage * (least - estimate.ci_low),
        ci_high=most + shrinkage * (estimate.ci_high - most),
    )
