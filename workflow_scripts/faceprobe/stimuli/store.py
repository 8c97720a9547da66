"""The store of edited images, which all studies share. Each is a PNG file named by its pixels."""

import io
import struct
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from isal import isal_zlib
from PIL.PngImagePlugin import putchunk

from faceprobe.config.edits import Edit
from faceprobe.core.digests import digest
from faceprobe.core.files import read_json, write_bytes, write_json
from faceprobe.core.images import UnreadableImage, load_hashed_image, pixel_digest
from faceprobe.core.progress import Progress
from faceprobe.embedding.vectors import Floats
from faceprobe.migrations.tables import UNREAD_EDITS
from faceprobe.stimuli.edits import CannotEdit, Face, Pixels, apply_edit
from faceprobe.stimuli.table import RESULT_COLUMNS, edited_file
from faceprobe.tables.chunks import Chunks
from faceprobe.tables.columns import TEXT

RECIPE = 1  # Raise this when a change to faceprobe alters an edit's pixels or its landmarks.
BATCH_SIZE = 64  # The number of images whose edits are recorded together.
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_GREY, PNG_COLOUR = 0, 2
PNG_UP_FILTER = 2  # The filter that stores each row less the one above it.

Row = dict[str, Any]


class SourceImage(NamedTuple):
    path: Path
    digest: str | None  # None if the file cannot be opened.
    face: Face


class EditLookup(NamedTuple):
    keys: pl.Series  # The key of each wanted edit, in order.
    stored: pl.DataFrame  # The rows of the store's index that have those keys.
    misses: dict[str, dict[str, Edit]]  # The edits that must be made, by image and then by key.


def look_up_edits(
    wanted: Iterable[tuple[str, Edit]], sources: Mapping[str, SourceImage], folder: Path
) -> EditLookup:
    """Looks up each image and edit in the store. One whose file is gone counts as a miss."""
    keyed = [(_key(sources[image], edit), image, edit) for image, edit in wanted]
    keys = pl.Series("key", [key for key, _, _ in keyed], TEXT)
    stored_rows = _index(folder).find(keys)
    files = dict(stored_rows["key", "file"].rows())  # An edit that failed is stored with no file.
    misses: dict[str, dict[str, Edit]] = {}
    for key, image, edit in keyed:
        if key not in files or (files[key] and not edited_file(folder, files[key]).exists()):
            misses.setdefault(image, {})[key] = edit
    return EditLookup(keys, stored_rows, misses)


def edit_images(
    wanted: Iterable[tuple[str, Edit]],
    sources: Mapping[str, SourceImage],
    folder: Path,
    threads: int,
) -> pl.DataFrame:
    """Makes the edits that the store lacks, and returns the result of each wanted one, in order."""
    index = _index(folder)
    keys, stored_rows, misses = look_up_edits(wanted, sources, folder)
    images = list(misses)
    new_tables = []
    progress = Progress("Editing", len(images))
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(images), BATCH_SIZE):
            batch = images[start : start + BATCH_SIZE]
            rows = pool.map(lambda image: _make_edits(sources[image], misses[image], folder), batch)
            table = pl.DataFrame(list(chain(*rows)), index.columns)
            index.add(table)
            new_tables.append(table)
            progress.advance(len(batch))
    # A new row wins, since a later library may make a lost file again a little differently.
    results = pl.concat([*new_tables, stored_rows]).unique("key", keep="first")
    return keys.to_frame().join(results, on="key", how="left", maintain_order="left").drop("key")


def _index(folder: Path) -> Chunks:
    return Chunks(folder / "index", {"key": TEXT} | RESULT_COLUMNS, UNREAD_EDITS)


def _key(source: SourceImage, edit: Edit) -> str:
    """Returns an edit's key: a digest of the image, the steps and the landmarks that they use."""
    steps = edit.steps
    if function := edit.custom:
        steps["custom"] = [function.digest, function.name]
        if function.returns:
            steps["custom"].append(function.returns)
    used_points = [source.face.landmarks]
    if edit.reads_outline:
        used_points.append(source.face.outline)
    as_lists = [None if points is None else points.tolist() for points in used_points]
    return digest(RECIPE, source.digest, steps, as_lists)


def _make_edits(source: SourceImage, edits: Mapping[str, Edit], folder: Path) -> list[Row]:
    """Makes and stores an image's edits, which are given by key, and returns a row for each."""
    if not source.digest:
        return [{"key": key, "problem": "unreadable: it cannot be opened"} for key in edits]
    try:
        pixels = np.asarray(load_hashed_image(source.path, source.digest))
    except UnreadableImage as error:
        return [{"key": key, "problem": f"unreadable: {error.cause}"} for key in edits]
    return [
        {"key": key} | _make_edit(pixels, source.face, edit, folder) for key, edit in edits.items()
    ]


def _make_edit(pixels: Pixels, face: Face, edit: Edit, folder: Path) -> Row:
    """Makes and stores one edit, and returns its row. A failed edit has a `problem` there."""
    try:
        pixels, landmarks = apply_edit(pixels, face, edit)
    except CannotEdit as error:
        return {"problem": str(error)}
    return store_image(pixels, landmarks, folder)


def load_transplant(key: str, folder: Path) -> list[Row]:
    """Returns a transplant's stored rows, or none if they or any of their files are missing."""
    rows: list[Row] = read_json(_transplant_record(key, folder)).get("rows", [])
    is_whole = all(edited_file(folder, row["file"]).exists() for row in rows if "file" in row)
    return rows if is_whole else []


def load_or_make_transplant(key: str, make: Callable[[], Iterable[Row]], folder: Path) -> list[Row]:
    """Returns a transplant's rows from the store, or else calls `make` and stores its rows."""
    rows = load_transplant(key, folder)
    if not rows:
        rows = list(make())
        write_json(_transplant_record(key, folder), {"format": 1, "rows": rows})
    return rows


def _transplant_record(key: str, folder: Path) -> Path:
    return folder / "transplants" / f"{key}.json"


def store_image(pixels: Pixels, landmarks: Floats | None, folder: Path) -> Row:
    """Writes an edited image to the store, and returns its row for the table of edits."""
    file = pixel_digest(pixels)
    write_bytes(edited_file(folder, file), to_png(pixels))
    points = None if landmarks is None else landmarks.ravel().tolist()
    return {"file": file, "width": pixels.shape[1], "height": pixels.shape[0], "landmarks": points}


def to_png(pixels: Pixels) -> bytes:
    """Encodes an image as a PNG quickly. The encoder of OpenCV or Pillow would dominate an edit."""
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = PNG_UP_FILTER
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    file = io.BytesIO()
    file.write(PNG_SIGNATURE)
    colour_type = PNG_COLOUR if pixels.ndim == 3 else PNG_GREY
    putchunk(file, b"IHDR", struct.pack(">IIBBBBB", width, height, 8, colour_type, 0, 0, 0))
    putchunk(file, b"IDAT", isal_zlib.compress(filtered.data, 1))
    putchunk(file, b"IEND", b"")
    return file.getvalue()
