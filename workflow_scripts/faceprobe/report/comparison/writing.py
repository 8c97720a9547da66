"""Writing a comparison: its numbers, its tables and its page."""

from collections.abc import Sequence
from pathlib import Path

from faceprobe.analysis.comparisons.studies import as_table, differences
from faceprobe.analysis.comparisons.unlike import Compared
from faceprobe.report.comparison.findings import findings, summary
from faceprobe.report.comparison.tables import (
    asked_in_any,
    differences_table,
    scorecards_table,
    verdicts,
)
from faceprobe.report.folder import table_files, write_files
from faceprobe.report.page.pages import rendered
from faceprobe.report.tables.cells import Table
from faceprobe.report.text.standings import heading
from faceprobe.tables.writer import to_csv

PAGE_FILE = "comparison.html"


def write_comparison(studies: Sequence[Compared], out: Path) -> str:
    """Gives the summary for a terminal."""
    found = differences(studies)
    between, beside = differences_table(studies, found), scorecards_table(studies)
    cautions = verdicts(studies)
    files = table_files(between, cautions) | table_files(beside, cautions)
    files["differences.csv"] = to_csv(as_table(found))
    files[PAGE_FILE] = _page(studies, findings(found), [between, beside])
    write_files(files, out)
    return summary(studies, found)


def _page(studies: Sequence[Compared], sentences: list[str], tables: list[Table]) -> bytes:
    terms = {heading(each.name): each.meaning for each in asked_in_any(studies)}
    of_the_macros = {"data": {"terms": terms}, "sizes": {}, "cautions": lambda _: verdicts(studies)}
    return rendered(PAGE_FILE, studies=studies, findings=sentences, tables=tables, **of_the_macros)
