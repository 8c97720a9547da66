"""All of a study's tables, in the order of the page and of the terminal."""

from faceprobe.report.scored import Scored
from faceprobe.report.tables import (
    conditions,
    controls,
    groups,
    inside,
    pairs,
    paper,
    responders,
    scorecard,
    verification,
)
from faceprobe.report.tables.cells import Table
from faceprobe.report.tables.layout import tabulated

SUBJECTS = scorecard, paper, verification, conditions, controls, inside, responders, groups, pairs
LAYOUTS = {layout.name: layout for subject in SUBJECTS for layout in subject.TABLES}


def all_tables(scored: Scored) -> dict[str, Table]:
    """Returns by name the tables for which the study has any rows."""
    tables = (tabulated(layout, scored) for layout in LAYOUTS.values())
    return {table.name: table for table in tables if table.rows}
