"""Filling the store of features. It runs in the model's environment."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from faceprobe.config.models import Layout, Model
from faceprobe.core.progress import Progress
from faceprobe.inference.pictures import Known, Pictures
from faceprobe.inside.store import FEATURES, packed
from faceprobe.tables.chunks import Chunks

PART = 32  # Views that are stored together. A killed job loses no more.


class View(NamedTuple):
    """One image alone, or a pair."""

    key: str
    images: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    model: Model
    weights: Path
    image_root: Path
    edited: Known
    prompts: dict[Layout, str]  # The identity question, by layout.
    store: Path
    views: list[View]


def rehearse(model: Model, folder: Path) -> None:
    from faceprobe.inside import recorder  # It imports torch.

    recorder.rehearse(model, folder)


def fill_store(job: Job) -> None:
    from faceprobe.inference.node import require_node
    from faceprobe.inside.recorder import Recorder

    require_node(job.model)
    recorder, pictures = Recorder(job.model, job.weights), Pictures(job.image_root, job.edited)
    layout = "stitched" if recorder.takes_one_image else job.model.layout
    store = Chunks(job.store, FEATURES)
    progress = Progress(f"Looking inside {job.model.name}", len(job.views))
    for start in range(0, len(job.views), PART):
        rows = []
        for key, images in job.views[start : start + PART]:
            shown = pictures.shown(images, layout)
            if len(images) == 1:
                features = recorder.of_a_picture(shown[0])
            else:
                features = recorder.of_a_pair(shown, job.prompts[layout])
            rows.append(packed(key, features) | {"images": list(map(pictures.digest, images))})
        store.add(pl.DataFrame(rows, FEATURES))
        progress.advance(len(rows))
