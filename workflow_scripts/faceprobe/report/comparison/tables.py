"""The two tables of a comparison: the scorecards side by side, and their differences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from faceprobe.analysis.comparisons.studies import ANY_MISS, Difference
from faceprobe.analysis.comparisons.unlike import Compared
from faceprobe.analysis.scorecard.questions import FALSE_YES, QUESTIONS, Question
from faceprobe.report.tables.cells import (
    Cell,
    Number,
    Table,
    listed,
    with_interval,
)
from faceprobe.report.tables.scorecard import answer_cell
from faceprobe.report.text.standings import heading, questions_asked


def asked_in_any(studies: Sequence[Compared]) -> list[Question]:
    names = {each.name for study in studies for each in questions_asked(study.scorecard)}
    return [question for question in QUESTIONS if question.name in names]


def which_pairs(studies: Sequence[Compared]) -> str:
    return " ".join(f"{study.name}: {study.pairs[0].lower()}{study.pairs[1:]}" for study in studies)


def verdicts(studies: Sequence[Compared]) -> list[str]:
    return [f"{each.name}: {each.answer} {each.why}" for each in studies]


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
    ]
    header = ["Model", "Study", "Conclusion", *(heading(each.name) for each in questions)]
    return Table(
        "scorecards",
        "Scorecards",
        which_pairs(studies),
        header,
        rows,
        notes,
        labels=3,
        file="scorecards",
    )


def differences_table(studies: Sequence[Compared], found: Sequence[Difference]) -> Table:
    questions = asked_in_any(studies)
    shown = [each for each in found if each.question in questions]
    rows: list[list[Cell]] = [
        [model, label, *map(difference_cell, cells)]
        for (model, label), cells in groupby(shown, lambda x: (x.model, between(x)))
    ]
    notes = [
        "Brackets combine the two scorecards' margins: in quadrature, and more widely as far as "
        "the studies share pairs. For one model and two studies, all of them hold together with a "
        f"chance of at least {1 - ANY_MISS:.0%}, whatever the missing verdicts are.",
        '"Undecided" means that the interval includes 0, and not that the studies are alike.',
        *['Under "Biased", higher is toward "different", and lower toward "same".']
        * any(each.name == "biased" for each in questions),
        *["A question about edited images is on those of the pairs that could be edited."]
        * any({"face_only", "transplant"} & set(each.needs) for each in questions),
        *_unrecorded(studies),
    ]
    header = ["Model", "Studies", *(heading(each.name) for each in questions)]
    return Table(
        "differences",
        "Differences",
        which_pairs(studies),
        header,
        rows,
        notes,
        labels=2,
        file="differences",
    )


def between(difference: Difference) -> str:
    return f"{difference.b.name} minus {difference.a.name}"


def difference_cell(difference: Difference) -> Number:
    if difference.value is None:
        return Number(reasons=difference.reasons)
    low, high = difference.interval or (None, None)
    cell = with_interval({"value": difference.value, "ci_low": low, "ci_high": high})
    mark = "†" if difference.reasons else ""
    return replace(cell, mark=mark, answer=difference.change or "", reasons=difference.reasons)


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
