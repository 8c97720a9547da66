"""The scorecard's models in order, and what it says of them in a few sentences."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from faceprobe.analysis.scorecard.card import BY_COSINE, REFERENCE
from faceprobe.analysis.scorecard.questions import (
    FALSE_YES,
    NO,
    NOT_ASKED,
    PAPERS_FINDING,
    QUESTIONS,
    SURROUNDINGS,
    UNDECIDED,
    WITHHELD,
    YES,
    Question,
)
from faceprobe.migrations import FIRST_ERROR_RATE, is_first_scorecard
from faceprobe.report.tables.cells import listed

Row = dict[str, Any]
NAMED = 5  # models in a sentence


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
        return REFERENCE in (self.answers["sees"]["reason"] or "")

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
        """By question, for each answer that is undecided, and for a no that noise could explain."""
        return {
            name: reason
            for name, row in self.answers.items()
            if row["answer"] == UNDECIDED or (name, row["answer"]) == ("tracks", NO)
            if (reason := (row["reason"] or "").removesuffix(f"; {REFERENCE}"))
        }


def is_withheld(scorecard: pl.DataFrame) -> bool:
    return scorecard["reason"].str.contains(BY_COSINE, literal=True).any()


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
    """Its answer as a clause."""
    yes, no = question.in_words
    if row["answer"] == YES:
        return yes.format(side=f'"{_side(row)}"')
    return (
        no if row["answer"] == NO else f"it is {row['answer']} whether {yes.format(side='a side')}"
    )


def _side(bias: Row) -> str:
    return "different" if bias["value"] > 0 else "same"


def error_rate(scorecard: pl.DataFrame) -> str:
    """It completes "the chance of any false yes is"."""
    if is_first_scorecard(scorecard):
        return FIRST_ERROR_RATE
    return f"at most {FALSE_YES:.0%} for each model"


def headline(scorecard: pl.DataFrame) -> list[str]:
    """For which models the paper's finding holds, which is best, and which are biased."""
    if is_withheld(scorecard):
        return [
            "Conclusions and ranks are withheld, since the pairs were chosen by their cosine.",
            "To get them, add random pairs with `pairs.ordinary`.",
        ]
    if not (models := [each for each in standings(scorecard) if each.places]):
        return []
    sentences = _papers_finding(models), _best(models), _surroundings(models), _biased(models)
    return list(filter(None, sentences))


def _papers_finding(models: list[Standing]) -> str | None:
    """It holds also for a model whose conclusion is an earlier one."""
    if not (names := _meeting(PAPERS_FINDING.needs, models)):
        return None
    return (
        f"The paper's finding holds for {listed(names, NAMED)}: the descriptions of the faces tell "
        "people apart, but the verdicts do not follow them."
    )


def _surroundings(models: list[Standing]) -> str | None:
    if not (names := _meeting(SURROUNDINGS.needs, models)):
        return None
    return f"{listed(names, NAMED)} cannot tell them apart by the face alone."


def _meeting(needs: Mapping[str, str], models: list[Standing]) -> list[str]:
    return [
        each.model
        for each in models
        if needs.items() <= {name: row["answer"] for name, row in each.answers.items()}.items()
    ]


def _best(models: list[Standing]) -> str:
    """A model that is not shown to see is not named, though few pairs may leave it tied."""
    if not (seeing := [each for each in models if each.answers["sees"]["answer"] == YES]):
        subject = "No model is" if len(models) > 1 else f"{models[0].model} is not"
        return f"{subject} shown to tell people apart."
    if len(leaders := [each.model for each in seeing if 1 in each.places]) > 1:
        return f"{listed(leaders, NAMED)} are tied as best at telling people apart."
    is_best = len(models) > 1 and seeing[0].places == range(1, 2)
    return f"{seeing[0].model} tells people apart{' best' * is_best}."


def _biased(models: list[Standing]) -> str:
    sides: dict[str, list[str]] = {}
    for each in models:
        if (bias := each.answers["biased"])["answer"] == YES:
            sides.setdefault(_side(bias), []).append(each.model)
    leanings = (
        f'{listed(names, NAMED)} {"are" if len(names) > 1 else "is"} biased to "{side}".'
        for side, names in sides.items()
    )
    return " ".join(leanings) or "No bias is shown."
