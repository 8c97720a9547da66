"""What a worker runs in the embedder's own environment, to compute vectors and landmarks."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.core.devices import cpu_count, wants_gpu
from faceprobe.core.images import UnreadableImage, load_hashed_image
from faceprobe.core.progress import say
from faceprobe.embedding.embedder import EditedImages, Embedder, embed_in_parts
from faceprobe.embedding.store import LANDMARK_COLUMNS, VECTORS, Weights
from faceprobe.tables.chunks import Chunks


@dataclass(frozen=True)
class EmbeddingTask:
    weights: Weights
    folder: Path  # The weights are here.
    device: str
    root: Path
    images: list[str]
    store: Path
    edited: EditedImages | None = None
    aligned: bool = False  # Whether images of ArcFace's own size are crops, to take as they are.


def compute_vectors(task: EmbeddingTask) -> None:
    """Embeds the task's images, and adds their rows to the vector store a part at a time."""
    gpu = wants_gpu(task.device)
    say(f"Embedding on the {'GPU' if gpu else 'CPU'}.")
    embedder = _load_embedder(task, gpu)
    for part in embed_in_parts(embedder, task.root, task.images, cpu_count(), task.edited):
        Chunks(task.store, VECTORS).add(part.drop("image").drop_nulls("key"))


def compute_landmarks(
    store: Path, images: dict[str, Path], pack: Path, outlines: bool, aligned: bool, threads: int
) -> None:
    """Finds the landmarks of the images, which are given by their SHA-256, and stores them.

    It always runs on the CPU, so that an edit does not depend on the device.
    """
    from faceprobe.embedding.arcface import Outliner

    outliner = Outliner(pack, outlines, aligned)

    def landmark_row(key: str) -> dict[str, Any]:
        row: dict[str, Any] = {"key": key, "was_read": True}
        with suppress(UnreadableImage):  # The stage that edits the image reports it.
            row |= outliner.points(load_hashed_image(images[key], key))
        return row

    with ThreadPoolExecutor(threads) as pool:
        rows = list(pool.map(landmark_row, images))
    Chunks(store, LANDMARK_COLUMNS).add(pl.DataFrame(rows, LANDMARK_COLUMNS))


def _load_embedder(task: EmbeddingTask, gpu: bool) -> Embedder:
    if task.weights.model == "arcface":
        from faceprobe.embedding.arcface import ArcFace

        return ArcFace(task.folder, gpu, task.aligned)
    from faceprobe.embedding.dinov2 import Dinov2

    return Dinov2(task.folder, str(task.weights.checkpoint), gpu)
