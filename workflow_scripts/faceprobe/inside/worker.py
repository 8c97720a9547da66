"""Fills the store of features. This worker runs in the model's environment."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from faceprobe.config.models import Layout, Model
from faceprobe.core.progress import Progress
from faceprobe.inference.pictures import EditedImageDigests, Pictures
from faceprobe.inside.store import FEATURES, packed
from faceprobe.tables.chunks import Chunks

VIEWS_PER_CHUNK = 32  # A killed job loses no more than these.


class View(NamedTuple):
    """One image alone, or a pair, with the key under which its features are stored."""

    key: str
    images: tuple[str, ...]


@dataclass(frozen=True)
class RecordingTask:
    """All that a worker needs to record one model's activations on some views."""

    model: Model
    weights: Path
    image_root: Path
    edited: EditedImageDigests
    prompts: dict[Layout, str]  # Each layout has its own wording of the identity question.
    store: Path
    views: list[View]


def rehearse(model: Model, folder: Path) -> None:
    """Raises if the model's activations cannot be recorded. It needs no weights."""
    from faceprobe.inside import recorder  # It imports torch.

    recorder.rehearse(model, folder)


def record_activations(task: RecordingTask) -> None:
    """Loads the model, and stores the features of the task's views, a chunk at a time."""
    from faceprobe.inference.node import require_node
    from faceprobe.inside.recorder import Recorder

    require_node(task.model)
    recorder = Recorder(task.model, task.weights)
    pictures = Pictures(task.image_root, task.edited)
    layout = "stitched" if recorder.takes_one_image else task.model.layout
    store = Chunks(task.store, FEATURES)
    progress = Progress(f"Looking inside {task.model.name}", len(task.views))
    for start in range(0, len(task.views), VIEWS_PER_CHUNK):
        rows = []
        for key, images in task.views[start : start + VIEWS_PER_CHUNK]:
            shown = pictures.shown(images, layout)
            if len(images) == 1:
                features = recorder.of_a_picture(shown[0])
            else:
                features = recorder.of_a_pair(shown, task.prompts[layout])
            rows.append(packed(key, features) | {"images": list(map(pictures.digest, images))})
        store.add(pl.DataFrame(rows, FEATURES))
        progress.advance(len(rows))
