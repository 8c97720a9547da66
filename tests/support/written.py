"""Reading back what scoring wrote, as the report does."""

import io

import polars as pl

from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.report import folder
from faceprobe.report.scored import Scored
from faceprobe.report.tables import formats
from faceprobe.report.tables.catalogue import all_tables
from faceprobe.tables.schemas import RESULTS


def scored_in(scores, pairs):
    tables = {name: folder.read_result(scores, name) for name in RESULTS}
    return Scored(read_pairs(pairs), tables, folder.read_provenance(scores))


def page_table(name, scores, pairs):
    return all_tables(scored_in(scores, pairs))[name]


def as_frame(table):
    """Returns the table as its button for CSV gives it."""
    return pl.read_csv(io.StringIO(formats.csv(table)))
