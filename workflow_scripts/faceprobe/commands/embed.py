"""`faceprobe step embed` and `given-vectors`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from faceprobe.base.manifests import IMAGES
from faceprobe.base.progress import say
from faceprobe.base.tables import read_table, write_table
from faceprobe.commands.options import Configfiles, Role, Shard, study_from
from faceprobe.datasets.layout import image_root
from faceprobe.embedding.devices import cpu_count, wants_gpu
from faceprobe.embedding.embedder import Embedder, embed_images
from faceprobe.embedding.given import vectors_from_file
from faceprobe.wiring.environments import embedding_environment


def embed(
    manifest: Annotated[Path, Option()],
    embedder: Annotated[Path, Option(help="The file that fetch-embedder wrote.")],
    out: Annotated[Path, Option()],
    role: Role = "ranking",
    configfiles: Configfiles = None,
    shard: Shard = (0, 1),
) -> None:
    """Embed the manifest's images."""
    study = study_from(configfiles)
    settings = study.embeddings[role]
    record = json.loads(embedder.read_bytes())
    embedding_environment(settings, record["embedder"], study).enter()

    gpu = wants_gpu(settings.device)
    network: Embedder
    if record["embedder"] == "arcface":
        from faceprobe.embedding.arcface import ArcFace

        network = ArcFace(Path(record["folder"]), gpu)
    else:
        from faceprobe.embedding.dinov2 import Dinov2

        network = Dinov2(Path(record["folder"]), settings.checkpoint, gpu)
    images = read_table(manifest, IMAGES)["image"].to_list()[shard[0] :: shard[1]]
    say(f"Embedding {len(images):,} images on the {'GPU' if gpu else 'CPU'}.")
    write_table(embed_images(network, image_root(study), images, cpu_count()), out)


def given_vectors(
    vectors: Path,
    manifest: Annotated[Path, Option()],
    out: Annotated[Path, Option()],
    configfiles: Configfiles = None,
) -> None:
    """Take the manifest's vectors from a .npy file, in place of embedding."""
    images = read_table(manifest, IMAGES)["image"]
    write_table(vectors_from_file(vectors, image_root(study_from(configfiles)), images), out)
