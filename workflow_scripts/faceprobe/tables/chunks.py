"""A store: a folder of immutable, checksummed Parquet chunks, whose rows are found by their `key`.

A chunk is named TIME-SHA256.parquet and appears by atomic rename, so jobs can share the folder
over NFS with no lock. Where several chunks hold one key, the first by name decides.
"""

import io
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import polars as pl

from faceprobe.core.atomic import write_bytes
from faceprobe.core.progress import say
from faceprobe.tables.index import Index
from faceprobe.tables.parquet import FORMAT_KEY, require_known_format, to_parquet


class Chunks:
    def __init__(self, folder: Path, columns: Mapping[str, pl.DataType]) -> None:
        self.folder, self.columns = folder, dict(columns)

    def names(self) -> list[str]:
        files = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208 - far faster
        return sorted(name for name in files if name[0].isdigit() and name.endswith(".parquet"))

    def add(self, rows: pl.DataFrame) -> None:
        content = to_parquet(rows)
        name = f"{time.time_ns():020}-{sha256(content).hexdigest()}.parquet"
        write_bytes(self.folder / name, content)

    def find(self, keys: pl.Series, columns: Iterable[str] | None = None) -> pl.DataFrame:
        """One row for each of the keys that the store holds. Only their chunks are read."""
        schema = {name: self.columns[name] for name in columns or self.columns}
        names = Index(self.folder / "index.npy", self.names(), self._keys).chunks_with(keys)
        found = [pl.DataFrame(schema=schema)]
        for path, content in self._whole(names):
            version = pl.read_parquet_metadata(io.BytesIO(content)).get(FORMAT_KEY)
            require_known_format(version, path)
            chunk = pl.scan_parquet(io.BytesIO(content)).select(
                pl.selectors.by_name(*schema, require_all=False)
            )
            found.append(chunk.filter(pl.col("key").is_in(keys.implode())).collect())
        return pl.concat(found, how="diagonal").unique("key", keep="first", maintain_order=True)

    def _keys(self, names: list[str]) -> pl.DataFrame:
        """Each `key` in these chunks, with the name of its `chunk`."""
        schema = {"key": pl.String}
        if not (paths := [path for path, _ in self._whole(names)]):
            return pl.DataFrame(schema=schema | {"chunk": pl.String})
        keys = pl.scan_parquet(
            paths, schema=schema, extra_columns="ignore", glob=False, include_file_paths="chunk"
        )
        return keys.with_columns(pl.col("chunk").str.split("/").list.last()).collect()

    def _whole(self, names: Iterable[str]) -> Iterator[tuple[Path, bytes]]:
        for path in (self.folder / name for name in names):
            try:
                content = path.read_bytes()
            except FileNotFoundError:
                continue  # Another job has just set it aside.
            if path.stem.endswith(f"-{sha256(content).hexdigest()}"):
                yield path, content
            else:
                say(f"Warning: {path} is damaged. It is set aside, and what it held is made again.")
                with suppress(OSError):
                    path.rename(path.with_suffix(".damaged"))
