"""A study's table of edits: for each condition and image, its edited file or else the problem."""

import math
from pathlib import Path

import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.contents import content_digests
from faceprobe.core.images import pixel_digest, stored_pixels
from faceprobe.tables.columns import COUNT, NUMBER, TEXT

MADE: dict[str, pl.DataType] = {
    "file": TEXT,  # A digest of its pixels, which stands for it in the keys of answers and vectors.
    "width": COUNT,
    "height": COUNT,
    "landmarks": pl.List(pl.Float32()),  # The five by which ArcFace aligns it.
    "problem": TEXT,
}
# A transplant is made for one pair, and has a source and a seam. Its `condition` is like eyes:sham.
OF_A_TRANSPLANT = {"pair_id": TEXT, "source": TEXT, "seam": NUMBER}
EDITS = {"condition": TEXT, "image": TEXT} | MADE | OF_A_TRANSPLANT
PARTS, VERSIONS = ("eyes", "nose", "mouth"), ("donor", "sham")
NO_EDITS = pl.DataFrame(schema=EDITS)


def transplant_name(part: str, version: str) -> str:
    return f"{part}:{version}"


def transplants_in(edits: pl.DataFrame) -> pl.DataFrame:
    return edits.drop_nulls(["pair_id", "file"])


def transplant_notes(edits: pl.DataFrame) -> list[str]:
    """How many of each part's were made, and why the others were not."""
    notes = []
    for part in PARTS:
        tried = edits.filter(condition=transplant_name(part, "sham"))
        counts = tried.drop_nulls("problem").group_by("problem", maintain_order=True).len().rows()
        if why := "; ".join(f"{count:,} where {problem}" for problem, count in counts):
            made = f"{tried['file'].count():,} of {tried.height:,} pairs of one person"
            notes.append(f"The transplant of the {part} was made in {made}. Left out: {why}.")
    return notes


def edited_file(folder: Path, digest: str) -> Path:
    return folder / digest[:2] / f"{digest}.png"


def discard_damaged(edits: pl.DataFrame, study: Study, made_since: float = math.inf) -> int:
    """Delete the files that do not show what their names say. Gives the count of all that lack."""

    def shown(path: Path) -> str:
        just_made = path.stat().st_mtime >= made_since
        return path.stem if just_made else pixel_digest(stored_pixels(path))

    files = {str(edited_file(Path(), file)): file for file in edits["file"].drop_nulls()}
    found = content_digests(study.stimuli, list(files), study.work, pixels=shown)
    lacking = [name for name, file in files.items() if found[name] != file]
    for name in lacking:
        (study.stimuli / name).unlink(missing_ok=True)
    return len(lacking)


def shown_pairs(pairs: pl.DataFrame, edits: pl.DataFrame, study: Study) -> pl.DataFrame:
    """Each pair under each image condition, with its `file_a` and `file_b`.

    `file_a` is null where that image stays as it is. A pair that lacks an edit is left out.
    """
    parts = [pl.DataFrame(schema=dict.fromkeys(["condition", "pair_id", "file_a", "file_b"], TEXT))]
    for name, edit in study.edits.items():
        files = dict(edits.filter(condition=name)["image", "file"].rows())
        a, b = (
            pl.col(side).replace_strict(files, default=None, return_dtype=TEXT)
            for side in ("image_a", "image_b")
        )
        both = edit.apply_to == "both"
        whole = pairs.filter(b.is_not_null(), a.is_not_null() | (not both))
        first = a if both else pl.lit(None, TEXT)
        parts.append(
            whole.select(pl.lit(name).alias("condition"), "pair_id", file_a=first, file_b=b)
        )
    return pl.concat(parts)
