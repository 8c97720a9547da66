"""`faceprobe step fetch-*`: all that needs the network, so that the other steps do not."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from faceprobe.base import checkpoints, downloads
from faceprobe.base.atomic import write_bytes, write_json
from faceprobe.base.progress import say
from faceprobe.commands.options import Configfiles, Role, study_from
from faceprobe.datasets.layout import image_root
from faceprobe.datasets.orl import fetch_orl
from faceprobe.embedding.packs import pack_to_use
from faceprobe.wiring.environments import Environment


def fetch_environment(name: str, configfiles: Configfiles = None) -> None:
    """Install a pinned environment into the work folder."""
    study = study_from(configfiles)
    Environment(name, study.work, study.cluster.cuda).build()


def fetch_dataset(out: Annotated[Path, Option()], configfiles: Configfiles = None) -> None:
    """Download the ORL faces."""
    fetch_orl(image_root(study_from(configfiles)))
    write_bytes(out, b"")


def fetch_embedder(
    out: Annotated[Path, Option()], role: Role = "ranking", configfiles: Configfiles = None
) -> None:
    """Get the embedder's weights, and record which embedder the study uses."""
    study = study_from(configfiles)
    settings = study.embeddings[role]
    pack = pack_to_use(settings, study.work)
    folder = pack or downloads.files(checkpoints.resolve(settings.checkpoint, "main", study.work))
    write_json(out, {"embedder": "arcface" if pack else "dinov2", "folder": str(folder)})


def fetch_model(name: str, out: Annotated[Path, Option()], configfiles: Configfiles = None) -> None:
    """Fix a model's revision and download its weights."""
    study = study_from(configfiles)
    model = study.model(name)
    checkpoint = checkpoints.of_model(model, study.work)
    where = model.server.url if model.server else downloads.files(checkpoint, model.engine)
    if isinstance(where, Path) and "load_format" not in model.engine_args:
        downloads.require_weights(where, model.engine)
    say(f"{name} is {checkpoint.source} at {checkpoint.revision}, in {where}")
    write_json(out, asdict(checkpoint))
