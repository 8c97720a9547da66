"""Taking out of a file the rows, lines or entries that name some images."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.commands.removals import Removal, whole
from faceprobe.core.atomic import read_json, write_bytes
from faceprobe.core.errors import UserError
from faceprobe.tables.columns import TEXT
from faceprobe.tables.parquet import to_parquet

LINES = (".csv", ".log", ".md", ".tex", ".tsv", ".txt")  # Such a file loses only some lines.


def mentions(
    kind: str, files: Iterable[Path], names: Collection[str], pair_ids: Collection[str] = ()
) -> Iterator[Removal]:
    """A pair's id is sought only in its own column, since it may be any number."""
    spellings = {each for name in names for each in (name, json.dumps(name)[1:-1])}
    named = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, spellings))})(?![\w-])".encode())
    theirs = holds({*names, *pair_ids})
    for path in files:
        if path.suffix == ".parquet" or path.name == "per_pair.csv":
            table = table_at(path)
            if table.height and (count := table.filter(theirs).height):
                rest = table.filter(~theirs)
                content = (
                    to_parquet(rest) if path.suffix == ".parquet" else rest.write_csv().encode()
                )
                yield Removal(kind, path, partial(write_bytes, path, content), f"{count:,} rows")
        elif named.search(content := path.read_bytes()):
            yield _without_them(kind, path, content, named, names)


def _without_them(
    kind: str, path: Path, content: bytes, named: re.Pattern[bytes], words: Collection[str]
) -> Removal:
    if path.suffix in LINES:
        lines = content.splitlines(keepends=True)
        kept = [line for line in lines if not named.search(line)]
        rest, part = b"".join(kept), f"{len(lines) - len(kept):,} lines"
    else:
        entries = {key: value for key, value in read_json(path).items() if key not in words}
        rest, part = json.dumps(entries).encode(), "their entries"
        if not entries or named.search(rest):
            return whole(kind, path)
    return Removal(kind, path, partial(write_bytes, path, rest), part)


def holds(words: Collection[str]) -> pl.Expr:
    """Whether a row has one of them as a cell, in a column that names images or pairs."""
    cells = pl.col("^(image|image_a|image_b|item|source|pair_id)$").cast(TEXT)
    return pl.any_horizontal(cells.is_in(list(words)), False).fill_null(False)


def table_at(path: Path) -> pl.DataFrame:
    """It is empty if there is no such file."""
    if not path.exists():
        return pl.DataFrame()
    try:
        if path.suffix == ".csv":
            return pl.read_csv(path, infer_schema=False, glob=False)
        return pl.read_parquet(path, glob=False)
    except pl.exceptions.PolarsError as error:
        raise UserError(f"{path} is damaged, and cannot be searched. Delete it first.") from error
