"""The protocol of the six stores: answers, vectors, landmarks, edits, transplants and features."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

import polars as pl

from faceprobe.core.files import Removal
from faceprobe.embedding.store import edited_key
from faceprobe.tables import chunks

Result = TypeVar("Result")


@dataclass(frozen=True)
class Kept:
    """What the stores must keep. A purge removes all else."""

    images: set[str]  # The digests of the original images.
    edits: pl.DataFrame  # Each edited image's `file` and `landmarks`.
    folders: set[Path] | None = None  # The folders of embedders and models in use. None keeps all.

    @cached_property
    def edited(self) -> set[str]:
        """The digests of the edited images to keep."""
        return set(self.edits["file"].drop_nulls())

    @cached_property
    def vector_keys(self) -> set[str]:
        """The keys of the vectors to keep, for the original images and the edited ones."""
        rows = self.edits.drop_nulls("file")["file", "landmarks"].rows()
        keys = set(self.images)
        for file, landmarks in rows:
            # ArcFace's key has the landmarks in it, and DINOv2's does not.
            keys |= {edited_key(file, landmarks), edited_key(file, None)}
        return keys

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
        """Yields the removals that would leave only what is kept. They touch only its own files."""


def keeping_rows(kind: str, chunk: Path, wanted: pl.Expr) -> Iterator[Removal]:
    """Yields the removal of a chunk's unwanted rows, if it has any.

    The whole chunk is removed if it is damaged, or if none of its rows is wanted.
    """

    def rewrite_with_wanted_rows() -> None:
        chunks.rewrite(chunk, pl.read_parquet(chunk, glob=False).filter(wanted))

    is_wanted = pl.Series([False])
    if chunks.is_intact(chunk):
        is_wanted = pl.scan_parquet(chunk, glob=False).select(wanted).collect().to_series()
    if not is_wanted.any():
        yield Removal(kind, chunk)
    elif not is_wanted.all():
        yield Removal(kind, chunk, int((~is_wanted).sum()), rewrite_with_wanted_rows)


def is_among(column: pl.Expr, values: set[str]) -> pl.Expr:
    return column.is_in(pl.Series(list(values), dtype=pl.String).implode()).fill_null(False)
