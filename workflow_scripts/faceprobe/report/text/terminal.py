"""What a study ends with in the terminal. The answer comes first."""

from collections.abc import Iterable, Iterator
from textwrap import wrap

from faceprobe.analysis.scorecard.questions import NO, NOT_ASKED, QUESTIONS, YES, Question
from faceprobe.core.grids import printable
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import Table, with_interval, without_reason
from faceprobe.report.tables.controls import both_layouts
from faceprobe.report.tables.formats import WIDTH, plain_text
from faceprobe.report.tables.responders import inside_findings
from faceprobe.report.tables.scorecard import scorecard_notes
from faceprobe.report.text.phrases import sentence
from faceprobe.report.text.standings import Standing, heading, headline, said, standings
from faceprobe.report.text.validity import Validity, shared_notes


def summary(scored: Scored, validity: Validity, tables: Iterable[Table]) -> str:
    """Returns the text that a study ends with. A table that holds no number is left out."""
    findings = " ".join(headline(scored["scorecard"]) + inside_findings(scored))
    opening = [validity.text, findings, "", *_scorecard(scored)]
    blocks = [
        "\n".join(map(printable, opening)),
        *(plain_text(table) for table in tables if table.has_values),
        "\n".join(map(printable, shared_notes(scored))),
    ]
    return "\n\n".join(block for block in blocks if block) + "\n"


def _scorecard(scored: Scored) -> Iterator[str]:
    """Yields the scorecard as lines of sentences, since its table is too wide for a terminal."""
    yield from ["Scorecard", scored.pairs_sentence()]
    ranked = standings(scored["scorecard"])
    layouts = both_layouts(scored)
    among_others = sum(bool(standing.places) for standing in ranked) > 1
    for standing in ranked:
        yield ""
        yield f"{standing.model}{_place(standing, among_others)}: {standing.conclusion}"
        for question in QUESTIONS:
            if standing.answers[question.name]["answer"] != NOT_ASKED:
                yield from _answer_lines(standing, question)
        if standing.model in layouts:
            yield f"  {layouts[standing.model]}"
    yield from ["", *scorecard_notes(scored["scorecard"])]


def _answer_lines(standing: Standing, question: Question) -> list[str]:
    """Returns one model's answer to a question, with its measure and reasons, wrapped to fit."""
    row = standing.answers[question.name]
    words = f"it {said(question, row)}" if row["answer"] in (YES, NO) else row["answer"]
    if row["value"] is not None:
        words += f" ({question.label} {with_interval(without_reason(row))})"
    text = sentence(words)
    if reason := standing.reasons.get(question.name):
        text += f" {sentence(reason)}"
    start = f"  {heading(question.name) + ':':15}"
    return wrap(text, WIDTH, initial_indent=start, subsequent_indent=" " * len(start))


def _place(standing: Standing, among_others: bool) -> str:
    """Returns what follows a model's name to give its rank, which needs other ranked models."""
    if standing.is_reference:
        return ", as a reference"
    return f", ranked {standing.rank}" if standing.places and among_others else ""
