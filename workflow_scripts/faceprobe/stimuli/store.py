"""The store of edited images, which all studies share. Each is a PNG file named by its pixels."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from faceprobe.config.edits import Edit
from faceprobe.core.atomic import read_json, write_bytes, write_json
from faceprobe.core.digests import digest
from faceprobe.core.images import UnreadableImage, load_hashed_image, pixel_digest
from faceprobe.core.progress import Progress
from faceprobe.embedding.vectors import Floats
from faceprobe.migrations import UNREAD_EDITS
from faceprobe.stimuli.edits import CannotEdit, Face, Pixels, edited
from faceprobe.stimuli.png import to_png
from faceprobe.stimuli.table import MADE, edited_file
from faceprobe.tables.chunks import Chunks
from faceprobe.tables.columns import TEXT

RECIPE = 1  # Raise this when a change to faceprobe alters an edit's pixels or its landmarks.
PART = 64  # Images whose edits are recorded together.

Row = dict[str, Any]


class Source(NamedTuple):
    path: Path
    digest: str | None  # None if it cannot be opened.
    face: Face


class LookedUp(NamedTuple):
    keys: pl.Series
    stored: pl.DataFrame
    lacking: dict[str, dict[str, Edit]]  # By image, and then by key.


def look_up(
    wanted: Iterable[tuple[str, Edit]], sources: Mapping[str, Source], folder: Path
) -> LookedUp:
    keyed = [(_key(sources[image], edit), image, edit) for image, edit in wanted]
    keys = pl.Series("key", [key for key, _, _ in keyed], TEXT)
    known = dict((stored := _index(folder).find(keys))["key", "file"].rows())
    lacking: dict[str, dict[str, Edit]] = {}
    for key, image, edit in keyed:
        if key not in known or (known[key] and not edited_file(folder, known[key]).exists()):
            lacking.setdefault(image, {})[key] = edit
    return LookedUp(keys, stored, lacking)


def edit_images(
    wanted: Iterable[tuple[str, Edit]], sources: Mapping[str, Source], folder: Path, threads: int
) -> pl.DataFrame:
    """A row of MADE for each image and edit. Only those that the store lacks are made."""
    index, (keys, before, lacking) = _index(folder), look_up(wanted, sources, folder)
    images, made = list(lacking), []
    progress = Progress("Editing", len(images))
    with ThreadPoolExecutor(threads) as pool:
        for part in (images[start : start + PART] for start in range(0, len(images), PART)):
            rows = pool.map(lambda image: _made(sources[image], lacking[image], folder), part)
            made.append(pl.DataFrame(list(chain(*rows)), index.columns))
            index.add(made[-1])
            progress.advance(len(part))
    # A lost file may be made again a little differently, by a later library.
    found = pl.concat([*made, before]).unique("key", keep="first")
    return keys.to_frame().join(found, on="key", how="left", maintain_order="left").drop("key")


def _index(folder: Path) -> Chunks:
    return Chunks(folder / "index", {"key": TEXT} | MADE, UNREAD_EDITS)


def _key(source: Source, edit: Edit) -> str:
    points = [None if each is None else each.tolist() for each in source.face]
    steps = edit.steps
    if function := edit.custom:
        steps["custom"] = [function.digest, function.name]
        if function.returns:
            steps["custom"].append(function.returns)
    return digest(RECIPE, source.digest, steps, points[: 1 + edit.needs_outlines])


def _made(source: Source, edits: Mapping[str, Edit], folder: Path) -> list[Row]:
    if not source.digest:
        return [{"key": key, "problem": "unreadable: it cannot be opened"} for key in edits]
    try:
        pixels = np.asarray(load_hashed_image(source.path, source.digest))
    except UnreadableImage as error:
        return [{"key": key, "problem": f"unreadable: {error.cause}"} for key in edits]
    return [{"key": key} | _one(pixels, source.face, edit, folder) for key, edit in edits.items()]


def _one(pixels: Pixels, face: Face, edit: Edit, folder: Path) -> Row:
    try:
        pixels, landmarks = edited(pixels, face, edit)
    except CannotEdit as error:
        return {"problem": str(error)}
    return stored(pixels, landmarks, folder)


def recalled(key: str, folder: Path) -> list[Row]:
    """A transplant's rows. There are none unless they and their files are stored."""
    rows: list[Row] = read_json(_record(key, folder)).get("rows", [])
    is_whole = all(edited_file(folder, row["file"]).exists() for row in rows if "file" in row)
    return rows if is_whole else []


def remembered(key: str, make: Callable[[], Iterable[Row]], folder: Path) -> list[Row]:
    """The rows that `make` gives, which is called only if they are not `recalled`."""
    if not (rows := recalled(key, folder)):
        write_json(_record(key, folder), {"format": 1, "rows": (rows := list(make()))})
    return rows


def _record(key: str, folder: Path) -> Path:
    return folder / "transplants" / f"{key}.json"


def stored(pixels: Pixels, landmarks: Floats | None, folder: Path) -> Row:
    """Its row of MADE."""
    file = pixel_digest(pixels)
    write_bytes(edited_file(folder, file), to_png(pixels))
    points = None if landmarks is None else landmarks.ravel().tolist()
    return {"file": file, "width": pixels.shape[1], "height": pixels.shape[0], "landmarks": points}
