"""The store of faces' landmarks, by pack and image content. Its worker runs `fill_store`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.core.images import UnreadableImage, load_hashed_image
from faceprobe.tables.chunks import Chunks
from faceprobe.tables.columns import FLAG, TEXT

RECIPE = 1  # Raise this when a change to faceprobe alters an image's landmarks.
LANDMARKS: dict[str, pl.DataType] = {
    "key": TEXT,  # The SHA-256 of the image's file.
    "landmarks": pl.List(pl.Float32()),  # x and y of ArcFace's five. Null without a face.
    "outline": pl.List(pl.Float32()),  # Of the 106, if the store is of a pack that has them.
    "was_read": FLAG,  # Null in a row that may stand for a failed read.
}
OUTLINES_ARE_FOR = (
    "`controls.face_only`, `controls.transplant` and the edits `hide`, `keep` and `crop` need it. "
    "To do without the first, set `controls: {face_only: false}`."
)


def fill_store(
    store: Path, images: dict[str, Path], pack: Path, outlines: bool, aligned: bool, threads: int
) -> None:
    """Always on the CPU, so that an edit does not depend on the device."""
    from faceprobe.embedding.arcface import Outliner

    outliner = Outliner(pack, outlines, aligned)

    def row(key: str) -> dict[str, Any]:
        found = {"key": key, "was_read": True}
        with suppress(UnreadableImage):  # Editing says so.
            return found | outliner.points(load_hashed_image(images[key], key))
        return found

    with ThreadPoolExecutor(threads) as pool:
        Chunks(store, LANDMARKS).add(pl.DataFrame(list(pool.map(row, images)), LANDMARKS))
