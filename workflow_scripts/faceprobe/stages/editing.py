"""From pairs to their edited images."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.config.edits import Edit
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
from faceprobe.migrations import UNREAD_LANDMARKS
from faceprobe.stages.embedding import Images, fetch_weights
from faceprobe.stimuli.edits import Face
from faceprobe.stimuli.store import Source, edit_images, look_up
from faceprobe.stimuli.table import (
    NO_EDITS,
    discard_damaged,
    shown_pairs,
)
from faceprobe.tables.chunks import Chunks
from faceprobe.tables.columns import TEXT

MOST_THREADS = 4  # `faceprobe ask` may run on a login node. A job that needs more takes shards.

Wanted = tuple[str, str, Edit]  # A condition, an image and its edit.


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


def fill(pairs: pl.DataFrame, root: Path, study: Study, shard: int) -> None:
    """Makes the edits of one shard's images, which the store then has for `edit`."""
    if wanted := _wanted(pairs, study, shard):
        sources = _sources(_digests(wanted, root, study), root, study)
        edit_images((row[1:] for row in wanted), sources, study.stimuli, threads())


def lacks(pairs: pl.DataFrame, root: Path, study: Study, shard: int) -> bool:
    """Whether `fill` has anything to do."""
    digests = _digests(wanted := _wanted(pairs, study, shard), root, study)
    if lacks_landmarks(digests, study):
        return True
    sources = _sources(digests, root, study)
    return bool(look_up((row[1:] for row in wanted), sources, study.stimuli).lacking)


def _wanted(pairs: pl.DataFrame, study: Study, shard: int | None = None) -> list[Wanted]:
    sides = {"both": pl.concat(pairs["image_a", "image_b"]), "second": pairs["image_b"]}
    images = sides["both"].unique(maintain_order=True)
    own = set(images if shard is None else images[shard :: study.editing.shards])
    return [
        (name, image, each)
        for name, each in study.edits.items()
        for image in sides[each.apply_to].unique(maintain_order=True)
        if image in own
    ]


def _digests(wanted: list[Wanted], root: Path, study: Study) -> Images:
    return content_digests(root, sorted({image for _, image, _ in wanted}), study.work)


def _sources(digests: Images, root: Path, study: Study) -> dict[str, Source]:
    faces = faces_in(digests, root, study)
    return {
        image: Source(root / image, key, faces.get(key, Face(None, None)))
        for image, key in digests.items()
    }


def _edited(pairs: pl.DataFrame, root: Path, study: Study) -> pl.DataFrame:
    sources = _sources(_digests(wanted := _wanted(pairs, study), root, study), root, study)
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


def lacks_landmarks(images: Images, study: Study) -> bool:
    store = _landmark_store(study)
    return bool(store and lacking(store, images))


def _landmark_store(study: Study) -> Chunks | None:
    """None if no edit and no embedder needs landmarks."""
    if not (environments := editing_environments(study)):
        return None
    settings, version = study.embedding, environments[0].pins()["insightface"]
    weights, aligned = pack_digest(settings.pack, study.work), study.takes_as_aligned(settings)
    name = digest(landmarks.RECIPE, weights, study.needs_outlines, version, *["aligned"] * aligned)
    return Chunks(study.work / "landmarks" / name[:16], landmarks.LANDMARKS, UNREAD_LANDMARKS)


def faces_in(images: Images, root: Path, study: Study) -> dict[str | None, Face]:
    """By each image's digest. Those that the store lacks are found."""
    if not (store := _landmark_store(study)):
        return {}
    settings, outlines = study.embedding, study.needs_outlines
    aligned = study.takes_as_aligned(settings)
    if files := {key: root / image for key, image in lacking(store, images).items()}:
        if outlines:
            pack = pack_with_outlines(settings.pack, study.work)
        else:
            _, pack = fetch_weights(settings, study.work)
        arguments = store.folder, files, pack, outlines, aligned, threads()
        [environment] = editing_environments(study)
        workers.run(environment, partial(landmarks.fill_store, *arguments))
    keys = pl.Series(list(images.values()), dtype=TEXT)
    rows = store.find(keys, ["key", "landmarks", "outline"]).rows()
    return {
        key: Face(*(None if each is None else np.reshape(each, (-1, 2)) for each in points))
        for key, *points in rows
    }
