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

from faceprobe.core.atomic import write_bytes
from faceprobe.core.digests import file_digest
from faceprobe.core.ownership import or_partial
from faceprobe.core.progress import say
from faceprobe.tables.parquet import FORMAT_KEY, require_known_format, to_parquet

AT_ONCE = 50  # chunks
CHUNK_NAME = or_partial(r"\d{20}-[0-9a-f]{64}\.(?:parquet|damaged)")


class Chunks:
    def __init__(
        self, folder: Path, columns: Mapping[str, pl.DataType], void: pl.Expr | None = None
    ) -> None:
        """Rows for which `void` holds count as absent."""
        self.folder, self.columns, self.void = folder, dict(columns), void
        # A hash of each key seen so far, with its chunk. A million take 12 MB.
        self._seen = pl.DataFrame(schema={"key": pl.UInt64, "chunk": pl.Categorical})

    def names(self) -> list[str]:
        files = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208 - far faster
        return sorted(name for name in files if name[0].isdigit() and name.endswith(".parquet"))

    def add(self, rows: pl.DataFrame) -> None:
        _write(rows, self.folder, f"{time.time_ns():020}")

    def find(
        self, keys: pl.Series, columns: Iterable[str] | None = None, dated: bool = False
    ) -> pl.DataFrame:
        """One row for each of the keys that the store holds. Only their chunks are read whole.

        `dated` adds the day that each was `stored_on`, in UTC.
        """
        schema = {name: self.columns[name] for name in columns or self.columns}
        wanted = pl.col("key").is_in(keys.implode())
        written = pl.col("chunk").str.extract(r"(\d+)-\w+\.parquet$").cast(pl.Int64)
        kept = [*schema, *[written.cast(pl.Datetime("ns")).dt.date().alias("stored_on")] * dated]
        found = [pl.DataFrame(schema=schema | {"chunk": pl.String}).select(kept)]
        for paths in self._whole(self._chunks_with(keys)):
            for path in paths:
                require_known_format(pl.read_parquet_metadata(path).get(FORMAT_KEY), path)
            rows = _scan(paths, self.columns)
            if self.void is not None:
                rows = rows.remove(self.void)
            found.append(rows.select(kept).collect().filter(wanted))
        return pl.concat(found).unique("key", keep="first", maintain_order=True)

    def _chunks_with(self, keys: pl.Series) -> list[str]:
        unseen = set(self.names()) - set(self._seen["chunk"].unique())
        name = pl.col("chunk").str.extract(r"([^/]+)$").cast(pl.Categorical)
        for paths in self._whole(sorted(unseen)):
            rows = _scan(paths, {"key": pl.String()}).select(pl.col("key").hash(), name)
            self._seen = self._seen.vstack(rows.collect())
        holding = self._seen.filter(pl.col("key").is_in(keys.hash().implode()))
        return sorted(holding["chunk"].unique())

    def _whole(self, names: list[str]) -> Iterator[list[Path]]:
        """Those that are, some at a time."""
        for start in range(0, len(names), AT_ONCE):
            paths = [self.folder / name for name in names[start : start + AT_ONCE]]
            if whole := list(filter(_is_whole, paths)):
                yield whole


def rewrite(chunk: Path, rows: pl.DataFrame) -> None:
    """Put these in a chunk's place, with its turn among the others."""
    if rows.height:
        _write(rows, chunk.parent, chunk.name.partition("-")[0])
    chunk.unlink()


def _write(rows: pl.DataFrame, folder: Path, written: str) -> None:
    content = to_parquet(rows)
    write_bytes(folder / f"{written}-{sha256(content).hexdigest()}.parquet", content)


def is_intact(chunk: Path) -> bool:
    return chunk.stem.endswith(f"-{file_digest(chunk)}")


def _is_whole(path: Path) -> bool:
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
    """A chunk may be older or newer than some column."""
    return pl.scan_parquet(
        paths,
        schema=schema,
        missing_columns="insert",
        extra_columns="ignore",
        glob=False,
        hive_partitioning=False,
        include_file_paths="chunk",
    )
