"""Reading pairs: from a table, or from a benchmark's list."""

from pathlib import Path
from typing import TypeGuard, get_args

import polars as pl

from faceprobe.config.study import Format, Study
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.datasets.formats.catalogue import read_list
from faceprobe.datasets.formats.lfw import announced
from faceprobe.datasets.formats.rows import Line
from faceprobe.datasets.layout import image_root
from faceprobe.tables.delimited import decoded
from faceprobe.tables.reader import Frame, Source, names_any, read_table
from faceprobe.tables.schemas import ALL, GIVEN_PAIRS, PAIRS, READY_MADE, chosen_by_cosine
from faceprobe.tables.spellings import as_first_spelled, require_one_spelling
from faceprobe.tables.writer import to_csv

SETUP_BY_TRUTH = {True: "Same", False: "Different"}
AS_A_TABLE = "faceprobe-pairs.csv"  # What a launch calls its copy of a list, which may be folders.
IMAGES = ["image_a", "image_b"]


def pair_id(image_a: str, image_b: str) -> str:
    """The letter keeps a spreadsheet from reading an id such as 12e345 as a number."""
    return "p" + digest(*sorted((image_a, image_b)))[:14]


def read_pairs(source: Source) -> pl.DataFrame:
    """Pairs that answers can refer to, with any findings about them."""
    if _is_lfw(source):
        return read_ready_made(source)
    _require_ours(source)
    return _completed(read_table(source, GIVEN_PAIRS), source)


def ready_made_of(study: Study) -> pl.DataFrame | None:
    pairs = study.pairs
    if not pairs.ready_made:
        return None
    return read_ready_made(pairs.ready_made, pairs.format, image_root(study))


def as_a_table(study: Study) -> bytes | None:
    """The CSV of a study's list, if it has a `format`."""
    if not (study.pairs.format and (path := study.pairs.ready_made)):
        return None
    if path.name == AS_A_TABLE:
        return path.read_bytes()
    return to_csv(read_ready_made(path, study.pairs.format, image_root(study)))


def read_ready_made(
    path: Source, layout: Format | None = None, root: Path | None = None
) -> pl.DataFrame:
    """Pairs from elsewhere, with no findings but `by_cosine`. `root` is that of their images."""
    layout = layout or ("lfw" if _is_lfw(path) else None)
    if layout and isinstance(path, Path) and path.name != AS_A_TABLE:
        listed = _with_ids(read_list(path, layout, root), path)
        table = read_table(Frame(str(path), listed), READY_MADE)
    else:
        _require_ours(path)
        table = read_table(path, READY_MADE)
    findings = {n: kind for n, kind in PAIRS.columns.items() if n not in READY_MADE.columns}
    table = table.with_columns(pl.lit(None, kind).alias(name) for name, kind in findings.items())
    table = _completed(table, path)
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
    """Each image with its identity, once for every identity that the pairs give it."""
    sides = (pairs.select(image=f"image_{side}", identity=f"identity_{side}") for side in "ab")
    return pl.concat(sides).unique(maintain_order=True)


def ids_of(table: pl.DataFrame) -> pl.Series:
    return pl.Series("pair_id", [pair_id(*images) for images in table[IMAGES].rows()], pl.String)


def _with_ids(listed: pl.DataFrame, path: Path) -> pl.DataFrame:
    """A pair that a list repeats counts each time. In its first order, it is asked only once."""
    table = listed.with_columns(ids_of(listed))
    both_ways = pl.col("same_identity").n_unique().over("pair_id") > 1
    _refuse(table, both_ways, path, "is listed both as one person and as two. Correct one")
    times = pl.int_range(1, pl.len() + 1).over("pair_id")
    return table.with_columns(
        pl.col("^(image|identity)_[ab]$").first().over("pair_id"),
        pair_id=pl.when(times > 1).then(pl.format("{}-{}", "pair_id", times)).otherwise("pair_id"),
    )


def _completed(table: pl.DataFrame, path: Source) -> pl.DataFrame:
    """With ids and setups made up, if it has none."""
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
    if (found := table.filter(wrong)).height:
        first, second = found[IMAGES].row(0)
        raise UserError(f"{path}: the pair of {first} and {second} {problem}.")


def _require_ours(source: Source) -> None:
    if isinstance(source, Path) and source.exists() and not names_any(source, PAIRS.required):
        raise UserError(
            f"{source} is no table with the columns {', '.join(READY_MADE.required)}. If it is a "
            "benchmark's list, name its layout in `pairs.format`, or in --format of `faceprobe "
            f"pairs`: {', '.join(get_args(Format))}."
        )


def _is_lfw(path: Source) -> TypeGuard[Path]:
    """Its first line tells it, so it needs no name."""
    if not isinstance(path, Path) or path.suffix.lower() != ".txt" or not path.is_file():
        return False
    first = decoded(path).lstrip()[:100].splitlines()[:1]
    return bool(first and announced(Line(path, 1, first[0])))
