"""The store of vectors, for the dataset's images and for their edits."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.config.data import Embedding
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.files import Removal, files_named
from faceprobe.core.progress import say
from faceprobe.datasets.layout import image_root
from faceprobe.embedding.embedder import EditedImages
from faceprobe.embedding.packs import pack_digest, pack_to_use
from faceprobe.embedding.store import (
    Weights,
    cache_misses,
    edited_key,
    stored_vectors,
    vector_store,
)
from faceprobe.embedding.vectors import EmbeddedImages, Floats, join_embeddings, vectors_from_file
from faceprobe.embedding.worker import EmbeddingTask, compute_vectors
from faceprobe.environments import workers
from faceprobe.environments.pinned import embedding_environment
from faceprobe.inference import checkpoints, downloads
from faceprobe.stages.stores import Kept, Store, is_among, keeping_rows
from faceprobe.stimuli.table import discard_damaged, edited_file, shown_pairs, transplants_in
from faceprobe.tables.chunks import CHUNK_NAME, Chunks
from faceprobe.tables.columns import NUMBER

Images = Mapping[str, str | None]  # Each image's digest by its name, or None if it is unreadable.


def weights_of(settings: Embedding, digest: str) -> Weights:
    checkpoint = settings.checkpoint if settings.model == "dinov2" else None
    return Weights(settings.model, digest, checkpoint)


def known_weights(settings: Embedding, work: Path) -> Weights | None:
    """Returns an embedder's weights without the network, or None if they were never resolved."""
    if settings.model == "arcface":
        return weights_of(settings, pack_digest(settings.pack, work))
    checkpoint = checkpoints.resolve_offline(settings.checkpoint, "main", work)
    return weights_of(settings, checkpoint.revision) if checkpoint else None


def fetch_weights(settings: Embedding, work: Path) -> tuple[Weights, Path]:
    """Downloads an embedder's weights if need be, and returns them with their folder."""
    if pack := pack_to_use(settings, work):
        return weights_of(settings, pack_digest(settings.pack, work)), pack
    checkpoint = checkpoints.resolve(settings.checkpoint, "main", work)
    return weights_of(settings, checkpoint.revision), downloads.files(checkpoint)


class VectorStore(Store[pl.DataFrame]):
    kind = "vectors"

    def __init__(
        self, images: Images, role: str, weights: Weights, study: Study, shard: int | None = None
    ) -> None:
        """Takes all the images, or only those of one shard.

        An image's shard goes by its content, so that no two shards embed one picture.
        """
        self.settings = study.embeddings[role]
        self.weights = weights
        self.study = study
        self.chunks = store_of(role, weights, study)
        self.images = {
            name: key
            for name, key in images.items()
            if shard is None or (key and int(key, 16) % self.settings.shards == shard)
        }

    def missing(self) -> list[str]:
        return list(cache_misses(self.chunks, self.images).values())

    def compute(self) -> None:
        images = self.missing()
        say(f"{len(images):,} images to embed")
        if images:
            self._embed(image_root(self.study), images, None)

    def read(self) -> pl.DataFrame:
        """Returns a row for each image, with its vector or else its problem."""
        vectors = stored_vectors(self.chunks, self.images)
        absent = vectors.filter(pl.col("vector").is_null(), pl.col("problem").is_null())
        if absent.height:
            raise UserError(
                f"{self.chunks.folder} lacks the vector of {absent['image'][0]}. The image or the "
                "store has changed since this run began. Run again."
            )
        return vectors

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

    def _embed(
        self, root: Path, images: list[str], keys_and_landmarks: EditedImages | None
    ) -> None:
        """Embeds the images into the store, by a worker in the embedder's environment.

        Edited images come with their keys and landmarks. For others, the worker finds both.
        """
        study, settings = self.study, self.settings
        _, folder = fetch_weights(settings, study.work)
        aligned = study.takes_as_aligned(settings)
        job = EmbeddingTask(
            self.weights,
            folder,
            settings.device,
            root,
            images,
            self.chunks.folder,
            keys_and_landmarks,
            aligned,
        )
        environment = embedding_environment(settings, self.weights.model, study)
        workers.run(environment, partial(compute_vectors, job))


def gather(
    manifest: pl.DataFrame, images: Images, weights: Mapping[str, Weights], study: Study
) -> EmbeddedImages:
    """Returns the manifest with the vectors of each embedding, from its file or from the store.

    `weights` has those of each embedding that is computed, by its role.
    """
    vectors = {}
    for role, settings in study.embeddings.items():
        if settings.vectors:
            vectors[role] = vectors_from_file(
                settings.vectors, image_root(study), manifest["image"]
            )
        else:
            vectors[role] = VectorStore(images, role, weights[role], study).read()
    return join_embeddings(manifest, vectors)


def store_of(role: str, weights: Weights, study: Study) -> Chunks:
    """Returns the chunks that hold the vectors of the study's embedding with this role."""
    settings = study.embeddings[role]
    aligned = weights.model == "arcface" and study.takes_as_aligned(settings)
    pins = embedding_environment(settings, weights.model, study).pins()
    return vector_store(study.work, weights, pins, aligned)


class EditedVectors(VectorStore):
    """The vectors of a table of edits. Each edited image is named by its `file`."""

    def __init__(self, edits: pl.DataFrame, weights: Weights, study: Study) -> None:
        self.edits = edits
        landmarks = dict(edits.drop_nulls("file")["file", "landmarks"].rows())
        # Only ArcFace aligns an image by its landmarks.
        self.landmarks = landmarks if weights.model == "arcface" else dict.fromkeys(landmarks)
        self.keys = {file: edited_key(file, points) for file, points in self.landmarks.items()}
        super().__init__(self.keys, "ranking", weights, study)

    def compute(self) -> None:
        """Embeds the edited images that have no vector yet, once their files are found intact."""
        study = self.study
        files = self.missing()
        if discard_damaged(self.edits.filter(pl.col("file").is_in(files)), study):
            raise UserError(f"Some files in {study.stimuli} are gone or damaged. Run again.")
        if not files:
            return
        keys_and_landmarks = {
            str(edited_file(Path(), file)): (self.keys[file], self.landmarks[file])
            for file in files
        }
        self._embed(study.stimuli, list(keys_and_landmarks), keys_and_landmarks)

    def cosines(self, pairs: pl.DataFrame, unedited: dict[str, Floats]) -> pl.DataFrame:
        """Returns the `cosine` of each pair as it is shown under each condition that edits it.

        `unedited` has the vectors of the original images. The column `likeness` is the cosine of
        the second image to its unedited self, and only a transplant has a `seam`.
        """
        rows = self.read()["image", "vector"].drop_nulls()
        edited = dict(zip(rows["image"], map(np.asarray, rows["vector"]), strict=True))

        def cosine(image_a: str, file_a: str | None, file_b: str) -> float | None:
            a = edited.get(file_a) if file_a else unedited.get(image_a)
            b = edited.get(file_b)
            return None if a is None or b is None else float(a @ b)

        grafted = transplants_in(self.edits).select("condition", "pair_id", "seam", file_b="file")
        shown = pl.concat([shown_pairs(pairs, self.edits, self.study), grafted], how="diagonal")
        images = pairs["pair_id", "image_a", "image_b"]
        shown = shown.join(images, on="pair_id", maintain_order="left")
        cosines = [cosine(*row) for row in shown["image_a", "file_a", "file_b"].rows()]
        likeness = [cosine(image, None, file) for image, file in shown["image_b", "file_b"].rows()]
        return shown.select(
            "condition",
            "pair_id",
            "seam",
            cosine=pl.Series(cosines, dtype=NUMBER),
            likeness=pl.Series(likeness, dtype=NUMBER),
        )
