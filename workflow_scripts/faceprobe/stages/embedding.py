"""From images to vectors: find what the store lacks, run the worker, read the store."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.config.study import Embedding, Study
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.datasets.layout import image_root
from faceprobe.embedding.embedded import Embedded, embedded
from faceprobe.embedding.given import vectors_from_file
from faceprobe.embedding.packs import pack_digest, pack_to_use
from faceprobe.embedding.store import Weights, lacking, stored_vectors, vector_store
from faceprobe.embedding.worker import Job, fill_store
from faceprobe.environments import workers
from faceprobe.environments.pinned import embedding_environment
from faceprobe.inference import checkpoints, downloads
from faceprobe.tables.chunks import Chunks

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


def lacking_by_shard(images: Images, role: str, weights: Weights, study: Study) -> list[list[str]]:
    """An image's shard goes by its content, so that no two shards embed one picture."""
    shards: list[list[str]] = [[] for _ in range(study.embeddings[role].shards)]
    for key, image in lacking(store_of(role, weights, study), images).items():
        shards[int(key, 16) % len(shards)].append(image)
    return shards


def embed(images: list[str], role: str, weights: Weights, folder: Path, study: Study) -> None:
    say(f"{len(images):,} images to embed")
    if images:
        settings, store = study.embeddings[role], store_of(role, weights, study).folder
        aligned = study.takes_as_aligned(settings)
        job = Job(weights, folder, settings.device, image_root(study), images, store, None, aligned)
        environment = embedding_environment(settings, weights.model, study)
        workers.run(environment, partial(fill_store, job))


def gather(
    manifest: pl.DataFrame, images: Images, weights: Mapping[str, Weights], study: Study
) -> Embedded:
    """`weights` are by role, for those whose vectors are not given."""
    found = {}
    for role, settings in study.embeddings.items():
        if settings.vectors:
            found[role] = vectors_from_file(settings.vectors, image_root(study), manifest["image"])
            continue
        store = store_of(role, weights[role], study)
        found[role] = stored_vectors(store, images)
        absent = found[role].filter(pl.col("vector").is_null(), pl.col("problem").is_null())
        if absent.height:
            raise UserError(
                f"{store.folder} lacks the vector of {absent['image'][0]}. The image or the store "
                "has changed since this run began. Run again."
            )
    return embedded(manifest, found)


def store_of(role: str, weights: Weights, study: Study) -> Chunks:
    settings = study.embeddings[role]
    aligned = weights.model == "arcface" and study.takes_as_aligned(settings)
    pins = embedding_environment(settings, weights.model, study).pins()
    return vector_store(study.work, weights, pins, aligned)
