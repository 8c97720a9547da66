"""From a question's intervals to its answer and, where there is none, to what would give one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faceprobe.analysis.scorecard.questions import NO, UNDECIDED, YES, Evidence, Question
from faceprobe.analysis.statistics.intervals import Estimate

GROWTHS: list[float] = np.geomspace(1, 100, 200).tolist()  # Of the number of pairs.
# A margin that just fits decides half of all studies. Room for this much more decides 80%.
ROOM = 1.3
NO_INTERVAL = "too few answers differ to give an interval"
LEFT_OPEN = "it needs fewer missing answers, since more pairs would not settle it"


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
    shown = estimates[0].also(next(unmet, None))
    if (answer := _answer(question, estimates)) != UNDECIDED:
        return Finding(answer, shown)
    if any(each.ci_low is None for each in estimates):
        return Finding(UNDECIDED, shown.also(None if shown.value is None else NO_INTERVAL))
    pairs, growth = len(set(evidence.plain.pairs.rows)), _growth_needed(question, estimates)
    if growth and evidence.plain.pairs.people.observers is not None:
        more = f"about {growth:.2g} times the observers and the pairs would settle it"
        return Finding(UNDECIDED, shown.also(f"its interval is too wide, and {more}"))
    if growth:
        count = int(float(f"{growth * pairs:.2g}"))
        why = f"its interval is too wide, and about {count:,} pairs would settle it"
        return Finding(UNDECIDED, shown.also(why), count)
    if _growth_needed(question, [each._replace(span=None) for each in estimates]):
        return Finding(UNDECIDED, shown.also(LEFT_OPEN))
    why = (
        f"it is so near a limit that it would take over {GROWTHS[-1] * pairs:,.0f} pairs to settle"
    )
    return Finding(UNDECIDED, shown.also(why))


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
