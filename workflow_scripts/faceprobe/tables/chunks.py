"""A store: a folder of immutable, checksummed Parquet chunks, whose rows are found by their `key`.

A chunk is named TIME-SHA256.parquet and appears by atomic rename, so jobs can share the folder
over NFS with no lock. Where several chunks hold one key, the first by name decides.
"""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import polars as pl

from faceprobe.core.digests import file_digest
from faceprobe.core.files import or_partial, write_bytes
from faceprobe.core.progress import say
from faceprobe.tables.writer import FORMAT_KEY, require_known_format, to_parquet

AT_ONCE = 50  # chunks
CHUNK_NAME = or_partial(r"\d{20}-[0-9a-f]{64}\.(?:parquet|damaged)")


class Chunks:
    def __init__(
        self, folder: Path, columns: Mapping[str, pl.DataType], void: pl.Expr | None = None
    ) -> None:
        """Opens the store in `folder`. Rows for which `void` holds count as absent."""
        self.folder, self.columns, self.void = folder, dict(columns), void
        # A hash of each key seen so far, with its chunk. A million take 12 MB.
        self._seen = pl.DataFrame(schema={"key": pl.UInt64, "chunk": pl.Categorical})

    def names(self) -> list[str]:
        """Returns the file names of the chunks, oldest first."""
        files = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208 - far faster
        return sorted(name for name in files if name[0].isdigit() and name.endswith(".parquet"))

    def add(self, rows: pl.DataFrame) -> None:
        _write(rows, self.folder, f"{time.time_ns():020}")

    def find(
        self, keys: pl.Series, columns: Iterable[str] | None = None, dated: bool = False
    ) -> pl.DataFrame:
        """Returns one row for each of the keys that the store holds. Only their chunks are read.

        `dated` adds the column `stored_on`, the day in UTC on which each row was stored.
        """
        schema = {name: self.columns[name] for name in columns or self.columns}
        selected: list[str | pl.Expr] = [*schema]
        if dated:
            nanoseconds = pl.col("chunk").str.extract(r"(\d+)-\w+\.parquet$").cast(pl.Int64)
            selected.append(nanoseconds.cast(pl.Datetime("ns")).dt.date().alias("stored_on"))
        located = self._locate(keys)
        parts = [pl.DataFrame(schema=schema | {"chunk": pl.String}).select(selected)]
        for paths in self._intact_batches(sorted(located["chunk"].unique())):
            for path in paths:
                require_known_format(pl.read_parquet_metadata(path).get(FORMAT_KEY), path)
            rows = _scan(paths, self.columns)
            if self.void is not None:
                rows = rows.remove(self.void)
            # Looking for all the keys in each batch would take quadratic time.
            here = located.filter(pl.col("chunk").is_in([path.name for path in paths]))["wanted"]
            parts.append(
                rows.select(selected).collect().filter(pl.col("key").is_in(here.implode()))
            )
        return pl.concat(parts).unique("key", keep="first", maintain_order=True)

    def _locate(self, keys: pl.Series) -> pl.DataFrame:
        """Returns each `wanted` key with each `chunk` that may hold it. New chunks are indexed."""
        unseen = set(self.names()) - set(self._seen["chunk"].unique())
        name = pl.col("chunk").str.extract(r"([^/]+)$").cast(pl.Categorical)
        for paths in self._intact_batches(sorted(unseen)):
            rows = _scan(paths, {"key": pl.String()}).select(pl.col("key").hash(), name)
            self._seen = self._seen.vstack(rows.collect())
        return self._seen.join(pl.DataFrame({"key": keys.hash(), "wanted": keys}), on="key")

    def _intact_batches(self, names: list[str]) -> Iterator[list[Path]]:
        """Yields the paths of the named chunks in batches, and sets damaged chunks aside."""
        for start in range(0, len(names), AT_ONCE):
            paths = [self.folder / name for name in names[start : start + AT_ONCE]]
            intact = [path for path in paths if _check_or_set_aside(path)]
            if intact:
                yield intact


def rewrite(chunk: Path, rows: pl.DataFrame) -> None:
    """Replaces a chunk with one of these rows, which keeps its time and so its precedence."""
    if rows.height:
        _write(rows, chunk.parent, chunk.name.partition("-")[0])
    chunk.unlink()


def _write(rows: pl.DataFrame, folder: Path, timestamp: str) -> None:
    content = to_parquet(rows)
    write_bytes(folder / f"{timestamp}-{sha256(content).hexdigest()}.parquet", content)


def is_intact(chunk: Path) -> bool:
    """Tells whether a chunk's content has the checksum that is in its name."""
    return chunk.stem.endswith(f"-{file_digest(chunk)}")


def _check_or_set_aside(path: Path) -> bool:
    """Tells whether a chunk is intact. A damaged one is renamed, with a warning."""
    try:
        if is_intact(path):
            return True
    except FileNotFoundError:
        return False  # Another job has just set it aside.
    say(f"Warning: {path} is damaged. It is set aside, and what it held is made again.")
    with suppress(OSError):
        path.rename(path.with_suffix(".damaged"))
    return False


def _scan(paths: list[Path], schema: dict[str, pl.DataType]) -> pl.LazyFrame:
    """Scans chunks for the schema's columns, and adds each row's path as the column `chunk`.

    A chunk may be older or newer than some column, so absent columns are null and others ignored.
    """
    return pl.scan_parquet(
        paths,
        schema=schema,
        missing_columns="insert",
        extra_columns="ignore",
        glob=False,
        hive_partitioning=False,
        include_file_paths="chunk",
    )
