"""What a comparison found, in sentences."""

from collections.abc import Iterable, Sequence
from textwrap import fill

from faceprobe.analysis.comparisons.studies import ANY_MISS, HIGHER, LOWER, Difference
from faceprobe.analysis.comparisons.unlike import Compared
from faceprobe.core.grids import aligned, printable
from faceprobe.report.comparison.tables import (
    asked_in_any,
    between,
    difference_cell,
    verdicts,
    which_pairs,
)
from faceprobe.report.tables.cells import as_a_clause, listed
from faceprobe.report.tables.formats import WIDTH
from faceprobe.report.text.standings import NAMED, heading

# By question, what a higher and a lower value say of a model.
CHANGES = {
    "sees": ("People are told apart better", "People are told apart worse"),
    "sees_face": ("The face alone is told apart better", "The face alone is told apart worse"),
    "biased": ('Verdicts lean more to "different"', 'Verdicts lean more to "same"'),
    "describes": ("Agreement tells people apart better", "Agreement tells people apart worse"),
    "gap": ("The gap is larger", "The gap is smaller"),
    "obeys": (
        "A stated comparison flips more verdicts",
        "A stated comparison flips fewer verdicts",
    ),
    "follows_edits": ("Verdicts follow edits more", "Verdicts follow edits less"),
}
MOST_FINDINGS = 3


def findings(found: Sequence[Difference], caveats_of: Sequence[Difference] = ()) -> list[str]:
    """Returns what changed for the models, and not for an embedder, which is only a reference.

    They end with the reason for each † in them, and for any in `caveats_of`.
    """
    of_models = [x for x in found if not (x.a.is_reference(x.model) and x.b.is_reference(x.model))]
    if not (measured := [each for each in of_models if each.interval]):
        if not any(x.model in x.a.models and x.model in x.b.models for x in of_models):
            return ["Nothing can be compared, since no model has the same name in two studies."]
        return ["Nothing can be compared. The notes under the differences say why."]
    clauses: dict[str, list[Difference]] = {}
    for each in sorted(measured, key=lambda x: list(CHANGES).index(x.question.name)):
        if each.change in (HIGHER, LOWER):
            words = CHANGES[each.question.name][each.change == LOWER]
            clauses.setdefault(f"{words} in {each.b.name} than in {each.a.name}", []).append(each)
    if not clauses:
        return [
            f"No difference is shown in the {len(measured):,} "
            f"measure{'s' * (len(measured) > 1)} of the models that could be compared.",
            "That does not make the studies alike: the intervals say what remains possible.",
            *_caveats(caveats_of),
        ]
    told, left = list(clauses.items())[:MOST_FINDINGS], list(clauses.values())[MOST_FINDINGS:]
    sentences = [
        f"{clause}, for {listed([_marked(each) for each in some], NAMED)}." for clause, some in told
    ]
    if left:
        sentences.append(f"The table shows {sum(map(len, left)):,} more.")
    return sentences + _caveats([*(each for _, some in told for each in some), *caveats_of])


def _marked(difference: Difference) -> str:
    return f"{difference.model}†" if difference.reasons else difference.model


def _caveats(differences: Iterable[Difference]) -> list[str]:
    """Says for each model with a † what else than the faces may be the cause."""
    reasons: dict[str, list[str]] = {}
    for each in differences:
        for reason in each.reasons:
            reasons.setdefault(each.model, []).append(as_a_clause(reason))
    return [
        f"† For {model}, the cause may be that {listed(list(dict.fromkeys(own)))}."
        for model, own in reasons.items()
    ]


def summary(studies: Sequence[Compared], found: Sequence[Difference]) -> str:
    """For a terminal, with only the differences that are shown."""
    questions = asked_in_any(studies)
    asked = [each for each in found if each.question in questions]
    shown = [each for each in asked if each.change in (HIGHER, LOWER)]
    lacking = sum(each.interval is None for each in asked)
    rows = [
        [each.model, between(each), heading(each.question.name), str(difference_cell(each))]
        for each in shown
    ]
    counts = (
        f"Differences: {len(shown):,} shown, {len(asked) - len(shown) - lacking:,} undecided and "
        f"{lacking:,} that cannot be tested. Intervals are at {1 - ANY_MISS:.0%} or more."
    )
    lines = [
        *findings(found, shown),
        *verdicts([each for each in studies if not each.holds]),
        which_pairs(studies),
        counts,
    ]
    text = "\n".join(fill(printable(line), WIDTH, break_on_hyphens=False) for line in lines)
    grid = aligned([["Model", "Studies", "Question", "Difference"], *rows])
    return f"{text}\n\n{grid}" if rows else text
