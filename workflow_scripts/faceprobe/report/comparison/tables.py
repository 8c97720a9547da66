"""The two tables of a comparison: the scorecards side by side, and their differences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from faceprobe.analysis.comparisons.studies import ANY_MISS, Difference
from faceprobe.analysis.comparisons.unlike import ODDS, Compared
from faceprobe.analysis.scorecard.questions import FALSE_YES, QUESTIONS, Question
from faceprobe.report.tables.cells import (
    MISSING,
    Cell,
    Number,
    Table,
    listed,
    reason_notes,
    with_interval,
)
from faceprobe.report.tables.scorecard import answer_cell
from faceprobe.report.text.standings import heading, questions_asked


def asked_in_any(studies: Sequence[Compared]) -> list[Question]:
    names = {each.name for study in studies for each in questions_asked(study.scorecard)}
    return [question for question in QUESTIONS if question.name in names]


def which_pairs(studies: Sequence[Compared]) -> str:
    return " ".join(f"{study.name}: {study.pairs[0].lower()}{study.pairs[1:]}" for study in studies)


def doubts(studies: Sequence[Compared]) -> list[str]:
    return [
        f"{each.name} does not hold as it stands. {each.why}" for each in studies if not each.holds
    ]


def scorecards_table(studies: Sequence[Compared]) -> Table:
    questions = asked_in_any(studies)
    models = list(dict.fromkeys(model for study in studies for model in study.models))
    rows: list[list[Cell]] = [
        [
            *(model, study.name, study.row(model, "sees").get("conclusion", "not in this study")),
            *(answer_cell(study.row(model, question.name)) for question in questions),
        ]
        for model in models
        for study in studies
    ]
    references = [model for model in models if any(s.is_reference(model) for s in studies)]
    notes = [
        *(f"{heading(each.name)}: {each.meaning}" for each in questions),
        f"Each row is that study's own, with a chance of at most {FALSE_YES:.0%} of any false yes. "
        "A yes in one study and another answer in the next do not show a difference.",
        *(f"{model} is an embedder, as a reference." for model in references),
        *_without_odds(studies),
        *doubts(studies),
    ]
    header = ["Model", "Study", "Conclusion", *(heading(each.name) for each in questions)]
    return Table("scorecards", "Scorecards", which_pairs(studies), header, rows, notes, labels=3)


def _without_odds(studies: Sequence[Compared]) -> Iterator[str]:
    for study in studies:
        models: dict[str, list[str]] = {}
        for model in study.models:
            models.setdefault(study.evidence(model, "sees"), []).append(model)
        for evidence, names in models.items():
            if evidence != ODDS:
                yield f'In {study.name}, "Sees" is measured by {evidence} for {listed(names)}.'


def differences_table(studies: Sequence[Compared], found: Sequence[Difference]) -> Table:
    questions = asked_in_any(studies)
    shown = [each for each in found if each.question in questions]
    rows: list[list[Cell]] = [
        [model, label, *map(difference_cell, cells)]
        for (model, label), cells in groupby(shown, lambda x: (x.model, between(x)))
    ]
    reasons = (
        ({"model": each.model, "value": each.value, "reason": why}, heading(each.question.name))
        for each in shown
        for why in each.reasons
    )
    notes = [
        "Brackets hold every difference that the two scorecards' intervals allow. For one model "
        f"and two studies, all of them hold together with a chance of at least {1 - ANY_MISS:.0%}, "
        "whether or not the studies share people or pairs, and whatever the missing verdicts are.",
        '"Undecided" means that the interval includes 0, and not that the studies are alike.',
        *['Under "Biased", higher is toward "different", and lower toward "same".']
        * any(each.name == "biased" for each in questions),
        *["A question about edited images is on those of the pairs that could be edited."]
        * any({"face_only", "transplant"} & set(each.needs) for each in questions),
        *reason_notes(reasons),
        *_unrecorded(studies),
    ]
    header = ["Model", "Studies", *(heading(each.name) for each in questions)]
    return Table("differences", "Differences", which_pairs(studies), header, rows, notes, labels=2)


def between(difference: Difference) -> str:
    return f"{difference.b.name} minus {difference.a.name}"


def difference_cell(difference: Difference) -> Number:
    if difference.value is None:
        return Number(MISSING)
    low, high = difference.interval or (None, None)
    row = {"value": difference.value, "ci_low": low, "ci_high": high}
    cell = with_interval(row, mark="†" * bool(difference.reasons))
    return replace(cell, answer=difference.change or "")


def _unrecorded(studies: Sequence[Compared]) -> Iterator[str]:
    """What could not be checked, lest a number without a † be taken as checked."""
    if names := [each.name for each in studies if "probes" not in each.provenance["config"]]:
        yield (
            f"The prompts and the models' settings are not recorded for {listed(names)}, so they "
            "could not be compared."
        )
    nameless = (
        model
        for study in studies
        for model in study.models
        if not (study.is_reference(model) or study.recorded(model, "checkpoint"))
    )
    if names := list(dict.fromkeys(nameless)):
        yield f"With no checkpoint recorded, only the name was matched for {listed(names)}."
