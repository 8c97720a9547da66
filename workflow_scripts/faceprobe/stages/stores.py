"""The protocol of the six stores: answers, vectors, landmarks, edits, transplants and features."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

import polars as pl

from faceprobe.core.ownership import Removal
from faceprobe.embedding.store import edited_key
from faceprobe.tables import chunks

Result = TypeVar("Result")


@dataclass(frozen=True)
class Kept:
    """What the stores must keep. A purge removes all else."""

    images: set[str]  # By their digests.
    edits: pl.DataFrame  # Each edited image's `file` and `landmarks`.
    folders: set[Path] | None = None  # Those of the embedders and models in use. None keeps all.

    @cached_property
    def edited(self) -> set[str]:
        return set(self.edits["file"].drop_nulls())

    @cached_property
    def vector_keys(self) -> set[str]:
        rows = self.edits.drop_nulls("file")["file", "landmarks"].rows()
        edited = {edited_key(file, points) for file, own in rows for points in (own, None)}
        return self.images | edited

    def has_folder(self, folder: Path) -> bool:
        return self.folders is None or folder in self.folders


class Store(ABC, Generic[Result]):
    """An instance stands for what one job needs of a store. The class stands for all it holds."""

    kind: ClassVar[str]

    @abstractmethod
    def missing(self) -> object:
        """Returns what the job needs and the store lacks. That is falsy if it lacks nothing."""

    @abstractmethod
    def compute(self) -> None:
        """Makes what is missing, and stores it."""

    @abstractmethod
    def read(self) -> Result:
        """Returns what the job needs."""

    @classmethod
    @abstractmethod
    def own_files(cls, work: Path) -> list[Path]:
        """Returns the files that this store has written in the work folder."""

    @classmethod
    @abstractmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        """Yields the removals, all of its own files, that would leave only what is kept."""


def keeping_rows(kind: str, chunk: Path, wanted: pl.Expr) -> Iterator[Removal]:
    """Yields the removal of a chunk's other rows. A damaged chunk goes whole."""

    def write_the_rest() -> None:
        chunks.rewrite(chunk, pl.read_parquet(chunk, glob=False).filter(wanted))

    marks = pl.Series([False])
    if chunks.is_intact(chunk):
        marks = pl.scan_parquet(chunk, glob=False).select(wanted).collect().to_series()
    if not marks.any():
        yield Removal(kind, chunk)
    elif not marks.all():
        yield Removal(kind, chunk, int((~marks).sum()), write_the_rest)


def is_among(column: pl.Expr, values: set[str]) -> pl.Expr:
    return column.is_in(pl.Series(list(values), dtype=pl.String).implode()).fill_null(False)
