"""What is needed only to open the data of an earlier release. Nothing stored is rewritten.

The second release added the stores of vectors and edits, and `made_from/`.
"""

import errno
import glob
import io
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest, visible_files
from faceprobe.core.files import read_json
from faceprobe.core.images import in_rgb, opened

# Answers.

# The first release took odds at any yes or no. Only faceprobe's answers have a `yes_no_mass`.
ODDS_OF_ANOTHER_WORD = pl.col("yes_no_mass").is_not_null() & pl.col("at").is_null()


def with_ties(answers: pl.DataFrame) -> pl.DataFrame:
    """Fills in `tied` from the log-odds, since the first release recorded no ties.

    The limit of 1/32 is half a step of a bfloat16 logit above 8.
    """
    return answers.with_columns(pl.col("tied").fill_null(pl.col("log_odds").abs() < 1 / 32))


def image_key_suffix(content: bytes) -> bytes:
    """Returns what to add to an image's key so that the first release's answers are not reused.

    That release showed some grey images of more than 8 bits nearly black. The suffix is empty for
    every image that it showed as this release does.
    """
    with suppress(Exception), opened(io.BytesIO(content)) as image:
        if image.mode[0] in "IF":  # The pixels are wide integers or floats.
            grey = np.asarray(image)
            shown_then = np.asarray(image.convert("L")) if image.mode == "F" else grey.clip(0) >> 8
            shown_now = np.asarray(in_rgb(image))[..., 0]
            if not np.array_equal(shown_then, shown_now):
                return b"rescaled"
    return b""


def released_revision(checkpoint: Path, work: Path) -> str | None:
    """Returns the revision under which an earlier release stored a local checkpoint's answers.

    The first two releases took the digest of all of its files as the revision. Returns None unless
    `work` has a record of the digest that the files have now.
    """
    records = work.glob(f"revisions/{glob.escape(checkpoint.name)}-*.json")
    recorded = {read_json(path).get("revision") for path in records}
    if not recorded:
        return None
    revision = digest(content_digests(checkpoint, visible_files(checkpoint), work))
    return revision if revision in recorded else None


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
