"""Filling the vector store, in the embedder's own environment."""

from dataclasses import dataclass
from pathlib import Path

from faceprobe.core.progress import say
from faceprobe.embedding.devices import cpu_count, wants_gpu
from faceprobe.embedding.embedder import Embedder, Given, embed_in_parts
from faceprobe.embedding.store import VECTORS, Weights
from faceprobe.tables.chunks import Chunks


@dataclass(frozen=True)
class Job:
    weights: Weights
    folder: Path  # Of the weights.
    device: str
    root: Path
    images: list[str]
    store: Path
    given: Given | None = None
    aligned: bool = False  # Whether images of ArcFace's own size are crops, to take as they are.


def fill_store(job: Job) -> None:
    gpu = wants_gpu(job.device)
    say(f"Embedding on the {'GPU' if gpu else 'CPU'}.")
    for part in embed_in_parts(_load(job, gpu), job.root, job.images, cpu_count(), job.given):
        Chunks(job.store, VECTORS).add(part.drop("image").drop_nulls("key"))


def _load(job: Job, gpu: bool) -> Embedder:
    if job.weights.model == "arcface":
        from faceprobe.embedding.arcface import ArcFace

        return ArcFace(job.folder, gpu, job.aligned)
    from faceprobe.embedding.dinov2 import Dinov2

    return Dinov2(job.folder, str(job.weights.checkpoint), gpu)
