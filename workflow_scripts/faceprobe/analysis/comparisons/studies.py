"""The differences between studies' scorecards, model by model and question by question."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import polars as pl

from faceprobe.analysis.comparisons.unlike import Compared, Row, caveats, obstacles
from faceprobe.analysis.scorecard.questions import FALSE_YES, QUESTIONS, UNDECIDED, Question
from faceprobe.tables.columns import COUNT, NUMBER, TEXT

# The most that the chance may be that any interval of one model between two studies misses. Each
# of two scorecards spends FALSE_YES on all of its low ends, and as much on its high ends.
ANY_MISS = 4 * FALSE_YES
HIGHER, LOWER = "higher", "lower"
NO_INTERVAL = "it has no interval in {}"
COLUMNS = (
    dict.fromkeys(["model", "question", "study_a", "study_b"], TEXT)
    | dict.fromkeys(["value_a", "value_b", "difference", "ci_low", "ci_high"], NUMBER)
    | dict.fromkeys(["n_a", "n_b"], COUNT)
    | dict.fromkeys(["change", "reason"], TEXT)
)


class Difference(NamedTuple):
    """The later study's value less the earlier one's."""

    model: str
    question: Question
    a: Compared
    b: Compared
    value: float | None
    interval: tuple[float, float] | None
    reasons: list[str]  # Why it is missing, or what else than the faces could have made it.

    @property
    def change(self) -> str | None:
        if not self.interval:
            return None
        low, high = self.interval
        return HIGHER if low > 0 else LOWER if high < 0 else UNDECIDED


def interval_of_a_difference(first: Row, second: Row, overlap: float) -> tuple[float, float]:
    """`overlap` is the share of the pairs that both studies have, from 0 to 1.

    The margins of independent studies add in quadrature. Shared pairs are taken to have opposite
    errors, which is the worst case. What missing answers leave open is no chance error, and stays.
    """

    def margin(a: float, b: float) -> float:
        return math.sqrt(a**2 + b**2 + 2 * overlap * a * b)

    (least_a, most_a), (least_b, most_b) = _span(first), _span(second)
    return (
        least_b - most_a - margin(least_b - second["ci_low"], first["ci_high"] - most_a),
        most_b - least_a + margin(second["ci_high"] - most_b, least_a - first["ci_low"]),
    )


def _span(row: Row) -> tuple[float, float]:
    if row["span_low"] is None:
        return row["value"], row["value"]
    return row["span_low"], row["span_high"]


def differences(studies: Sequence[Compared]) -> list[Difference]:
    """Between every two of them, for each model that either has."""
    found = []
    for a, b in combinations(studies, 2):
        overlap = len(a.pair_ids & b.pair_ids) / math.sqrt(len(a.pair_ids) * len(b.pair_ids))
        for model in dict.fromkeys([*a.models, *b.models]):
            found += [_difference(a, b, model, question, overlap) for question in QUESTIONS]
    return found


def _difference(
    a: Compared, b: Compared, model: str, question: Question, overlap: float
) -> Difference:
    if reasons := obstacles(a, b, model, question):
        return Difference(model, question, a, b, None, None, reasons)
    first, second = a.row(model, question.name), b.row(model, question.name)
    bare = [study.name for study, row in ((a, first), (b, second)) if row["ci_low"] is None]
    interval = None if bare else interval_of_a_difference(first, second, overlap)
    reasons = [*map(NO_INTERVAL.format, bare), *caveats(a, b, model, question)]
    return Difference(model, question, a, b, second["value"] - first["value"], interval, reasons)


def as_table(found: Sequence[Difference]) -> pl.DataFrame:
    rows = []
    for each in found:
        first, second = (study.row(each.model, each.question.name) for study in (each.a, each.b))
        rows.append(
            (
                *(each.model, each.question.name, each.a.name, each.b.name),
                *(first.get("value"), second.get("value"), each.value),
                *(each.interval or (None, None)),
                *(first.get("n"), second.get("n"), each.change, "; ".join(each.reasons) or None),
            )
        )
    return pl.DataFrame(rows, COLUMNS, orient="row")
