"""All that is needed only to open what an earlier release stored. Nothing stored is rewritten.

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

from faceprobe.core.atomic import read_json
from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest, visible_files
from faceprobe.core.images import in_rgb, opened

# Answers.

# The first release took odds at any yes or no. Only faceprobe's answers have a `yes_no_mass`.
ODDS_OF_ANOTHER_WORD = pl.col("yes_no_mass").is_not_null() & pl.col("at").is_null()


def with_ties(answers: pl.DataFrame) -> pl.DataFrame:
    """The first release recorded none. 1/32 is half a step of a bfloat16 logit above 8."""
    return answers.with_columns(pl.col("tied").fill_null(pl.col("log_odds").abs() < 1 / 32))


def image_key_suffix(content: bytes) -> bytes:
    """The first release showed some deep grey images nearly black. Its answers must not be used."""
    with suppress(Exception), opened(io.BytesIO(content)) as image:
        if image.mode[0] in "IF":
            grey = np.asarray(image)
            first = np.asarray(image.convert("L")) if image.mode == "F" else grey.clip(0) >> 8
            if not np.array_equal(first, np.asarray(in_rgb(image))[..., 0]):
                return b"rescaled"
    return b""


def released_revision(checkpoint: Path, work: Path) -> str | None:
    """Both releases knew a local checkpoint by all of its files, and stored answers under that."""
    records = work.glob(f"revisions/{glob.escape(checkpoint.name)}-*.json")
    if not (recorded := {read_json(path).get("revision") for path in records}):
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
    """Whether these are scores of an earlier release, which did not write that table."""
    return table in LATER_TABLES and not (folder / f"{table}.csv").exists()


def with_evidence(per_pair: pl.DataFrame) -> pl.DataFrame:
    """Both releases ranked pairs by the log-odds alone."""
    return per_pair.with_columns(pl.coalesce("evidence", "log_odds"))


def is_of_an_earlier_release(provenance: dict[str, Any]) -> bool:
    """Those gave their reasons and warnings no codes, and had another scorecard."""
    return "cautions" not in provenance


def files_of_an_earlier_release(provenance: dict[str, Any]) -> list[str]:
    """Returns the tables and figures that it wrote anew each time, under names no longer used."""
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


def are_in_the_prompts(questions: pl.DataFrame, answers: Path) -> bool:
    """The first release recorded no digest of its questions, but each answer has its prompt."""
    asked = pl.scan_parquet(answers).filter(probe="attribute").select("question", "prompt")
    texts = dict(questions["id", "question"].rows())
    rows = asked.drop_nulls().unique().collect().rows()
    return all(id_ in texts and texts[id_] in prompt for id_, prompt in rows)


def completed_provenance(provenance: dict[str, Any]) -> dict[str, Any]:
    """The first release recorded no digests, and any config that `score` was given."""
    if "digests" in provenance:
        return provenance
    config = provenance.get("config", {})
    trusted = {key: config[key] for key in ("study", "scoring") if key in config}
    digests: dict[str, Any] = {"pairs": None, "answers": {}}
    return provenance | {"digests": digests, "config": trusted}


def released_records(made_from: Path) -> list[tuple[str, Path]]:
    """Each step that the second release ran, with the JSON file that it kept in place of stamps."""
    files = (path for path in made_from.rglob("*.json") if "made_from" in read_json(path))
    return [(path.relative_to(made_from).as_posix().removesuffix(".json"), path) for path in files]
