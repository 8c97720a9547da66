"""From a question's intervals to its answer and, where there is none, to what would give one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.scorecard.questions import NO, UNDECIDED, YES, Evidence, Question
from faceprobe.analysis.statistics.intervals import Estimate

GROWTHS: list[float] = np.geomspace(1, 100, 200).tolist()  # Of the number of pairs.
# A margin that just fits decides half of all studies. Room for this much more decides 80%.
ROOM = 1.3


class Finding(NamedTuple):
    answer: str
    estimate: Estimate
    pairs_needed: int | None = None


def decided(question: Question, evidence: Evidence) -> Finding:
    estimates = [rule.measure(evidence) for rule in question.rules]
    unmet = (
        rule.unless
        for rule, estimate in zip(question.rules, estimates, strict=True)
        if rule.unless and rule.answer(estimate) != YES
    )
    shown = estimates[0]
    if question.rules[0].answer(shown) != NO:
        shown = shown.also(next(unmet, None))
    if (answer := _answer(question, estimates)) != UNDECIDED:
        return Finding(answer, shown)
    if any(each.ci_low is None for each in estimates):
        return Finding(UNDECIDED, shown.marked(Reason.TOO_FEW_DIFFER))
    pairs, growth = len(set(evidence.plain.pairs.rows)), _growth_needed(question, estimates)
    if growth and evidence.plain.pairs.people.observers is not None:
        return Finding(UNDECIDED, shown.also(Reason.MORE_OBSERVERS, growth=growth))
    if growth:
        count = int(float(f"{growth * pairs:.2g}"))
        return Finding(UNDECIDED, shown.also(Reason.MORE_PAIRS, count=count), count)
    if _growth_needed(question, [each._replace(span=None) for each in estimates]):
        return Finding(UNDECIDED, shown.also(Reason.FEWER_MISSING))
    return Finding(UNDECIDED, shown.also(Reason.NEAR_A_LIMIT, count=GROWTHS[-1] * pairs))


def _growth_needed(question: Question, estimates: Sequence[Estimate]) -> float | None:
    for growth in GROWTHS:
        if _answer(question, [_grown(each, growth) for each in estimates]) != UNDECIDED:
            return growth
    return None


def _answer(question: Question, estimates: Sequence[Estimate]) -> str:
    answers = {rule.answer(each) for rule, each in zip(question.rules, estimates, strict=True)}
    return NO if NO in answers else YES if answers == {YES} else UNDECIDED


def _grown(estimate: Estimate, growth: float) -> Estimate:
    """With more such pairs the margins shrink, but not the span that missing answers leave open."""
    if estimate.value is None or estimate.ci_low is None or estimate.ci_high is None:
        return estimate
    least, most = estimate.span or (estimate.value, estimate.value)
    left = ROOM / growth**0.5
    return estimate._replace(
        ci_low=least - left * (least - estimate.ci_low),
        ci_high=most + left * (estimate.ci_high - most),
    )
