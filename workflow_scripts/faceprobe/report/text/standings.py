"""The scorecard's models in order, and what it says of them in a few sentences."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from faceprobe.analysis.reasons import SEPARATOR, UNINFORMATIVE, Reason, has_reason, reasons_of
from faceprobe.analysis.scorecard.questions import (
    NO,
    NOT_ASKED,
    QUESTIONS,
    SURROUNDINGS,
    UNDECIDED,
    WITHHELD,
    YES,
    Question,
)
from faceprobe.report.tables.cells import listed

Row = dict[str, Any]
NAMED = 5  # models in a sentence
# These bear on how a measure is read, whatever its answer.
WARNINGS = (
    *(*UNINFORMATIVE, Reason.EXTREME_RATE, Reason.SOME_WITHOUT_ODDS, Reason.SOME_UNGRADED),
    *(Reason.BY_VERDICTS, Reason.BY_RATING, Reason.BY_CONFIDENCE, Reason.BY_LEVEL),
    *(Reason.AGREEMENT_CUT, Reason.NOT_DESCRIBED, Reason.NOT_NOTICED),
    Reason.NOT_NOTICED_AMONG_PARTS,
)


@dataclass(frozen=True)
class Standing:
    model: str
    answers: dict[str, Row]  # By question.
    is_withheld: bool

    @property
    def places(self) -> range:
        """All that it may hold. It has none without a measure, or as a reference."""
        best, worst = (self.answers["sees"][name] for name in ("rank_best", "rank_worst"))
        return range(best, worst + 1) if best and not self.is_withheld else range(0)

    @property
    def is_reference(self) -> bool:
        return Reason.REFERENCE in reasons_of(self.answers["sees"])

    @property
    def conclusion(self) -> str:
        return WITHHELD if self.is_withheld else str(self.answers["sees"]["conclusion"])

    @property
    def rank(self) -> str:
        if self.is_withheld:
            return "not ranked"
        if len(self.places) > 1:
            return f"tied {self.places[0]} to {self.places[-1]}"
        return str(self.places[0]) if self.places else "reference" if self.is_reference else "none"

    @property
    def reasons(self) -> dict[str, str]:
        """Returns all the reasons of each undecided answer, and the warnings of the others."""
        found = {}
        for name, row in self.answers.items():
            own = [text for reason, text in reasons_of(row).items() if reason != Reason.REFERENCE]
            found[name] = SEPARATOR.join(own) if row["answer"] == UNDECIDED else warnings_of(row)
        return {name: text for name, text in found.items() if text}


def warnings_of(row: Mapping[str, Any]) -> str:
    return SEPARATOR.join(text for reason, text in reasons_of(row).items() if reason in WARNINGS)


def is_withheld(scorecard: pl.DataFrame) -> bool:
    return not scorecard.filter(has_reason(Reason.BY_COSINE)).is_empty()


def standings(scorecard: pl.DataFrame) -> list[Standing]:
    withheld = is_withheld(scorecard)
    return [
        Standing(model, {row["question"]: row for row in rows.to_dicts()}, withheld)
        for (model,), rows in scorecard.partition_by("model", as_dict=True).items()
    ]


def questions_asked(scorecard: pl.DataFrame) -> list[Question]:
    asked = scorecard.filter(pl.col("answer") != NOT_ASKED)["question"]
    return [question for question in QUESTIONS if question.name in asked]


def heading(question: str) -> str:
    return question.replace("_", " ").capitalize()


def said(question: Question, row: Row) -> str:
    """Returns what a yes or a no says, to follow a model's name."""
    yes, no = question.in_words
    if row["answer"] == YES:
        return yes.format(side='"different"' if row["value"] > 0 else '"same"')
    if Reason.VERDICTS_AHEAD in reasons_of(row):
        return "had no gap: the verdicts told people apart better than a count of matching answers"
    return no


def decided(scorecard: pl.DataFrame, name: str) -> list[str]:
    """Returns a sentence for all of the models that have one answer to this question."""
    models = [each for each in standings(scorecard) if not each.is_reference]
    [question] = (each for each in QUESTIONS if each.name == name)
    alike: dict[str, list[Standing]] = {}
    for each in models:
        if (row := each.answers[name])["answer"] in (YES, NO):
            alike.setdefault(said(question, row), []).append(each)
    sentences = []
    for what, some in alike.items():
        are_all = len(some) == len(models) > 2
        sentences.append(f"{f'All {len(some)} models' if are_all else _named(some)} {what}.")
    for answer in UNDECIDED, WITHHELD:
        if some := [each for each in models if each.answers[name]["answer"] == answer]:
            are_the_rest = len(some) + sum(map(len, alike.values())) == len(models) and some[1:]
            rest = "the others" if alike else "every model"
            who = rest if are_the_rest else _named(some)
            sentences.append(f"{heading(name)} is {answer} for {who}.")
    return sentences


def _named(models: list[Standing]) -> str:
    return listed([each.model for each in models], NAMED)


def headline(scorecard: pl.DataFrame) -> list[str]:
    """Gives each model's sight, bias and gap, and whether its use of the attributes was tested."""
    if is_withheld(scorecard):
        return [
            "Conclusions and ranks are withheld, since the pairs were chosen by their cosine.",
            "To get them, add random pairs with `pairs.ordinary`.",
        ]
    models = [each for each in standings(scorecard) if not each.is_reference]
    sentences = [*decided(scorecard, "sees"), *_best(models)]
    if some := [each for each in models if each.conclusion == SURROUNDINGS.name]:
        sentences.append(f"{_named(some)} could no longer tell people apart on the face alone.")
    for question in "biased", "gap", "follows_edits":
        sentences += decided(scorecard, question)
    if some := [each for each in models if each.answers["follows_edits"]["answer"] == NOT_ASKED]:
        whom = "" if len(some) == len(models) else f" for {_named(some)}"
        sentences.append(f"Use of the attributes was not tested{whom}.")
    return sentences


def _best(models: list[Standing]) -> list[str]:
    """A model that is not shown to see is not named, though few pairs may leave it tied."""
    if sum(bool(each.places) for each in models) < 2:
        return []
    seeing = [each for each in models if each.answers["sees"]["answer"] == YES]
    if len(leaders := [each for each in seeing if 1 in each.places]) > 1:
        return [f"{_named(leaders)} are tied as best at telling people apart."]
    return [
        f"{each.model} told people apart best." for each in seeing if each.places == range(1, 2)
    ]
