"""The scorecard's models in order, and what it says of them in a few sentences."""

from dataclasses import dataclass

import polars as pl

from faceprobe.analysis.reasons import SEPARATOR, UNINFORMATIVE, Reason, has_reason, reasons_of
from faceprobe.analysis.scorecard.card import SURROUNDINGS
from faceprobe.analysis.scorecard.questions import (
    NO,
    NOT_ASKED,
    QUESTIONS,
    UNDECIDED,
    WITHHELD,
    YES,
    Question,
)
from faceprobe.report.tables.cells import Row, listed

NAMED = 5  # A sentence names at most so many models.
# These reasons bear on how a measure is read, whatever its answer.
WARNINGS = (
    *(*UNINFORMATIVE, Reason.EXTREME_RATE, Reason.SOME_WITHOUT_ODDS, Reason.SOME_UNGRADED),
    *(Reason.BY_VERDICTS, Reason.BY_RATING, Reason.BY_CONFIDENCE, Reason.BY_LEVEL),
    Reason.AGREEMENT_CUT,
    *(rule.unless for question in QUESTIONS for rule in question.rules if rule.unless),
)


@dataclass(frozen=True)
class Standing:
    """Holds one model's rows of the scorecard."""

    model: str
    answers: dict[str, Row]  # The model's row for each question.
    is_withheld: bool

    @property
    def places(self) -> range:
        """Returns the ranks that the model may hold. A reference or an unmeasured one has none."""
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
        if self.places:
            return str(self.places[0])
        return "reference" if self.is_reference else "none"

    @property
    def reasons(self) -> dict[str, str]:
        """Returns all the reasons of each undecided answer, and the warnings of the others."""
        by_question = {}
        for name, row in self.answers.items():
            texts = [text for reason, text in reasons_of(row).items() if reason != Reason.REFERENCE]
            by_question[name] = (
                SEPARATOR.join(texts) if row["answer"] == UNDECIDED else warnings_of(row)
            )
        return {name: text for name, text in by_question.items() if text}


def warnings_of(row: Row) -> str:
    """Returns, as one text, those of a row's reasons that are among WARNINGS."""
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
    """Returns what a row's yes or no says, in words that follow a model's name."""
    yes, no = question.in_words
    if row["answer"] == YES:
        return yes.format(side='"different"' if row["value"] > 0 else '"same"')
    if question.no_for_a_reason:
        reason, words = question.no_for_a_reason
        if reason in reasons_of(row):
            return words
    return no


def answer_sentences(scorecard: pl.DataFrame, name: str) -> list[str]:
    """Returns a sentence for each answer to the named question, with the models that got it."""
    models = [standing for standing in standings(scorecard) if not standing.is_reference]
    [question] = (question for question in QUESTIONS if question.name == name)
    by_words: dict[str, list[Standing]] = {}
    for model in models:
        row = model.answers[name]
        if row["answer"] in (YES, NO):
            by_words.setdefault(said(question, row), []).append(model)

    sentences = []
    for words, group in by_words.items():
        are_all = len(group) == len(models) > 2
        subject = f"All {len(group)} models" if are_all else _named(group)
        sentences.append(f"{subject} {words}.")

    decided_count = sum(len(group) for group in by_words.values())
    for answer in UNDECIDED, WITHHELD:
        group = [model for model in models if model.answers[name]["answer"] == answer]
        if not group:
            continue
        if len(group) > 1 and len(group) + decided_count == len(models):
            whom = "the others" if by_words else "every model"
        else:
            whom = _named(group)
        sentences.append(f"{heading(name)} is {answer} for {whom}.")
    return sentences


def _named(models: list[Standing]) -> str:
    return listed([standing.model for standing in models], NAMED)


def headline(scorecard: pl.DataFrame) -> list[str]:
    """Gives each model's sight, bias and gap, and whether its use of the attributes was tested."""
    if is_withheld(scorecard):
        return [
            "Conclusions and ranks are withheld, since the pairs were chosen by their cosine.",
            "To get them, add random pairs with `pairs.ordinary`.",
        ]
    models = [standing for standing in standings(scorecard) if not standing.is_reference]
    sentences = [*answer_sentences(scorecard, "sees"), *_best(models)]
    misled = [model for model in models if model.conclusion == SURROUNDINGS.name]
    if misled:
        sentences.append(f"{_named(misled)} could no longer tell people apart on the face alone.")
    for question in QUESTIONS:
        if question.in_headline:
            sentences += answer_sentences(scorecard, question.name)
    untested = [model for model in models if model.answers["follows_edits"]["answer"] == NOT_ASKED]
    if untested:
        whom = "" if len(untested) == len(models) else f" for {_named(untested)}"
        sentences.append(f"Use of the attributes was not tested{whom}.")
    return sentences


def _best(models: list[Standing]) -> list[str]:
    """Returns the sentence on which models tell people apart best, if several are ranked.

    A model that is not shown to see is not named, though few pairs may leave it tied.
    """
    if sum(bool(standing.places) for standing in models) < 2:
        return []
    seeing = [standing for standing in models if standing.answers["sees"]["answer"] == YES]
    leaders = [standing for standing in seeing if 1 in standing.places]
    if len(leaders) > 1:
        return [f"{_named(leaders)} are tied as best at telling people apart."]
    return [
        f"{standing.model} told people apart best."
        for standing in seeing
        if standing.places == range(1, 2)
    ]
