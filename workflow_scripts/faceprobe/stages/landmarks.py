"""From images to their faces' landmarks, through the store of landmarks."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.digests import digest
from faceprobe.core.ownership import Removal, files_named
from faceprobe.embedding.devices import cpu_count
from faceprobe.embedding.landmarks import LANDMARKS, RECIPE, fill_store
from faceprobe.embedding.packs import pack_digest, pack_with_outlines
from faceprobe.embedding.store import lacking
from faceprobe.environments import workers
from faceprobe.environments.pinned import editing_environments
from faceprobe.migrations import UNREAD_LANDMARKS
from faceprobe.stages.embedding import Images, fetch_weights
from faceprobe.stages.stores import Kept, Store, is_among, keeping_rows
from faceprobe.stimuli.edits import Face
from faceprobe.tables.chunks import CHUNK_NAME, Chunks
from faceprobe.tables.columns import TEXT

MOST_THREADS = 4  # `faceprobe ask` may run on a login node. A job that needs more takes shards.


def threads() -> int:
    return min(cpu_count(), MOST_THREADS)


class LandmarkStore(Store[dict[str | None, Face]]):
    kind = "landmarks"

    def __init__(self, images: Images, root: Path, study: Study) -> None:
        self.images, self.root, self.study = images, root, study
        self.chunks = _chunks(study)

    def missing(self) -> dict[str, str]:
        return lacking(self.chunks, self.images) if self.chunks else {}

    def compute(self) -> None:
        files = {key: self.root / image for key, image in self.missing().items()}
        if not (self.chunks and files):
            return
        study, settings = self.study, self.study.embedding
        if study.needs_outlines:
            pack = pack_with_outlines(settings.pack, study.work)
        else:
            _, pack = fetch_weights(settings, study.work)
        options = study.needs_outlines, study.takes_as_aligned(settings), threads()
        [environment] = editing_environments(study)
        workers.run(environment, partial(fill_store, self.chunks.folder, files, pack, *options))

    def read(self) -> dict[str | None, Face]:
        """Returns the faces by their images' digests. Any that are missing are found first."""
        if not self.chunks:
            return {}
        self.compute()
        keys = pl.Series(list(self.images.values()), dtype=TEXT)
        rows = self.chunks.find(keys, ["key", "landmarks", "outline"]).rows()
        return {
            key: Face(*(None if each is None else np.reshape(each, (-1, 2)) for each in points))
            for key, *points in rows
        }

    @classmethod
    def own_files(cls, work: Path) -> list[Path]:
        return files_named(work, "landmarks", f"[0-9a-f]{{16}}/{CHUNK_NAME}")

    @classmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        wanted = is_among(pl.col("key"), kept.images)
        for chunk in cls.own_files(work):
            yield from keeping_rows(cls.kind, chunk, wanted)


def _chunks(study: Study) -> Chunks | None:
    """Returns None if no edit and no embedder needs landmarks."""
    if not (environments := editing_environments(study)):
        return None
    settings, version = study.embedding, environments[0].pins()["insightface"]
    weights = pack_digest(settings.pack, study.work)
    aligned = ["aligned"] if study.takes_as_aligned(settings) else []
    name = digest(RECIPE, weights, study.needs_outlines, version, *aligned)
    return Chunks(study.work / "landmarks" / name[:16], LANDMARKS, UNREAD_LANDMARKS)
