"""All of a study's tables, in the order of the page and of the terminal."""

from collections.abc import Iterable

from faceprobe.report.scored import Scored
from faceprobe.report.tables import (
    controls,
    pairs,
    paper,
    responders,
    scorecard,
    verification,
)
from faceprobe.report.tables.cells import Table
from faceprobe.report.tables.spec import TableSpec, tabulated

SUBJECTS = scorecard, paper, verification, controls, responders, pairs
TABLE_SPECS = {spec.name: spec for subject in SUBJECTS for spec in subject.TABLES}


def all_tables(
    scored: Scored, specs: Iterable[TableSpec] = TABLE_SPECS.values()
) -> dict[str, Table]:
    """Returns by name those of these tables for which the study has any rows."""
    tables = (tabulated(spec, scored) for spec in specs)
    return {table.name: table for table in tables if table.rows}
