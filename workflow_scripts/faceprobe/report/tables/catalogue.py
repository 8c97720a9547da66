"""All of a study's tables."""

from faceprobe.report.scored import Scored
from faceprobe.report.tables.breakdowns import breakdown_tables
from faceprobe.report.tables.cells import Table
from faceprobe.report.tables.conditions import condition_tables
from faceprobe.report.tables.evidence import evidence_tables
from faceprobe.report.tables.groups import group_tables
from faceprobe.report.tables.inside import inside_tables
from faceprobe.report.tables.pairs import pair_tables
from faceprobe.report.tables.paper import paper_tables
from faceprobe.report.tables.responders import responder_tables
from faceprobe.report.tables.scorecard import scorecard_table
from faceprobe.report.tables.transplants import transplant_table
from faceprobe.report.tables.verification import verification_tables
from faceprobe.tables.schemas import UNFLAGGED

AS_PRINTED = ["accuracy", "agreement", "coherence", "bias"]
WITH_INTERVALS = [f"{name}_intervals" for name in AS_PRINTED]


def all_tables(scored: Scored) -> dict[str, Table]:
    """By name. One for which the study has no numbers is empty."""
    tables = [
        scorecard_table(scored),
        *paper_tables(scored["metrics"], scored),
        *evidence_tables(scored),
        *breakdown_tables(scored),
        *group_tables(scored),
        *condition_tables(scored),
        *verification_tables(scored),
        *inside_tables(scored),
        *responder_tables(scored),
        transplant_table(scored),
        *pair_tables(scored),
    ]
    return {table.name: table for table in tables}


def adds_something(name: str, scored: Scored) -> bool:
    """The unflagged pairs' tables only repeat the others unless just some pairs are flagged."""
    unflagged = scored.pairs.filter(UNFLAGGED).height
    return not name.endswith("_unflagged") or 0 < unflagged < scored.pairs.height
