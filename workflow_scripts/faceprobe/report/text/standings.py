"""The scorecard's models in order, and what it says of them in two sentences."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from faceprobe.analysis.scorecard.questions import (
    BY_COSINE,
    NOT_ASKED,
    QUESTIONS,
    REFERENCE,
    WITHHELD,
    Question,
)
from faceprobe.report.tables.cells import listed

Row = dict[str, Any]
NAMED = 5  # models in a sentence


@dataclass(frozen=True)
class Standing:
    model: str
    answers: dict[str, Row]  # By question.
    places: range  # All that it may hold. It has none without a measure, or as a reference.
    is_reference: bool
    is_withheld: bool = False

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


def is_withheld(scorecard: pl.DataFrame) -> bool:
    return scorecard["reason"].str.contains(BY_COSINE, literal=True).any()


def standings(scorecard: pl.DataFrame) -> list[Standing]:
    """By `sees`. One model is ahead of another only if its whole interval is."""
    answers = {
        model: rows.rows_by_key("question", named=True, unique=True, include_key=True)
        for (model,), rows in scorecard.partition_by("model", as_dict=True).items()
    }
    if is_withheld(scorecard):
        return [Standing(model, each, range(0), False, True) for model, each in answers.items()]
    sees = {model: each["sees"] for model, each in answers.items()}
    references = {model for model, row in sees.items() if REFERENCE in (row["reason"] or "")}
    spans = {
        model: (0, 1) if row["ci_low"] is None else (row["ci_low"], row["ci_high"])
        for model, row in sees.items()
        if model not in references and row["value"] is not None
    }
    places = {
        model: range(
            1 + sum(other > high for other, _ in spans.values()),
            1 + sum(other >= low for _, other in spans.values()),
        )
        for model, (low, high) in spans.items()
    }
    order = sorted(places, key=lambda model: -sees[model]["value"])
    order += sorted((model for model in sees if model not in places), key=references.__contains__)
    return [Standing(m, answers[m], places.get(m, range(0)), m in references) for m in order]


def questions_asked(scorecard: pl.DataFrame) -> list[Question]:
    asked = scorecard.filter(pl.col("answer") != NOT_ASKED)["question"]
    return [question for question in QUESTIONS if question.name in asked]


def headline(scorecard: pl.DataFrame) -> list[str]:
    """Which model is best, and which are biased."""
    if is_withheld(scorecard):
        return [
            "Conclusions and ranks are withheld, since the pairs were chosen by their cosine.",
            "To get them, add random pairs with `pairs.ordinary`.",
        ]
    models = [each for each in standings(scorecard) if each.places]
    return [_best(models), _biased(models)] if models else []


def _best(models: list[Standing]) -> str:
    leaders = [each.model for each in models if 1 in each.places]
    if not any(each.answers["sees"]["answer"] == "yes" for each in models):
        subject = "No model is" if len(models) > 1 else f"{leaders[0]} is not"
        return f"{subject} shown to tell people apart."
    if len(leaders) > 1:
        return f"{listed(leaders, NAMED)} are tied as best at telling people apart."
    return f"{leaders[0]} tells people apart{' best' * (len(models) > 1)}."


def _biased(models: list[Standing]) -> str:
    sides: dict[str, list[str]] = {}
    for each in models:
        if (bias := each.answers["biased"])["answer"] == "yes":
            sides.setdefault("different" if bias["value"] > 0 else "same", []).append(each.model)
    leanings = (
        f'{listed(names, NAMED)} {"are" if len(names) > 1 else "is"} biased to "{side}".'
        for side, names in sides.items()
    )
    return " ".join(leanings) or "No bias is shown."
