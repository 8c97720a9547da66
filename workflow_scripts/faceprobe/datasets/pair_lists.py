"""Reading pairs: from a table, or from the pairs.txt of LFW (Huang et al., 2007)."""

import re
from pathlib import Path
from typing import TypeGuard

import polars as pl

from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.tables.delimited import decoded
from faceprobe.tables.reader import Source, read_table
from faceprobe.tables.schemas import ALL, PAIRS, READY_MADE
from faceprobe.tables.spellings import as_first_spelled, require_one_spelling

SETUP_BY_TRUTH = {True: "Same", False: "Different"}
LFW_HEADER = re.compile(r"\s*(?:([0-9]+)[ \t]+)?([0-9]+)[ \t]*[\r\n]")


def pair_id(image_a: str, image_b: str) -> str:
    """The letter keeps a spreadsheet from reading an id such as 12e345 as a number."""
    return "p" + digest(*sorted((image_a, image_b)))[:14]


def read_pairs(path: Source) -> pl.DataFrame:
    """Pairs that answers can refer to, so a table must have its ids."""
    return read_ready_made(path) if _is_lfw(path) else _checked(read_table(path, PAIRS), path)


def read_ready_made(path: Source) -> pl.DataFrame:
    """Pairs from elsewhere, with ids and setups made up if they have none, and no findings."""
    table = _read_lfw(path) if _is_lfw(path) else read_table(path, READY_MADE)
    made_up = {
        "pair_id": [pair_id(*images) for images in table.select("image_a", "image_b").rows()],
        "setup": [SETUP_BY_TRUTH[same] for same in table["same_identity"]],
    }
    for name, values in made_up.items():
        if name not in table.columns or table[name].is_null().all():
            table = table.with_columns(pl.Series(name, values))
    a, b = pl.col("identity_a"), pl.col("identity_b")
    for wrong, problem in [
        (pl.col("pair_id").is_null(), "has no `pair_id`, though others have. Fill it in"),
        (pl.col("setup").is_null(), "has no `setup`, though others have. Fill it in"),
        (
            pl.col("pair_id").is_duplicated(),
            "is there twice, or shares its `pair_id`. Keep one, or give each an id of its own",
        ),
        (
            (a == b) != pl.col("same_identity"),
            "has a `same_identity` that its identities contradict. Correct one of them",
        ),
    ]:
        if (found := table.filter(wrong)).height:
            first, second = found["image_a", "image_b"].row(0)
            raise UserError(f"{path}: the pair of {first} and {second} {problem}.")
    require_one_spelling(images_of(table)["identity"], f"The identity in {path}")
    findings = {
        name: kind for name, kind in PAIRS.columns.items() if name not in READY_MADE.columns
    }
    table = table.with_columns(pl.lit(None, kind).alias(name) for name, kind in findings.items())
    return _checked(table.select(*PAIRS.columns, pl.exclude(*PAIRS.columns)), path)


def images_of(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each image with its identity, once for every identity that the pairs give it."""
    sides = (pairs.select(image=f"image_{side}", identity=f"identity_{side}") for side in "ab")
    return pl.concat(sides).unique(maintain_order=True)


def _checked(pairs: pl.DataFrame, path: Source) -> pl.DataFrame:
    if ALL in pairs["setup"]:
        id_ = pairs.filter(setup=ALL)["pair_id"][0]
        raise UserError(
            f"{path}: pair {id_} is in a setup named {ALL!r}, which stands for all pairs "
            "together. Rename that setup."
        )
    return pairs.with_columns(as_first_spelled("setup"))


def _is_lfw(path: Source) -> TypeGuard[Path]:
    if not isinstance(path, Path) or path.suffix.lower() != ".txt":
        return False
    return bool(LFW_HEADER.match(decoded(path)))


def _read_lfw(path: Path) -> pl.DataFrame:
    """After `FOLDS N` or `N`, each fold has N lines `name i j`, then N lines `name i name j`."""
    lines = [(n, line.split()) for n, line in enumerate(decoded(path).splitlines(), 1)]
    (_, header), *lines = [(number, cells) for number, cells in lines if cells]
    folds, size = [1, *map(int, header)][-2:]
    if not lines or len(lines) != 2 * folds * size:
        raise UserError(
            f"{path} lists {len(lines):,} pairs, but its first line announces "
            f"{2 * folds * size:,}. Check that the file is whole, or correct that line."
        )
    rows = []
    for index, (number, cells) in enumerate(lines):
        same = len(cells) == 3
        cells = [*cells[:2], cells[0], cells[2]] if same else cells
        names, photos = cells[::2], cells[1::2]
        if len(cells) != 4 or not all(photo.isdecimal() for photo in photos):
            raise UserError(
                f"{path}, row {number}: expected `name 1 2` for one person, or "
                "`name 1 other_name 2` for two, as in LFW's pairs.txt."
            )
        images = [f"{n}/{n}_{int(photo):04}.jpg" for n, photo in zip(names, photos, strict=True)]
        rows.append((*images, same, *names, str(index // (2 * size) + 1)))
    columns = [*READY_MADE.required, "identity_a", "identity_b", "fold"]
    return pl.DataFrame(rows, schema=columns, orient="row")
