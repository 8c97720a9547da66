"""What a study ends with in the terminal."""

from collections.abc import Mapping, Sequence
from textwrap import wrap

import polars as pl

from faceprobe.analysis.scorecard.questions import NOT_ASKED, QUESTIONS
from faceprobe.core.grids import printable
from faceprobe.report.tables.cells import Table, with_interval
from faceprobe.report.tables.formats import plain_text
from faceprobe.report.tables.inside import inside_findings
from faceprobe.report.text.standings import Standing, heading, headline, standings
from faceprobe.report.text.trust import Trust

WIDTH = 100


def in_short(verdict: Trust, results: Mapping[str, pl.DataFrame]) -> list[str]:
    """Whether the study holds, and what it found."""
    findings = headline(results["scorecard"]) + inside_findings(results)
    return [printable(f"{verdict.answer} {verdict.why}"), printable(" ".join(findings))]


def ending(
    verdict: Trust,
    results: Mapping[str, pl.DataFrame],
    layouts: Mapping[str, str],
    tables: Sequence[Table],
    notes: Sequence[str],
) -> str:
    """The scorecard has a few lines for each model, since its table is too wide for a terminal."""
    lines = ["Scorecard", "", *in_short(verdict, results)]
    ranked = standings(results["scorecard"])
    among_others = sum(bool(each.places) for each in ranked) > 1
    for each in ranked:
        lines += ["", f"{each.model}{_place(each, among_others)}: {each.conclusion}"]
        for question in QUESTIONS:
            if (row := each.answers[question.name])["answer"] != NOT_ASKED:
                measure = "" if row["value"] is None else f"{question.label} {with_interval(row)}"
                lines.append(f"  {heading(question.name):14} {row['answer']:10} {measure}".rstrip())
                if reason := each.reasons.get(question.name):
                    lines += wrap(reason, WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 4)
        if each.model in layouts:
            lines.append(f"  {layouts[each.model]}")
    return "\n".join([*map(printable, lines), "", plain_text(tables, notes)])


def _place(standing: Standing, among_others: bool) -> str:
    if standing.is_reference:
        return ", as a reference"
    return f", ranked {standing.rank}" if standing.places and among_others else ""
