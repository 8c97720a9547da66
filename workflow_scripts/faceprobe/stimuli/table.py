"""A study's table of edits: for each condition and image, its edited file or else the problem."""

import math
from pathlib import Path

import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.contents import content_digests
from faceprobe.core.images import pixel_digest, stored_pixels
from faceprobe.tables.columns import COUNT, NUMBER, TEXT

# The columns that describe the result of editing one image.
RESULT_COLUMNS: dict[str, pl.DataType] = {
    "file": TEXT,  # A digest of its pixels, which stands for it in the keys of answers and vectors.
    "width": COUNT,
    "height": COUNT,
    "landmarks": pl.List(pl.Float32()),  # The five by which ArcFace aligns it.
    "problem": TEXT,
}
# A transplant is made for one pair, and has a source and a seam. Its `condition` is like eyes:sham.
TRANSPLANT_COLUMNS = {"pair_id": TEXT, "source": TEXT, "seam": NUMBER}
EDITS = {"condition": TEXT, "image": TEXT} | RESULT_COLUMNS | TRANSPLANT_COLUMNS
PARTS = ("eyes", "nose", "mouth")
VERSIONS = ("donor", "sham")
NO_EDITS = pl.DataFrame(schema=EDITS)


def transplant_name(part: str, version: str) -> str:
    return f"{part}:{version}"


def transplants_in(edits: pl.DataFrame) -> pl.DataFrame:
    """Returns the rows of the table of edits that are transplants and have a file."""
    return edits.drop_nulls(["pair_id", "file"])


def transplant_notes(edits: pl.DataFrame) -> list[str]:
    """Returns a sentence for each part that some pairs lack: how many have it, and why not more."""
    notes = []
    for part in PARTS:
        tried = edits.filter(condition=transplant_name(part, "sham"))
        problems = tried.drop_nulls("problem").group_by("problem", maintain_order=True).len().rows()
        if not problems:
            continue
        why = "; ".join(f"{count:,} where {problem}" for problem, count in problems)
        made = f"{tried['file'].count():,} of {tried.height:,} pairs of one person"
        notes.append(f"The transplant of the {part} was made in {made}. Left out: {why}.")
    return notes


def edited_file(folder: Path, digest: str) -> Path:
    return folder / digest[:2] / f"{digest}.png"


def discard_damaged(edits: pl.DataFrame, study: Study, made_since: float = math.inf) -> int:
    """Deletes the edited files whose pixels do not match the digest that is their name.

    It returns how many of the table's files are damaged or missing. A file written at or after the
    time `made_since` is trusted without being read.
    """

    def digest_of_pixels(path: Path) -> str:
        just_made = path.stat().st_mtime >= made_since
        return path.stem if just_made else pixel_digest(stored_pixels(path))

    expected = {str(edited_file(Path(), file)): file for file in edits["file"].drop_nulls()}
    actual = content_digests(study.stimuli, list(expected), study.work, pixels=digest_of_pixels)
    damaged = [name for name in expected if actual[name] != expected[name]]
    for name in damaged:
        (study.stimuli / name).unlink(missing_ok=True)
    return len(damaged)


def shown_pairs(pairs: pl.DataFrame, edits: pl.DataFrame, study: Study) -> pl.DataFrame:
    """Returns each pair under each condition that edits images, with its `file_a` and `file_b`.

    `file_a` is null where that image stays as it is. A pair that lacks an edit is left out.
    """
    tables = [
        pl.DataFrame(schema=dict.fromkeys(["condition", "pair_id", "file_a", "file_b"], TEXT))
    ]
    for name, edit in study.edits.items():
        files = dict(edits.filter(condition=name)["image", "file"].rows())
        file_b = pl.col("image_b").replace_strict(files, default=None, return_dtype=TEXT)
        complete = pairs.filter(file_b.is_not_null())
        if edit.apply_to == "both":
            file_a = pl.col("image_a").replace_strict(files, default=None, return_dtype=TEXT)
            complete = complete.filter(file_a.is_not_null())
        else:
            file_a = pl.lit(None, TEXT)
        condition = pl.lit(name).alias("condition")
        tables.append(complete.select(condition, "pair_id", file_a=file_a, file_b=file_b))
    return pl.concat(tables)
