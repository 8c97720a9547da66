"""Six questions about each model, answered with one error rate over them all."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from faceprobe.analysis.answers.responses import PairSet, Responses
from faceprobe.analysis.metrics.transplants import Effects, link
from faceprobe.analysis.scorecard import bounds
from faceprobe.analysis.statistics.intervals import Estimate
from faceprobe.tables.schemas import ORDINARY_SETUPS, chosen_by_cosine

FALSE_YES = 0.05  # The most that the chance of any in a whole scorecard may be.
BY_COSINE = "on pairs chosen by their cosine, which cannot tell sight from bias"
REFERENCE = "the embedder, as a reference"
NOT_ASKED, WITHHELD = "not asked", "withheld"
AGAINST_THE_TRUTH = ("sees", "biased", "describes")  # A choice by cosine can decide their answers.
NO_LINK = 0.2  # A partial correlation within this explains under 4% of the variance.


@dataclass(frozen=True)
class Question:
    name: str
    label: str  # Of its measure.
    measure: Callable[[Responses], Estimate | None] | None  # None for that of the transplants.
    yes: Callable[[float, float], bool]  # From the ends of the interval.
    no: Callable[[float, float], bool]
    needs: str  # What was not asked, where it has no measure.

    def answer(self, estimate: Estimate | None) -> str:
        if estimate is None:
            return NOT_ASKED
        low, high = estimate.ci_low, estimate.ci_high
        if low is None or high is None:
            return "undecided"
        return "yes" if self.yes(low, high) else "no" if self.no(low, high) else "undecided"


def _an_auc(name: str, measure: Callable[[Responses], Estimate | None], needs: str) -> Question:
    return Question(name, "AUC", measure, lambda lo, _: lo > 0.5, lambda _, hi: hi < 0.6, needs)


QUESTIONS = [
    _an_auc("sees", bounds.sees, "identity answers"),
    Question(
        "biased",
        "c",
        bounds.biased,
        yes=lambda low, high: low > 0.25 or high < -0.25,
        no=lambda low, high: low > -0.25 and high < 0.25,
        needs="identity answers",
    ),
    _an_auc("describes", bounds.describes, "attribute answers"),
    _an_auc("tracks", bounds.tracks, "identity and attribute answers"),
    Question(
        "obeys",
        "share flipped",
        bounds.obeys,
        yes=lambda low, _: low > 0.05,
        no=lambda _, high: high < 0.05,
        needs="`controls.intervention`, with about 75% and 100% stated",
    ),
    Question(
        "follows_edits",
        "link",
        None,
        yes=lambda low, _: low > 0,
        no=lambda low, high: low > -NO_LINK and high < NO_LINK,
        needs="`controls.transplant`, with the attribute questions",
    ),
]


def basis(pairs: PairSet) -> tuple[PairSet, bool]:
    """The pairs that a scorecard rests on, and whether they were chosen by their cosine."""
    others = ~chosen_by_cosine(pairs.table).to_numpy()
    for mask in others & np.isin(pairs.setup, ORDINARY_SETUPS), others:
        if len(set(pairs.same[mask])) == 2:
            return pairs.where(mask), False
    return pairs, not others.all()


def scorecard(
    pairs: PairSet,
    models: Mapping[str, Responses],
    embedders: Mapping[str, Responses],
    transplants: Mapping[str, Effects],
) -> Iterator[dict[str, Any]]:
    """An embedder is left out where it chose the pairs, since they are stacked by its own view."""
    some, by_cosine = basis(pairs)
    references = {} if by_cosine else {n: r for n, r in embedders.items() if n not in models}
    responders = {**models, **references}
    transplants = {model: each for model, each in transplants.items() if each.described}
    tests = sum(map(_questions_asked, responders.values())) + len(transplants)
    widened = PairSet(some.study, some.rows, alpha=FALSE_YES / max(1, tests))  # Bonferroni's.
    for model, responses in responders.items():
        within = replace(responses.on(widened), image_controls={})
        linked = link(transplants[model].on(widened)) if model in transplants else None
        found = {
            q: (q.measure(within) if q.measure else linked) if within.pairs.rows.size else None
            for q in QUESTIONS
        }
        answers = {question.name: question.answer(each) for question, each in found.items()}
        if by_cosine:
            answers |= {name: WITHHELD for name in AGAINST_THE_TRUTH if answers[name] != NOT_ASKED}
        concluded = WITHHELD if by_cosine else conclusion(answers)
        for question, estimate in found.items():
            if estimate is None:
                estimate = Estimate(None, reason=f"it needs {question.needs}")
            elif by_cosine or model in references:
                estimate = estimate.also(BY_COSINE if by_cosine else REFERENCE)
            row = {"model": model, "question": question.name, "answer": answers[question.name]}
            yield row | estimate.row() | {"conclusion": concluded}


def conclusion(answers: Mapping[str, str]) -> str:
    """Never "reasons": a model that goes by a likeness of its own can pass all of this."""
    if answers["sees"] != "yes":
        return (
            "follows a bias"
            if (answers["sees"], answers["biased"]) == ("no", "yes")
            else "undecided"
        )
    if answers["biased"] == "yes":
        return "sees, but is biased"
    causal = {answers["obeys"], answers["follows_edits"]} - {NOT_ASKED}
    passes = {answers["describes"], answers["tracks"]} == causal == {"yes"}
    return "consistent with reasoning" if passes else "sees"


def _questions_asked(responses: Responses) -> int:
    identity, attributes = bool(responses.identity.asked.any()), bool(responses.questions)
    intervention = "intervention" in responses.pair_controls
    return 2 * identity + attributes + (identity and attributes) + intervention
