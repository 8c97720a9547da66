"""Answers as other labs and observers have them, made into a table of answers."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.config.models import OF_SEVERAL
from faceprobe.datasets.pair_lists import IMAGES, ids_of
from faceprobe.tables.columns import FLAGS, TEXT, image, trimmed
from faceprobe.tables.delimited import ROW
from faceprobe.tables.reader import Source, read_batches
from faceprobe.tables.schemas import ANSWERS

UNNAMED = "answers"


def answer_batches(
    source: Source, pairs: pl.DataFrame, skip: Collection[str] = (), name: str | None = None
) -> Iterator[pl.DataFrame]:
    """`name` is that of the model, where the table has no such column."""
    name = name or (source.stem if isinstance(source, Path) else UNNAMED)
    return read_batches(source, ANSWERS, skip, partial(_filled, pairs=pairs, name=name))


def answers_of_entry(name: str, source: Path, pairs: pl.DataFrame) -> pl.DataFrame:
    """The file's answers under this name, or else all of them."""
    table = pl.concat(answer_batches(source, pairs, name=name)).select(*ANSWERS.columns)
    if name in table["model"]:
        return table.filter(model=name)
    if table["model"].n_unique() == 1:
        return table.with_columns(model=pl.lit(name))
    return table.with_columns(model=name + OF_SEVERAL + pl.col("model"))


def _filled(table: pl.DataFrame, pairs: pl.DataFrame, name: str) -> pl.DataFrame:
    """The reader names any column that is still lacking."""
    supplied = {"model": pl.lit(name), "question": pl.lit(None, TEXT)}
    table = table.with_columns(**{c: value for c, value in supplied.items() if c not in table})
    if "item" not in table and set(IMAGES) <= set(table.columns):
        table = _by_images(table, pairs)
    if "item" in table and "probe" not in table:
        is_a_pair = trimmed(pl.col("item").cast(TEXT)).is_in(pairs["pair_id"].implode())
        question = pl.when(~is_a_pair).then(trimmed(pl.col("question").cast(TEXT)))
        probe = pl.when(question.is_null()).then(pl.lit("identity")).otherwise(pl.lit("attribute"))
        table = table.with_columns(probe=probe, question=question)
    return _decoded(table) if "text" in table and not table["text"].dtype.is_nested() else table


def _by_images(table: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """In either order. A pair that the study repeats takes the next answer, or else the first."""
    sides = table.select(image.clean(pl.col(IMAGES).cast(TEXT)))
    both = pl.when(pl.all_horizontal(pl.all().is_not_null())).then(ids_of(sides.fill_null("")))
    table = table.with_columns(sides.select(images=both))
    trial = [c for c in ("model", "probe", "variant", "condition") if c in table] + ["images"]
    table = table.with_columns(
        turn=pl.int_range(pl.len()).over(trial), given=pl.len().over(trial).cast(pl.Int64)
    )
    listed = pairs.select("pair_id", images=ids_of(pairs)).with_columns(
        repeat=pl.int_range(pl.len()).over("images"), listed=pl.len().over("images")
    )
    joined = table.drop("pair_id", strict=False).join(
        listed, on="images", how="left", maintain_order="left_right"
    )
    turn, repeat = pl.col("turn"), pl.col("repeat")
    stands_in = (turn == 0) & (repeat >= pl.col("given"))
    too_many = (turn >= pl.col("listed")) & (repeat == 0)  # The reader then names both rows.
    kept = joined.filter(repeat.is_null() | (turn == repeat) | stands_in | too_many)
    unlisted = pl.format("{}-{}", "images", ROW)
    return kept.select(
        *table.drop("pair_id", strict=False).columns, item=pl.coalesce("pair_id", unlisted)
    )


def _decoded(table: pl.DataFrame) -> pl.DataFrame:
    """1 and 0, or y and n, where they are a responder's code, and no scale or stray token."""
    if "checkpoint" in table and not table["checkpoint"].has_nulls():
        return table
    table = table.with_columns(pl.col("text").cast(TEXT))
    cell = pl.col("text").str.strip_chars().str.to_lowercase().str.replace(r"^(-?\d)[.,]0+$", "$1")
    words = table.group_by("model", "text").len().with_columns(cell=cell)
    cell, codes = pl.col("cell"), ["1", "0", "-1", "y", "n"]
    is_a_scale = (cell.str.contains(r"^-?[\d.,]*\d$") & ~cell.is_in(codes)).any()
    is_a_scale |= cell.eq("0").any() & cell.eq("-1").any()
    mostly = (
        2 * pl.col("len").filter(cell.is_in(codes)).sum() > pl.col("len").filter(cell != "").sum()
    )
    coded = words.filter(cell.is_in(codes) & (mostly & ~is_a_scale).over("model"))
    if coded.is_empty():
        return table
    said = {code: "yes" if FLAGS[code] else "no" for code in codes}
    coded = coded.select("model", "text", word=cell.replace_strict(said))
    table = table.join(coded, on=["model", "text"], how="left", maintain_order="left")
    return table.with_columns(text=pl.coalesce("word", "text")).drop("word")
