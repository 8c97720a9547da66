"""The methods' sentences on the intervals, from the method that each estimate records."""

from collections.abc import Iterator

import polars as pl

from faceprobe.analysis.reasons import Reason, has_reason
from faceprobe.analysis.scorecard.questions import FALSE_YES, QUESTIONS
from faceprobe.analysis.statistics.intervals import Method
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import listed
from faceprobe.report.text.standings import heading

# Each method's name, and what it is used for. The last takes whatever the others leave.
METHODS = {
    Method.WILSON: ("a modified Wilson interval", "proportions"),
    Method.JEFFREYS: ("Jeffreys posteriors", "d′ and c"),
    Method.DELONG: ("DeLong's variance", "AUCs and their differences"),
    Method.NEWCOMBE: ("Newcombe's method", "measures that combine proportions"),
    Method.SANDWICH: ("a sandwich variance", "regressions"),
    Method.FOLDS: ("the spread over the folds", "accuracy by folds"),
    Method.BOOTSTRAP: ("a Bayesian bootstrap", "other measures"),
}
AT_THEIR_OWN_LEVEL = ("scorecard", "familiar", "inside")


def about_the_intervals(scored: Scored) -> Iterator[str]:
    d_primes = scored["metrics"].filter(metric="d_prime").drop_nulls("value")
    if d_primes.height:
        yield "We computed d′ and c with the log-linear correction."
    if d_primes.filter(has_reason(Reason.MEAN_OF_OBSERVERS)).height:
        yield "A panel's d′ is the mean of its observers' own."
    used = {
        method
        for name, table in scored.tables.items()
        if "interval_method" in table and name not in AT_THEIR_OWN_LEVEL
        for method in table["interval_method"].unique()
    }
    if parts := [f"{name} for {use}" for method, (name, use) in METHODS.items() if method in used]:
        yield f"The 95% intervals allow for people who recur. They rest on {'; on '.join(parts)}."
    yield from _of_the_scorecard(scored["scorecard"])


def _of_the_scorecard(scorecard: pl.DataFrame) -> Iterator[str]:
    parts = []
    for method, (name, _) in METHODS.items():
        own = scorecard.filter(interval_method=method.value)["question"]
        if questions := [heading(each.name) for each in QUESTIONS if each.name in own]:
            parts.append(f"{name} for {listed(questions)}")
    if parts:
        yield (
            f"The scorecard's intervals rest on {'; on '.join(parts)}. They are widened by "
            "Bonferroni's rule, so that a model's chance of any false yes is at most "
            f"{FALSE_YES:.0%}."
        )
    if scorecard["span_low"].count():
        yield "They also hold the least and the most favourable imputation of the missing answers."
    if scorecard.filter(has_reason(Reason.AGREEMENT_CUT)).drop_nulls("value").height:
        yield 'Without odds, the gap cut the agreement at the verdicts\' own rate of "same".'
