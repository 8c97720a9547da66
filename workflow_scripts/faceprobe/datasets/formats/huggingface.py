"""Hugging Face's Parquet files, which hold their images: of pairs, or of people."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.datasets.formats.labelled import LABELS
from faceprobe.datasets.formats.rows import Row, table_of, with_named_people
from faceprobe.datasets.formats.unpacking import unpacked
from faceprobe.tables.columns import TEXT

OF_PAIRS, OF_PEOPLE = ("pair", "img_0", "img_1"), ("label", "image")
ROWS_AT_ONCE = 256


def read_hub_pairs(path: Path, folder: Path) -> pl.DataFrame:
    rows, names = [], []
    for where, label, images in _rows(path, OF_PAIRS):
        if label.lower() not in LABELS:
            raise UserError(f"{where}: `pair` is {label!r}. It must be 1 for one person, or 0.")
        a, b = (_file(image, folder, where) for image in images)
        rows.append(Row(a, b, LABELS[label.lower()]))
        names.append([image.get("path") for image in images])
    table = table_of(rows, path)
    return with_named_people(table, *pl.DataFrame(names, {"a": TEXT, "b": TEXT}, orient="row"))


def read_hub_people(path: Path, folder: Path) -> pl.DataFrame:
    """A manifest."""
    rows = [(_file(image, folder, at), label) for at, label, [image] in _rows(path, OF_PEOPLE)]
    table = pl.DataFrame(rows, {"image": TEXT, "identity": TEXT}, orient="row")
    return table.unique(maintain_order=True)


def _rows(path: Path, columns: tuple[str, ...]) -> Iterator[tuple[str, str, list[Any]]]:
    """Of a file, or of all in a folder: where each row is, its class's name, and its images."""
    if not (files := sorted(path.glob("[!.]*.parquet")) if path.is_dir() else [path]):
        raise UserError(f"{path} holds no .parquet file. Name one, or the folder of a split's.")
    for file in files:
        try:
            with file.open("rb") as opened, ParquetFile(opened) as parquet:
                within("rows in a table", parquet.metadata.num_rows, file)
                _require_columns(file, parquet.schema_arrow.names, columns)
                names = _class_names(parquet, columns[0])
                batches = parquet.iter_batches(ROWS_AT_ONCE, columns=list(columns))
                for number, row in enumerate((r for b in batches for r in b.to_pylist()), 1):
                    label, where = row[columns[0]], f"{file}, row {number}"
                    if label is None or (names and label not in range(len(names))):
                        raise UserError(f"{where}: `{columns[0]}` is {label}, which is no class.")
                    yield where, str(names[label] if names else label), [*map(row.get, columns[1:])]
        except pa.ArrowException as error:
            raise UserError(f"{file} is not a readable Parquet file: {error}") from error


def _require_columns(file: Path, found: list[str], columns: tuple[str, ...]) -> None:
    if set(columns) <= set(found):
        return
    hint = f"It needs {', '.join(columns)}."
    if set(OF_PEOPLE) <= set(found):
        hint = "It holds people, and no pairs: name it in `dataset.root`, with `kind: huggingface`."
    elif set(OF_PAIRS) <= set(found):
        hint = "It holds pairs: name it in `pairs.ready_made`, with `format: huggingface`."
    raise UserError(f"{file} has the columns {', '.join(found)}. {hint}")


def _class_names(parquet: Any, column: str) -> list[str] | None:
    described = json.loads((parquet.metadata.metadata or {}).get(b"huggingface", "{}"))
    names: list[str] | None = (
        described.get("info", {}).get("features", {}).get(column, {}).get("names")
    )
    return names


def _file(image: object, folder: Path, where: str) -> str:
    if not isinstance(image, dict) or not isinstance(image.get("bytes"), bytes):
        raise UserError(f"{where}: it holds no image's bytes. Use a file with its images embedded.")
    return unpacked(image["bytes"], folder, where, image.get("path"))
