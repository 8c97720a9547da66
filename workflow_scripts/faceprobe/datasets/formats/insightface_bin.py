"""InsightFace's .bin: a pickle of encoded images and of booleans. Pair k is images 2k and 2k + 1.

A pickle calls whatever it names. Here it gets only stand-ins, which unwrap bytes.
"""

import pickle
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.datasets.formats.rows import FOLDS, Row, numbered_blocks, table_of
from faceprobe.datasets.formats.unpacking import unpacked


def read_bin(path: Path, folder: Path) -> pl.DataFrame:
    images, labels = _contents(path)
    if len(images) != 2 * len(labels):
        raise UserError(
            f"{path} holds {len(images):,} images and {len(labels):,} labels, and needs two images "
            "for each label. Download it again."
        )
    if wrong := [number for number, label in enumerate(labels, 1) if label not in (0, 1)]:
        raise UserError(f"{path}, pair {wrong[0]}: its label is neither true nor false.")
    files = [unpacked(each, folder, f"{path}, pair {n // 2 + 1}") for n, each in enumerate(images)]
    table = table_of(list(map(Row, files[::2], files[1::2], map(bool, labels))), path)
    if table.height % FOLDS:
        return table
    return table.with_columns(fold=numbered_blocks(table.height, table.height // FOLDS))


def _contents(path: Path) -> tuple[list[bytes], list[object]]:
    within("bytes in a list that holds images", path.stat().st_size, path)
    with path.open("rb") as file:
        try:
            images, labels = _Unpickler(file, encoding="bytes").load()
            return [bytes(memoryview(each)) for each in images], list(labels)
        except Exception as error:  # A damaged pickle can raise anything.
            raise UserError(
                f"{path} is not InsightFace's list of images and labels: "
                f"{error or 'it is cut short'}. Download it again."
            ) from error


class _Array(bytearray):
    """Stands for numpy's arrays and their types."""

    def __init__(self, *_: object) -> None:
        super().__init__()

    def __setstate__(self, state: tuple[object, ...]) -> None:
        if isinstance(state[-1], bytes):
            self[:] = state[-1]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match module.partition(".")[0], name:
            case ("_codecs", "encode") | ("builtins" | "__builtin__", "bytes" | "bytearray"):
                return _as_bytes
            case "numpy", "_reconstruct" | "ndarray" | "dtype":
                return _Array
            case "numpy", "_frombuffer":
                return lambda content, *_: _as_bytes(content)
            case "numpy", "scalar":
                return lambda _, content: int.from_bytes(content, "little")
        raise pickle.UnpicklingError(f"it would run {module}.{name}, which was not allowed")


def _as_bytes(content: Any = b"", *_: object) -> bytes:
    return content.encode("latin-1") if isinstance(content, str) else bytes(memoryview(content))
