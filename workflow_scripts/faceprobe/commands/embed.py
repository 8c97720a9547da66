"""`faceprobe step embed`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from faceprobe.base.progress import say
from faceprobe.base.schemas import MANIFEST
from faceprobe.base.tables import read_table, write_table
from faceprobe.commands.options import Configfiles, Shard, study_from
from faceprobe.datasets.layout import image_root
from faceprobe.embedding.devices import cpu_count, wants_gpu
from faceprobe.embedding.embedder import Embedder, embed_images
from faceprobe.wiring.environments import embedding_environment


def embed(
    manifest: Annotated[Path, Option()],
    embedder: Annotated[Path, Option(help="The file that fetch-embedder wrote.")],
    out: Annotated[Path, Option()],
    configfiles: Configfiles = None,
    shard: Shard = (0, 1),
) -> None:
    """Embed the manifest's images."""
    study = study_from(configfiles)
    record = json.loads(embedder.read_bytes())
    embedding_environment(study.embedding, record["embedder"], study.work).enter()

    gpu = wants_gpu(study.embedding.device)
    network: Embedder
    if record["embedder"] == "arcface":
        from faceprobe.embedding.arcface import ArcFace

        network = ArcFace(Path(record["folder"]), gpu)
    else:
        from faceprobe.embedding.dinov2 import Dinov2

        network = Dinov2(Path(record["folder"]), study.embedding.checkpoint, gpu)
    images = read_table(manifest, MANIFEST)["image"].to_list()[shard[0] :: shard[1]]
    say(f"Embedding {len(images):,} images on the {'GPU' if gpu else 'CPU'}.")
    write_table(embed_images(network, image_root(study), images, cpu_count()), out)
