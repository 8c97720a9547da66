"""From images to vectors: find what the store lacks, run the worker, read the store."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.config.study import Embedding, Study
from faceprobe.core.errors import UserError
from faceprobe.core.ownership import Removal, files_named
from faceprobe.core.progress import say
from faceprobe.datasets.layout import image_root
from faceprobe.embedding.embedded import Embedded, embedded
from faceprobe.embedding.embedder import Given
from faceprobe.embedding.given import vectors_from_file
from faceprobe.embedding.packs import pack_digest, pack_to_use
from faceprobe.embedding.store import Weights, lacking, stored_vectors, vector_store
from faceprobe.embedding.worker import Job, fill_store
from faceprobe.environments import workers
from faceprobe.environments.pinned import embedding_environment
from faceprobe.inference import checkpoints, downloads
from faceprobe.stages.stores import Kept, Store, is_among, keeping_rows
from faceprobe.tables.chunks import CHUNK_NAME, Chunks

Images = Mapping[str, str | None]  # The digest of each.


def weights_of(settings: Embedding, digest: str) -> Weights:
    checkpoint = settings.checkpoint if settings.model == "dinov2" else None
    return Weights(settings.model, digest, checkpoint)


def known_weights(settings: Embedding, work: Path) -> Weights | None:
    """Without the network, and so None for a checkpoint that was never resolved."""
    if settings.model == "arcface":
        return weights_of(settings, pack_digest(settings.pack, work))
    checkpoint = checkpoints.resolve_offline(settings.checkpoint, "main", work)
    return weights_of(settings, checkpoint.revision) if checkpoint else None


def fetch_weights(settings: Embedding, work: Path) -> tuple[Weights, Path]:
    """With their folder."""
    if pack := pack_to_use(settings, work):
        return weights_of(settings, pack_digest(settings.pack, work)), pack
    checkpoint = checkpoints.resolve(settings.checkpoint, "main", work)
    return weights_of(settings, checkpoint.revision), downloads.files(checkpoint)


class VectorStore(Store[pl.DataFrame]):
    kind = "vectors"

    def __init__(
        self, images: Images, role: str, weights: Weights, study: Study, shard: int | None = None
    ) -> None:
        """An image's shard goes by its content, so that no two shards embed one picture."""
        self.settings, self.weights, self.study = study.embeddings[role], weights, study
        self.chunks = store_of(role, weights, study)
        self.images = {
            name: key
            for name, key in images.items()
            if shard is None or (key and int(key, 16) % self.settings.shards == shard)
        }

    def missing(self) -> list[str]:
        return list(lacking(self.chunks, self.images).values())

    def compute(self) -> None:
        images = self.missing()
        say(f"{len(images):,} images to embed")
        if images:
            self._embed(image_root(self.study), images, None)

    def read(self) -> pl.DataFrame:
        """Returns a row for each image, with its vector or else its problem."""
        found = stored_vectors(self.chunks, self.images)
        absent = found.filter(pl.col("vector").is_null(), pl.col("problem").is_null())
        if absent.height:
            raise UserError(
                f"{self.chunks.folder} lacks the vector of {absent['image'][0]}. The image or the "
                "store has changed since this run began. Run again."
            )
        return found

    @classmethod
    def own_files(cls, work: Path) -> list[Path]:
        return files_named(work, "vectors", f"(arcface|dinov2)-[0-9a-f]{{16}}/{CHUNK_NAME}")

    @classmethod
    def purge(cls, work: Path, kept: Kept) -> Iterator[Removal]:
        wanted = is_among(pl.col("key"), kept.vector_keys)
        for chunk in cls.own_files(work):
            if kept.has_folder(chunk.parent):
                yield from keeping_rows(cls.kind, chunk, wanted)
            else:
                yield Removal(cls.kind, chunk)

    def _embed(self, root: Path, images: list[str], given: Given | None) -> None:
        study, settings = self.study, self.settings
        _, folder = fetch_weights(settings, study.work)
        embedder, aligned = (
            (self.weights, folder, settings.device),
            study.takes_as_aligned(settings),
        )
        job = Job(*embedder, root, images, self.chunks.folder, given, aligned)
        environment = embedding_environment(settings, self.weights.model, study)
        workers.run(environment, partial(fill_store, job))


def gather(
    manifest: pl.DataFrame, images: Images, weights: Mapping[str, Weights], study: Study
) -> Embedded:
    """`weights` are by role, for those whose vectors are not given."""
    found = {}
    for role, settings in study.embeddings.items():
        if settings.vectors:
            found[role] = vectors_from_file(settings.vectors, image_root(study), manifest["image"])
        else:
            found[role] = VectorStore(images, role, weights[role], study).read()
    return embedded(manifest, found)


def store_of(role: str, weights: Weights, study: Study) -> Chunks:
    settings = study.embeddings[role]
    aligned = weights.model == "arcface" and study.takes_as_aligned(settings)
    pins = embedding_environment(settings, weights.model, study).pins()
    return vector_store(study.work, weights, pins, aligned)
