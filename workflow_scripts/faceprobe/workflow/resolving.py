"""Settling, once and at launch, all that a config leaves open."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Embedding, Study
from faceprobe.core.errors import UserError
from faceprobe.datasets.layout import image_root, require_files
from faceprobe.datasets.orl import require_orl
from faceprobe.embedding.embedded import NAME_COLUMNS
from faceprobe.embedding.packs import OFFICIAL, falls_back, official_in_place, pack_digest
from faceprobe.embedding.store import Weights
from faceprobe.inference import checkpoints, finetunes
from faceprobe.inside.models import for_hooks
from faceprobe.stages.embedding import store_of
from faceprobe.stages.engines import with_engine
from faceprobe.workflow.paths import Paths


def resolved(study: Study, online: bool) -> Study:
    """With each model's engine, and each embedder or else its fallback.

    `online` is whether to ask the network for what no earlier launch has recorded.
    """
    if not study.models:
        raise UserError("The config lists no `models`. Add one, such as smolvlm-256m.")
    require_files(study)
    if study.dataset.kind == "orl":
        require_orl(image_root(study), study.work)
    embedders = {role: _embedder(role, study, online) for role in study.embeddings}
    if embedders["ranking"].model != study.embedding.model:
        study = study.without_the_pack()
    models = [with_engine(m, study.work) if isinstance(m, Model) else m for m in study.models]
    audit = study.audit.model_copy(update={"embedding": embedders.get("audit")})
    settled = {"embedding": embedders["ranking"], "audit": audit, "models": models}
    study = study.model_copy(update=settled)
    if online:
        _record_revisions(study)
    return study


def _record_revisions(study: Study) -> None:
    def record(model: Model) -> None:
        with suppress(UserError):  # Its own job says why, and stops no other model.
            finetunes.of_model(model, study.work)

    for settings in study.embedders.values():
        if settings.model == "dinov2":
            checkpoints.resolve(settings.checkpoint, "main", study.work)
    with ThreadPoolExecutor() as threads:
        hooked = (for_hooks(study.model(name)) for name in study.looked_inside)
        list(threads.map(record, study.asked))
        list(threads.map(record, hooked))


def _embedder(role: str, study: Study, online: bool) -> Embedding:
    settings = study.embeddings[role]
    model = "dinov2" if _takes_its_fallback(role, study, online) else settings.model
    return settings.model_copy(update={"model": model, "fallback": None})


def _takes_its_fallback(role: str, study: Study, online: bool) -> bool:
    """A study keeps the embedder that it has, until the pack is in place."""
    settings = study.embeddings[role]
    may = settings.fallback and (settings.model, settings.pack) == ("arcface", OFFICIAL)
    if not may or settings.vectors or official_in_place(study.work):
        return False
    if _was_embedded_by_dinov2(role, study):
        return True
    has_vectors = store_of(
        role, Weights("arcface", pack_digest(OFFICIAL, study.work)), study
    ).names()
    return online and not has_vectors and falls_back(settings, study.work)


def _was_embedded_by_dinov2(role: str, study: Study) -> bool:
    with suppress(OSError, pl.exceptions.PolarsError):
        names = pl.read_parquet(Paths(study).manifest, columns=[NAME_COLUMNS[role]])
        return str(names.item(0, 0)).startswith("DINOv2")
    return False
