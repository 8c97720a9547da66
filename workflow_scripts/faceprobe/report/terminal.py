"""What a study ends with in the terminal."""

from collections.abc import Sequence

import polars as pl

from faceprobe.core.grids import printable
from faceprobe.report.cells import Table, with_interval
from faceprobe.report.formats import plain_text
from faceprobe.report.scorecard_tables import heading
from faceprobe.report.standings import Standing, headline, questions_asked, standings
from faceprobe.report.trust import Trust


def ending(
    verdict: Trust, scorecard: pl.DataFrame, tables: Sequence[Table], notes: Sequence[str]
) -> str:
    """The scorecard has a few lines for each model, since its table is too wide for a terminal."""
    lines = ["Scorecard", "", f"{verdict.answer} {verdict.why}", " ".join(headline(scorecard))]
    for each in standings(scorecard):
        lines += ["", f"{each.model}{_place(each)}: {each.conclusion}"]
        for question in questions_asked(scorecard):
            row = each.answers[question.name]
            measure = "" if row["value"] is None else f"{question.label} {with_interval(row)}"
            lines.append(f"  {heading(question.name):14} {row['answer']:10} {measure}".rstrip())
    return "\n".join([*map(printable, lines), "", plain_text(tables, notes)])


def _place(standing: Standing) -> str:
    if standing.is_reference:
        return ", as a reference"
    return f", ranked {standing.rank}" if standing.places else ""
