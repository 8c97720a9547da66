"""The tables and records that earlier releases stored."""

import errno
import os
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.core.files import read_json

# Answers.

# The first release took odds at any yes or no. Only faceprobe's answers have a `yes_no_mass`.
ODDS_OF_ANOTHER_WORD = pl.col("yes_no_mass").is_not_null() & pl.col("at").is_null()


def with_ties(answers: pl.DataFrame) -> pl.DataFrame:
    """Fills in `tied` from the log-odds, since the first release recorded no ties.

    The limit of 1/32 is half a step of a bfloat16 logit above 8.
    """
    return answers.with_columns(pl.col("tied").fill_null(pl.col("log_odds").abs() < 1 / 32))


# Landmarks and edits. Earlier releases stored a failed read as an image's own problem.

UNREAD_LANDMARKS = pl.col("landmarks").is_null() & pl.col("was_read").is_null()
UNREAD_EDITS = pl.col("problem").is_in([f"unreadable: {os.strerror(n)}" for n in errno.errorcode])


# Results.

LATER_TABLES = (
    *("scorecard", "conditions", "transplants", "psychometric"),
    *("group_differences", "unclear", "settled", "inside", "diagnosis", "familiar"),
    *("calibration", "error_consistency"),
)


def predates(folder: Path, table: str) -> bool:
    """Tells whether the scores in `folder` are older than this table, and so lack its file."""
    return table in LATER_TABLES and not (folder / f"{table}.csv").exists()


def with_evidence(per_pair: pl.DataFrame) -> pl.DataFrame:
    """Fills in `evidence` from `log_odds`, which is all that the first two releases stored."""
    return per_pair.with_columns(pl.coalesce("evidence", "log_odds"))


def is_of_an_earlier_release(provenance: dict[str, Any]) -> bool:
    """Tells whether an earlier release wrote this provenance.

    Those releases gave their reasons and warnings no codes, and had another scorecard.
    """
    return "cautions" not in provenance


def files_of_an_earlier_release(provenance: dict[str, Any]) -> list[str]:
    """Returns the tables and figures that an earlier release wrote under names no longer used.

    The list is empty unless such a release wrote this provenance.
    """
    if "faceprobe" not in provenance or not is_of_an_earlier_release(provenance):
        return []
    tables = (
        "attribute_controls baseline calibration chance comparisons condition_attributes "
        "conditions contrasts controls detection diagnosis error_consistency familiar gap "
        "group_differences groups intervention kappa ordinary psychometric questions readings "
        "regions response_bias scorecard transplants"
    )
    figures = (
        "accuracy agreement bias calibration conditions controls cosines depth groups "
        "psychometric questions roc series sweeps transplants"
    )
    return [
        "tables/all.txt",
        *(f"tables/{name}.{kind}" for name in tables.split() for kind in ("md", "tex", "csv")),
        *(f"figures/{name}.{kind}" for name in figures.split() for kind in ("png", "pdf")),
    ]


def completed_provenance(provenance: dict[str, Any]) -> dict[str, Any]:
    """Returns the provenance with empty digests if it has none, as in the first release."""
    if "digests" in provenance:
        return provenance
    return provenance | {"digests": {"pairs": None, "answers": {}}}


def released_records(made_from: Path) -> list[tuple[str, Path]]:
    """Returns each step that the second release ran, with the JSON file kept in place of stamps."""
    records = []
    for path in made_from.rglob("*.json"):
        if "made_from" in read_json(path):
            step = path.relative_to(made_from).as_posix().removesuffix(".json")
            records.append((step, path))
    return records
