"""What a comparison shows: its two tables, its findings, and its text for a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from textwrap import fill

from faceprobe.analysis.comparisons.studies import (
    ANY_MISS,
    HIGHER,
    LOWER,
    ComparedStudy,
    Difference,
)
from faceprobe.analysis.scorecard.questions import FALSE_YES, QUESTIONS, Question
from faceprobe.core.grids import aligned, printable
from faceprobe.report.tables.cells import (
    Cell,
    Number,
    Table,
    as_a_clause,
    listed,
    with_interval,
)
from faceprobe.report.tables.formats import WIDTH
from faceprobe.report.tables.scorecard import answer_cell
from faceprobe.report.text.standings import NAMED, heading, questions_asked

MOST_FINDINGS = 3


def asked_in_any(studies: Sequence[ComparedStudy]) -> list[Question]:
    """Returns the scorecard's questions that were asked in at least one of the studies."""
    names = {asked.name for study in studies for asked in questions_asked(study.scorecard)}
    return [question for question in QUESTIONS if question.name in names]


def which_pairs(studies: Sequence[ComparedStudy]) -> str:
    """Says for each study which pairs its scorecard is on."""
    return " ".join(f"{study.name}: {study.pairs[0].lower()}{study.pairs[1:]}" for study in studies)


def validity_notes(studies: Sequence[ComparedStudy]) -> list[str]:
    """Says for each study whether it holds, and why."""
    return [f"{study.name}: {study.answer} {study.why}" for study in studies]


def scorecards_table(studies: Sequence[ComparedStudy]) -> Table:
    """Returns the scorecards side by side, with a row for each model and study."""
    questions = asked_in_any(studies)
    models = list(dict.fromkeys(model for study in studies for model in study.models))
    rows: list[list[Cell]] = []
    for model in models:
        for study in studies:
            conclusion = study.row(model, "sees").get("conclusion", "not in this study")
            answers = [answer_cell(study.row(model, question.name)) for question in questions]
            rows.append([model, study.name, conclusion, *answers])
    references = [
        model for model in models if any(compared.is_reference(model) for compared in studies)
    ]
    notes = [
        *(f"{heading(asked.name)}: {asked.meaning}" for asked in questions),
        f"Each row is that study's own, with a chance of at most {FALSE_YES:.0%} of any false yes. "
        "A yes in one study and another answer in the next do not show a difference.",
        *(f"{model} is an embedder, as a reference." for model in references),
    ]
    header = ["Model", "Study", "Conclusion", *(heading(asked.name) for asked in questions)]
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


def differences_table(studies: Sequence[ComparedStudy], differences: Sequence[Difference]) -> Table:
    """Returns the differences, with a row for each model and each two studies."""
    questions = asked_in_any(studies)
    shown = [difference for difference in differences if difference.question in questions]
    rows: list[list[Cell]] = [
        [model, label, *map(difference_cell, cells)]
        for (model, label), cells in groupby(shown, lambda cell: (cell.model, between(cell)))
    ]
    notes = [
        "Brackets combine the two scorecards' margins: in quadrature, and more widely as far as "
        "the studies share pairs. For one model and two studies, all of them hold together with a "
        f"chance of at least {1 - ANY_MISS:.0%}, whatever the missing verdicts are.",
        '"Undecided" means that the interval includes 0, and not that the studies are alike.',
    ]
    notes += [question.note_on_changes for question in questions if question.note_on_changes]
    if any({"face_only", "transplant"} & set(question.needs) for question in questions):
        notes.append(
            "A question about edited images is on those of the pairs that could be edited."
        )
    notes += _unrecorded(studies)
    header = ["Model", "Studies", *(heading(question.name) for question in questions)]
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


def _unrecorded(studies: Sequence[ComparedStudy]) -> Iterator[str]:
    """Yields notes on what could not be checked, lest a number with no † be taken as checked."""
    if names := [
        compared.name for compared in studies if "probes" not in compared.provenance["config"]
    ]:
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


def findings(differences: Sequence[Difference], caveats_of: Sequence[Difference] = ()) -> list[str]:
    """Returns what changed for the models, and not for an embedder, which is only a reference.

    The sentences end with the reason for each † in them, and for any in `caveats_of`.
    """
    of_models = [difference for difference in differences if not _is_of_a_reference(difference)]
    measured = [difference for difference in of_models if difference.interval]
    if not measured:
        if not any(map(_is_in_both_studies, of_models)):
            return ["Nothing can be compared, since no model has the same name in two studies."]
        return ["Nothing can be compared. The notes under the differences say why."]
    changes = list(_changes_by_clause(measured).items())
    if not changes:
        noun = "measures" if len(measured) > 1 else "measure"
        return [
            f"No difference is shown in the {len(measured):,} {noun} of the models that could be "
            "compared.",
            "That does not make the studies alike: the intervals say what remains possible.",
            *_caveats(caveats_of),
        ]
    sentences = []
    told: list[Difference] = []
    for clause, group in changes[:MOST_FINDINGS]:
        names = [_marked_name(difference) for difference in group]
        sentences.append(f"{clause}, for {listed(names, NAMED)}.")
        told += group
    untold_count = sum(len(group) for _, group in changes[MOST_FINDINGS:])
    if untold_count:
        sentences.append(f"The table shows {untold_count:,} more.")
    return sentences + _caveats([*told, *caveats_of])


def _is_of_a_reference(difference: Difference) -> bool:
    return all(study.is_reference(difference.model) for study in (difference.a, difference.b))


def _is_in_both_studies(difference: Difference) -> bool:
    return all(difference.model in study.models for study in (difference.a, difference.b))


def _changes_by_clause(differences: Sequence[Difference]) -> dict[str, list[Difference]]:
    """Groups the significant differences by the clause that tells them, question by question."""
    by_clause: dict[str, list[Difference]] = {}
    for question in QUESTIONS:
        higher, lower = question.changes
        for difference in differences:
            if difference.question == question and difference.change in (HIGHER, LOWER):
                words = higher if difference.change == HIGHER else lower
                clause = f"{words} in {difference.b.name} than in {difference.a.name}"
                by_clause.setdefault(clause, []).append(difference)
    return by_clause


def _marked_name(difference: Difference) -> str:
    return f"{difference.model}†" if difference.reasons else difference.model


def _caveats(differences: Iterable[Difference]) -> list[str]:
    """Says for each model with a † what else than the faces may be the cause."""
    reasons: dict[str, list[str]] = {}
    for difference in differences:
        for reason in difference.reasons:
            reasons.setdefault(difference.model, []).append(as_a_clause(reason))
    return [
        f"† For {model}, the cause may be that {listed(list(dict.fromkeys(clauses)))}."
        for model, clauses in reasons.items()
    ]


def summary(studies: Sequence[ComparedStudy], differences: Sequence[Difference]) -> str:
    """Returns the comparison as text for a terminal, with only the significant differences."""
    questions = asked_in_any(studies)
    asked = [difference for difference in differences if difference.question in questions]
    significant = [difference for difference in asked if difference.change in (HIGHER, LOWER)]
    untested = sum(difference.interval is None for difference in asked)
    rows = [
        [
            difference.model,
            between(difference),
            heading(difference.question.name),
            str(difference_cell(difference)),
        ]
        for difference in significant
    ]
    undecided = len(asked) - len(significant) - untested
    counts = (
        f"Differences: {len(significant):,} shown, {undecided:,} undecided and "
        f"{untested:,} that cannot be tested. Intervals are at {1 - ANY_MISS:.0%} or more."
    )
    lines = [
        *findings(differences, significant),
        *validity_notes([study for study in studies if not study.holds]),
        which_pairs(studies),
        counts,
    ]
    text = "\n".join(fill(printable(line), WIDTH, break_on_hyphens=False) for line in lines)
    grid = aligned([["Model", "Studies", "Question", "Difference"], *rows])
    return f"{text}\n\n{grid}" if rows else text
