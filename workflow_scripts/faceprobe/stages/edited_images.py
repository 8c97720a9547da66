"""The stores that lead from pairs to their edited images: the faces' landmarks, and the edits."""

import time
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.config.edits import Edit
from faceprobe.config.study import Study
from faceprobe.core.contents import content_digests
from faceprobe.core.devices import cpu_count
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import Removal, files_named, or_partial
from faceprobe.embedding.packs import pack_digest, pack_with_outlines
from faceprobe.embedding.store import LANDMARK_COLUMNS, LANDMARK_RECIPE, cache_misses
from faceprobe.embedding.vectors import Floats
from faceprobe.embedding.worker import compute_landmarks
from faceprobe.environments import workers
from faceprobe.environments.pinned import editing_environments
from faceprobe.migrations.tables import UNREAD_LANDMARKS
from faceprobe.stages.embedding import Images, fetch_weights
from faceprobe.stages.stores import Kept, Store, is_among, keeping_rows
from faceprobe.stages.user_functions import sampled_edits
from faceprobe.stimuli.edits import Face
from faceprobe.stimuli.store import SourceImage, edit_images, look_up_edits
from faceprobe.stimuli.table import NO_EDITS, discard_damaged, shown_pairs
from faceprobe.tables.chunks import CHUNK_NAME, Chunks
from faceprobe.tables.columns import TEXT

PICTURE_NAME = or_partial(r"[0-9a-f]{64}\.png")
MOST_THREADS = 4  # `faceprobe ask` may run on a login node. A job that needs more takes shards.


def thread_count() -> int:
    return min(cpu_count(), MOST_THREADS)


class LandmarkStore(Store[dict[str | None, Face]]):
    kind = "landmarks"

    def __init__(self, images: Images, root: Path, study: Study) -> None:
        self.images = images
        self.root = root
        self.study = study
        self.chunks = _landmark_chunks(study)

    def missing(self) -> dict[str, str]:
        return cache_misses(self.chunks, self.images) if self.chunks else {}

    def compute(self) -> None:
        """Finds the landmarks of the images that lack them, by a worker in a pinned environment."""
        files = {key: self.root / image for key, image in self.missing().items()}
        if not (self.chunks and files):
            return
        study, settings = self.study, self.study.embedding
        if study.needs_outlines:
            pack = pack_with_outlines(settings.pack, study.work)
        else:
            _, pack = fetch_weights(settings, study.work)
        aligned = study.takes_as_aligned(settings)
        find_landmarks = partial(
            compute_landmarks,
            self.chunks.folder,
            files,
            pack,
            study.needs_outlines,
            aligned,
            thread_count(),
        )
        [environment] = editing_environments(study)
        workers.run(environment, find_landmarks)

    def read(self) -> dict[str | None, Face]:
        """Returns the faces by their images' digests. Any that are missing are found first."""
        if not self.chunks:
            return {}
        self.compute()
        keys = pl.Series(list(self.images.values()), dtype=TEXT)
        rows = self.chunks.find(keys, ["key", "landmarks", "outline"]).rows()
        return {
            key: Face(_as_points(landmarks), _as_points(outline))
            for key, landmarks, outline in rows
        }

    @classmethod
    def own_files(cls, work: Path) -> list[Path]:
        return files_named(work, "landmarks", f"[0-9a-f]{{16}}/{CHUNK_NAME}")

    @classmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        wanted = is_among(pl.col("key"), kept.images)
        for chunk in cls.own_files(work):
            yield from keeping_rows(cls.kind, chunk, wanted)


def _as_points(coordinates: list[float] | None) -> Floats | None:
    """Returns a flat list of coordinates as an array with a row of x and y for each point."""
    return None if coordinates is None else np.reshape(coordinates, (-1, 2))


def _landmark_chunks(study: Study) -> Chunks | None:
    """Returns the chunks that hold the study's landmarks, or None if nothing needs landmarks."""
    environments = editing_environments(study)
    if not environments:
        return None
    settings = study.embedding
    version = environments[0].pins()["insightface"]
    weights = pack_digest(settings.pack, study.work)
    aligned = ["aligned"] if study.takes_as_aligned(settings) else []
    name = digest(LANDMARK_RECIPE, weights, study.needs_outlines, version, *aligned)
    return Chunks(study.work / "landmarks" / name[:16], LANDMARK_COLUMNS, UNREAD_LANDMARKS)


class EditStore(Store[pl.DataFrame]):
    kind = "edits"

    def __init__(
        self,
        pairs: pl.DataFrame,
        root: Path,
        study: Study,
        shard: int | None = None,
        dataset: Images | None = None,
    ) -> None:
        """Takes the edits that the study's conditions make of these pairs' images, or one shard's.

        A user's own edit is tried on a sample of the `dataset`, or else of the pairs' images.
        """
        self.pairs = pairs
        self.root = root
        self.study = study
        self.wanted = _wanted_edits(pairs, study, shard)
        self.images = content_digests(root, sorted(set(self.wanted["image"])), study.work)
        self.dataset = dataset or self.images
        self.landmarks = LandmarkStore(self.images, root, study)

    def missing(self) -> dict[str, str] | dict[str, dict[str, Edit]]:
        """Returns the images that lack landmarks or, if none do, the edits that are not stored.

        The landmarks come first because an edit's key cannot be computed without them.
        """
        if landmarks := self.landmarks.missing():
            return landmarks
        return look_up_edits(self._edits, self._sources, self.study.stimuli).misses

    def compute(self) -> None:
        self._make_missing()

    def read(self) -> pl.DataFrame:
        """Returns the table of edits. Any that are missing or damaged are made first."""
        return remake_if_damaged(self._table, self.study) if self.study.edits else NO_EDITS

    @classmethod
    def own_files(cls, work: Path) -> list[Path]:
        return files_named(work, "stimuli", f"index/{CHUNK_NAME}|[0-9a-f]{{2}}/{PICTURE_NAME}")

    @classmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        """Yields the removals of the edited images that are not kept, and of their index rows."""
        wanted = is_among(pl.col("file"), kept.edited)
        for path in cls.own_files(work):
            if path.parent.name == "index":
                yield from keeping_rows(cls.kind, path, wanted)
            elif path.stem not in kept.edited:
                yield Removal(cls.kind, path)

    @cached_property
    def _edits(self) -> list[tuple[str, Edit]]:
        """Lists each wanted image with its edit, in the order of `wanted`."""
        edits = sampled_edits(self.study, self.root, self.dataset)
        return [(image, edits[condition]) for condition, image in self.wanted.rows()]

    @cached_property
    def _sources(self) -> dict[str, SourceImage]:
        faces = self.landmarks.read()
        return {
            image: SourceImage(self.root / image, key, faces.get(key, Face(None, None)))
            for image, key in self.images.items()
        }

    def _make_missing(self) -> pl.DataFrame:
        return edit_images(self._edits, self._sources, self.study.stimuli, thread_count())

    def _table(self) -> pl.DataFrame:
        """Returns the table of edits, or raises a UserError if a condition is left with no pair."""
        table = pl.concat([NO_EDITS, self.wanted.hstack(self._make_missing())], how="diagonal")
        conditions_with_pairs = shown_pairs(self.pairs, table, self.study)["condition"]
        if emptied := [name for name in self.study.edits if name not in conditions_with_pairs]:
            failed = table.filter(pl.col("file").is_null(), condition=emptied[0])
            image, problem = failed["image", "problem"].row(0)
            raise UserError(
                f"No pair can be edited for the condition {emptied[0]}. Of {image}: {problem}. "
                "Change that condition, or turn it off."
            )
        return table


def remake_if_damaged(make: Callable[[], pl.DataFrame], study: Study) -> pl.DataFrame:
    """Returns the table of edits that `make` gives, calling it again if any file was damaged.

    `make` trusts the files that it finds in the store, so the damaged ones are deleted in between.
    """
    started = time.time()
    table = make()
    return make() if discard_damaged(table, study, made_since=started) else table


def _wanted_edits(pairs: pl.DataFrame, study: Study, shard: int | None) -> pl.DataFrame:
    """Returns each `condition` with each `image` of the shard that it edits."""
    images_to_edit = {"both": pl.concat(pairs["image_a", "image_b"]), "second": pairs["image_b"]}
    images = images_to_edit["both"].unique(maintain_order=True)
    in_shard = set(images if shard is None else images[shard :: study.editing.shards])
    rows = [
        (name, image)
        for name, edit in study.edits.items()
        for image in images_to_edit[edit.apply_to].unique(maintain_order=True)
        if image in in_shard
    ]
    return pl.DataFrame(rows, NO_EDITS["condition", "image"].schema, orient="row")
