"""What a study ends with in the terminal. The answer comes first."""

from collections.abc import Iterable, Iterator
from textwrap import wrap

from faceprobe.analysis.scorecard.questions import NO, NOT_ASKED, QUESTIONS, YES
from faceprobe.core.grids import printable
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import Table, with_interval, without_reason
from faceprobe.report.tables.conditions import both_layouts
from faceprobe.report.tables.formats import WIDTH, plain_text
from faceprobe.report.tables.inside import inside_findings
from faceprobe.report.tables.scorecard import scorecard_notes
from faceprobe.report.text.notes import shared_notes
from faceprobe.report.text.phrases import sentence
from faceprobe.report.text.standings import Standing, heading, headline, said, standings
from faceprobe.report.text.trust import Trust


def summary(scored: Scored, verdict: Trust, tables: Iterable[Table]) -> str:
    """A table without a number is left out."""
    findings = " ".join(headline(scored["scorecard"]) + inside_findings(scored))
    opening = [verdict.text, findings, "", *_scorecard(scored)]
    blocks = [
        "\n".join(map(printable, opening)),
        *(plain_text(table) for table in tables if table.has_values),
        "\n".join(map(printable, shared_notes(scored))),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _scorecard(scored: Scored) -> Iterator[str]:
    """A sentence for each answer, since its table is too wide for a terminal."""
    yield from ["Scorecard", scored.on()]
    ranked, layouts = standings(scored["scorecard"]), both_layouts(scored)
    among_others = sum(bool(each.places) for each in ranked) > 1
    for each in ranked:
        yield from ["", f"{each.model}{_place(each, among_others)}: {each.conclusion}"]
        for question in QUESTIONS:
            if (row := each.answers[question.name])["answer"] != NOT_ASKED:
                cell = with_interval(without_reason(row))
                measure = "" if row["value"] is None else f" ({question.label} {cell})"
                is_decided = row["answer"] in (YES, NO)
                words = f"it {said(question, row)}" if is_decided else row["answer"]
                text = sentence(words + measure)
                if reason := each.reasons.get(question.name):
                    text += f" {sentence(reason)}"
                start = f"  {heading(question.name) + ':':15}"
                yield from wrap(
                    text, WIDTH, initial_indent=start, subsequent_indent=" " * len(start)
                )
        if each.model in layouts:
            yield f"  {layouts[each.model]}"
    yield from ["", *scorecard_notes(scored["scorecard"])]


def _place(standing: Standing, among_others: bool) -> str:
    if standing.is_reference:
        return ", as a reference"
    return f", ranked {standing.rank}" if standing.places and among_others else ""
