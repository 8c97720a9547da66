"""Lists that hold their images: Hugging Face's Parquet files and InsightFace's .bin."""

import io
import json
import pickle
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from PIL import Image
from pyarrow.parquet import ParquetFile

from faceprobe.core.digests import file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import files_named, keep_bytes
from faceprobe.core.limits import within
from faceprobe.datasets.formats.labelled import LABELS
from faceprobe.datasets.formats.rows import FOLDS, Row, numbered_blocks, table_of, with_named_people
from faceprobe.tables.columns import TEXT

HUB_PAIR_COLUMNS = ("pair", "img_0", "img_1")
HUB_PEOPLE_COLUMNS = ("label", "image")
ROWS_AT_ONCE = 256


def unpacked(content: bytes, folder: Path, where: str, name: str | None = None) -> str:
    """Writes an encoded image into `folder`, and returns the file's name.

    The name has a digest of the content, so an image that recurs in any list is one file.
    """
    try:
        kind = str(Image.open(io.BytesIO(content)).format).lower().replace("jpeg", "jpg")
    except Exception as error:  # Pillow's decoders share no class of error.
        raise UserError(f"{where}: this is not an image in a known format.") from error
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", Path(name or "").stem)[:100]
    prefix = f"{stem}-" if stem else ""
    file = folder / f"{prefix}{sha256(content).hexdigest()[:16]}.{kind}"
    keep_bytes(file, content)
    return file.name


def unpacked_files(work: Path) -> dict[Path, str]:
    """Returns each file that `unpacked` wrote, as its name vouches, with its digest."""
    files = files_named(work, "datasets/unpacked", r"(\w+-)?[0-9a-f]{16}\.\w+")
    digests = {path: file_digest(path) for path in files}
    return {path: digest for path, digest in digests.items() if path.stem.endswith(digest[:16])}


def read_hub_pairs(path: Path, folder: Path) -> pl.DataFrame:
    """Reads Hugging Face's Parquet files of pairs, and unpacks their images into `folder`."""
    rows, names = [], []
    for where, label, images in _hub_rows(path, HUB_PAIR_COLUMNS):
        if label.lower() not in LABELS:
            raise UserError(f"{where}: `pair` is {label!r}. It must be 1 for one person, or 0.")
        a, b = (_unpack_cell(image, folder, where) for image in images)
        rows.append(Row(a, b, LABELS[label.lower()]))
        names.append([image.get("path") for image in images])
    table = table_of(rows, path)
    return with_named_people(table, *pl.DataFrame(names, {"a": TEXT, "b": TEXT}, orient="row"))


def read_hub_people(path: Path, folder: Path) -> pl.DataFrame:
    """Unpacks Hugging Face's Parquet files of people into `folder`, and returns their manifest."""
    rows = []
    for where, label, [image] in _hub_rows(path, HUB_PEOPLE_COLUMNS):
        rows.append((_unpack_cell(image, folder, where), label))
    table = pl.DataFrame(rows, {"image": TEXT, "identity": TEXT}, orient="row")
    return table.unique(maintain_order=True)


def _hub_rows(path: Path, columns: tuple[str, ...]) -> Iterator[tuple[str, str, list[Any]]]:
    """Yields each row of a Parquet file or a folder of them: its place, its label and its images.

    The first of `columns` holds the label, and the others the images. The place is for errors.
    """
    files = sorted(path.glob("[!.]*.parquet")) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} holds no .parquet file. Name one, or the folder of a split's.")
    for file in files:
        try:
            yield from _file_rows(file, columns)
        except pa.ArrowException as error:
            raise UserError(f"{file} is not a readable Parquet file: {error}") from error


def _file_rows(file: Path, columns: tuple[str, ...]) -> Iterator[tuple[str, str, list[Any]]]:
    """Yields each row's place, label and images. A class's number is replaced by its name."""
    label_column, *image_columns = columns
    with file.open("rb") as opened, ParquetFile(opened) as parquet:
        within("rows in a table", parquet.metadata.num_rows, file)
        _require_columns(file, parquet.schema_arrow.names, columns)
        names = _class_names(parquet, label_column)
        batches = parquet.iter_batches(ROWS_AT_ONCE, columns=list(columns))
        rows = (row for batch in batches for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            where = f"{file}, row {number}"
            label = row[label_column]
            if label is None or (names and label not in range(len(names))):
                raise UserError(f"{where}: `{label_column}` is {label}, which is no class.")
            images = [row.get(column) for column in image_columns]
            yield where, str(names[label] if names else label), images


def _require_columns(file: Path, present: list[str], required: tuple[str, ...]) -> None:
    if set(required) <= set(present):
        return
    hint = f"It needs {', '.join(required)}."
    if set(HUB_PEOPLE_COLUMNS) <= set(present):
        hint = "It holds people, and no pairs: name it in `dataset.root`, with `kind: huggingface`."
    elif set(HUB_PAIR_COLUMNS) <= set(present):
        hint = "It holds pairs: name it in `pairs.ready_made`, with `format: huggingface`."
    raise UserError(f"{file} has the columns {', '.join(present)}. {hint}")


def _class_names(parquet: Any, column: str) -> list[str] | None:
    """Returns the names that Hugging Face's metadata gives a column's classes, if it gives any."""
    described = json.loads((parquet.metadata.metadata or {}).get(b"huggingface", "{}"))
    names: list[str] | None = (
        described.get("info", {}).get("features", {}).get(column, {}).get("names")
    )
    return names


def _unpack_cell(image: object, folder: Path, where: str) -> str:
    """Writes the image of a Parquet cell into `folder`, and returns the file's name."""
    if not isinstance(image, dict) or not isinstance(image.get("bytes"), bytes):
        raise UserError(f"{where}: it holds no image's bytes. Use a file with its images embedded.")
    return unpacked(image["bytes"], folder, where, image.get("path"))


def read_bin(path: Path, folder: Path) -> pl.DataFrame:
    """Reads InsightFace's .bin, and unpacks its images into `folder`.

    The file is a pickle of encoded images and of booleans. Pair k has the images 2k and 2k + 1. The
    pairs get ten folds if they divide evenly.
    """
    images, labels = _unpickle_bin(path)
    if len(images) != 2 * len(labels):
        raise UserError(
            f"{path} holds {len(images):,} images and {len(labels):,} labels, and needs two images "
            "for each label. Download it again."
        )
    if wrong := [number for number, label in enumerate(labels, 1) if label not in (0, 1)]:
        raise UserError(f"{path}, pair {wrong[0]}: its label is neither true nor false.")
    files = [
        unpacked(image, folder, f"{path}, pair {index // 2 + 1}")
        for index, image in enumerate(images)
    ]
    table = table_of(list(map(Row, files[::2], files[1::2], map(bool, labels))), path)
    if table.height % FOLDS:
        return table
    return table.with_columns(fold=numbered_blocks(table.height, table.height // FOLDS))


def _unpickle_bin(path: Path) -> tuple[list[bytes], list[object]]:
    """Returns the encoded images and the labels of a .bin, without running any code in it."""
    within("bytes in a list that holds images", path.stat().st_size, path)
    with path.open("rb") as file:
        try:
            images, labels = _Unpickler(file, encoding="bytes").load()
            return [bytes(memoryview(image)) for image in images], list(labels)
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
    """A pickle calls whatever it names. This gives it only stand-ins, which unwrap bytes."""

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
