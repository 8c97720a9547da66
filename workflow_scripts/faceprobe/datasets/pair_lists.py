"""Reading pairs: from a table, or from a benchmark's list."""

from pathlib import Path
from typing import TypeGuard, get_args

import polars as pl

from faceprobe.config.data import Format
from faceprobe.config.study import Study
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.datasets.formats.catalogue import read_list
from faceprobe.datasets.formats.protocols import announced_counts
from faceprobe.datasets.formats.rows import Line
from faceprobe.datasets.layout import image_root
from faceprobe.tables.columns import as_first_spelled, require_one_spelling
from faceprobe.tables.reader import Frame, Source, names_any, read_table
from faceprobe.tables.schemas import ALL, GIVEN_PAIRS, PAIRS, READY_MADE, chosen_by_cosine
from faceprobe.tables.text_formats import decoded
from faceprobe.tables.writer import to_csv

SETUP_BY_TRUTH = {True: "Same", False: "Different"}
AS_A_TABLE = "faceprobe-pairs.csv"  # What a launch calls its copy of a list, which may be folders.
IMAGES = ["image_a", "image_b"]


def pair_id(image_a: str, image_b: str) -> str:
    """Returns the id of the pair of these images, which is the same in either order.

    Its first letter keeps a spreadsheet from reading an id such as 12e345 as a number.
    """
    return "p" + digest(*sorted((image_a, image_b)))[:14]


def read_pairs(source: Source) -> pl.DataFrame:
    """Reads the pairs that answers refer to, and keeps any cosines and findings of the audit."""
    if _is_lfw(source):
        return read_ready_made(source)
    _require_pair_columns(source)
    return _with_ids_and_setups(read_table(source, GIVEN_PAIRS), source)


def ready_made_of(study: Study) -> pl.DataFrame | None:
    pairs = study.pairs
    if not pairs.ready_made:
        return None
    return read_ready_made(pairs.ready_made, pairs.format, image_root(study))


def as_a_table(study: Study) -> bytes | None:
    """Returns the study's ready-made pairs as CSV, or None unless they have a `pairs.format`."""
    path = study.pairs.ready_made
    if not (study.pairs.format and path):
        return None
    if path.name == AS_A_TABLE:
        return path.read_bytes()
    return to_csv(read_ready_made(path, study.pairs.format, image_root(study)))


def read_ready_made(
    path: Source, layout: Format | None = None, root: Path | None = None
) -> pl.DataFrame:
    """Reads pairs that were made elsewhere, from a table or from a benchmark's list.

    `layout` names the benchmark's format, and `root` is the folder of the images. The columns that
    faceprobe computes, such as cosines and flags, are left empty, except for `by_cosine`.
    """
    layout = layout or ("lfw" if _is_lfw(path) else None)
    if layout and isinstance(path, Path) and path.name != AS_A_TABLE:
        listed = _with_ids(read_list(path, layout, root), path)
        table = read_table(Frame(str(path), listed), READY_MADE)
    else:
        _require_pair_columns(path)
        table = read_table(path, READY_MADE)
    findings = {
        name: kind for name, kind in PAIRS.columns.items() if name not in READY_MADE.columns
    }
    table = table.with_columns(pl.lit(None, kind).alias(name) for name, kind in findings.items())
    table = _with_ids_and_setups(table, path)
    table = table.with_columns(chosen_by_cosine(table), strategy=pl.lit(None, pl.String))
    _refuse(
        table,
        (pl.col("identity_a") == pl.col("identity_b")) != pl.col("same_identity"),
        path,
        "has a `same_identity` that its identities contradict. Correct one of them",
    )
    require_one_spelling(images_of(table)["identity"], f"The identity in {path}")
    return table


def images_of(pairs: pl.DataFrame) -> pl.DataFrame:
    """Returns each image with its identity, once for every identity that the pairs give it."""
    sides = (pairs.select(image=f"image_{side}", identity=f"identity_{side}") for side in "ab")
    return pl.concat(sides).unique(maintain_order=True)


def ids_of(table: pl.DataFrame) -> pl.Series:
    return pl.Series("pair_id", [pair_id(*images) for images in table[IMAGES].rows()], pl.String)


def _with_ids(listed: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Gives each pair of a benchmark's list an id, with a suffix such as -2 for each repeat.

    A repeated pair counts each time. It keeps the order of images that it first had, so that a
    model is asked about it only once.
    """
    table = listed.with_columns(ids_of(listed))
    both_ways = pl.col("same_identity").n_unique().over("pair_id") > 1
    _refuse(table, both_ways, path, "is listed both as one person and as two. Correct one")
    occurrence = pl.int_range(1, pl.len() + 1).over("pair_id")
    return table.with_columns(
        pl.col("^(image|identity)_[ab]$").first().over("pair_id"),
        pair_id=pl.when(occurrence > 1)
        .then(pl.format("{}-{}", "pair_id", occurrence))
        .otherwise("pair_id"),
    )


def _with_ids_and_setups(table: pl.DataFrame, path: Source) -> pl.DataFrame:
    """Makes up ids and setups if the table has none, checks them, and puts the columns in order."""
    if not table["pair_id"].count():
        table = table.with_columns(ids_of(table))
    if not table["setup"].count():
        table = table.with_columns(setup=pl.col("same_identity").replace_strict(SETUP_BY_TRUTH))
    for name in "pair_id", "setup":
        problem = f"has no `{name}`, though others have. Fill it in"
        _refuse(table, pl.col(name).is_null(), path, problem)
    problem = "is there twice, or shares its `pair_id`. Keep one, or give each an id of its own"
    _refuse(table, pl.col("pair_id").is_duplicated(), path, problem)
    if ALL in table["setup"]:
        raise UserError(
            f"{path}: pair {table.filter(setup=ALL)['pair_id'][0]} is in a setup named {ALL!r}, "
            "which stands for all pairs together. Rename that setup."
        )
    table = table.with_columns(as_first_spelled("setup"))
    return table.select(*PAIRS.columns, pl.exclude(*PAIRS.columns))


def _refuse(table: pl.DataFrame, wrong: pl.Expr, path: Source, problem: str) -> None:
    """Raises an error that names the first pair for which `wrong` is true, if there is one."""
    if (wrong_pairs := table.filter(wrong)).height:
        first, second = wrong_pairs[IMAGES].row(0)
        raise UserError(f"{path}: the pair of {first} and {second} {problem}.")


def _require_pair_columns(source: Source) -> None:
    """Refuses a file with none of a pair table's columns, which may be a benchmark's list."""
    if isinstance(source, Path) and source.exists() and not names_any(source, PAIRS.required):
        raise UserError(
            f"{source} is no table with the columns {', '.join(READY_MADE.required)}. If it is a "
            "benchmark's list, name its layout in `pairs.format`, or in --format of `faceprobe "
            f"pairs`: {', '.join(get_args(Format))}."
        )


def _is_lfw(path: Source) -> TypeGuard[Path]:
    """Tells from its first line whether a file is LFW's list, which so needs no `pairs.format`."""
    if not isinstance(path, Path) or path.suffix.lower() != ".txt" or not path.is_file():
        return False
    first = decoded(path).lstrip()[:100].splitlines()[:1]
    return bool(first and announced_counts(Line(path, 1, first[0])))
