"""From pairs to their edited images."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.embedding import landmarks
from faceprobe.embedding.devices import cpu_count
from faceprobe.embedding.packs import pack_digest, pack_with_outlines
from faceprobe.embedding.store import lacking
from faceprobe.environments import workers
from faceprobe.environments.pinned import editing_environments
from faceprobe.stages.embedding import Images, fetch_weights
from faceprobe.stimuli.edits import Face
from faceprobe.stimuli.store import Source, edit_images
from faceprobe.stimuli.table import (
    NO_EDITS,
    discard_damaged,
    shown_pairs,
)
from faceprobe.tables.chunks import Chunks
from faceprobe.tables.columns import TEXT

MOST_THREADS = 4  # It runs on a login node.


def threads() -> int:
    return min(cpu_count(), MOST_THREADS)


def edit(pairs: pl.DataFrame, root: Path, study: Study) -> pl.DataFrame:
    """The table of edits. What the store lacks is made."""
    return undamaged(partial(_edited, pairs, root, study), study) if study.edits else NO_EDITS


def undamaged(make: Callable[[], pl.DataFrame], study: Study) -> pl.DataFrame:
    """`make` takes any file that it finds in the store, and makes those that it does not."""
    started = time.time()
    table = make()
    return make() if discard_damaged(table, study, made_since=started) else table


def _edited(pairs: pl.DataFrame, root: Path, study: Study) -> pl.DataFrame:
    sides = {"both": pl.concat(pairs["image_a", "image_b"]), "second": pairs["image_b"]}
    wanted = [
        (name, image, each)
        for name, each in study.edits.items()
        for image in sides[each.apply_to].unique(maintain_order=True)
    ]
    digests = content_digests(root, sorted({image for _, image, _ in wanted}), study.work)
    faces = faces_in(digests, root, study)
    sources = {
        image: Source(root / image, key, faces.get(key, Face(None, None)))
        for image, key in digests.items()
    }
    made = edit_images((row[1:] for row in wanted), sources, study.stimuli, threads())
    names = pl.DataFrame([row[:2] for row in wanted], ["condition", "image"], orient="row")
    table = pl.concat([NO_EDITS, names.hstack(made)], how="diagonal")
    left = shown_pairs(pairs, table, study)["condition"]
    if emptied := [name for name in study.edits if name not in left]:
        image, problem = table.filter(pl.col("file").is_null(), condition=emptied[0])[
            "image", "problem"
        ].row(0)
        raise UserError(
            f"No pair can be edited for the condition {emptied[0]}. Of {image}: {problem}. "
            "Change that condition, or turn it off."
        )
    return table


def faces_in(images: Images, root: Path, study: Study) -> dict[str | None, Face]:
    """By each image's digest. There are none if no edit and no embedder needs them."""
    settings, outlines = study.embedding, study.needs_outlines
    if not (environments := editing_environments(study)):
        return {}
    [environment] = environments
    version = environment.pins()["insightface"]
    weights, aligned = pack_digest(settings.pack, study.work), study.takes_as_aligned(settings)
    name = digest(landmarks.RECIPE, weights, outlines, version, *["aligned"] * aligned)
    store = Chunks(study.work / "landmarks" / name[:16], landmarks.LANDMARKS)
    if files := {key: root / image for key, image in lacking(store, images).items()}:
        if outlines:
            pack = pack_with_outlines(settings.pack, study.work)
        else:
            _, pack = fetch_weights(settings, study.work)
        arguments = store.folder, files, pack, outlines, aligned, threads()
        workers.run(environment, partial(landmarks.fill_store, *arguments))
    rows = store.find(pl.Series(list(images.values()), dtype=TEXT)).rows()
    return {
        key: Face(*(None if each is None else np.reshape(each, (-1, 2)) for each in points))
        for key, *points in rows
    }
