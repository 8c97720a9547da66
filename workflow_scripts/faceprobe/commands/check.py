"""`faceprobe check`."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl

from faceprobe.base import checkpoints, downloads
from faceprobe.base.config import Embedding, Study
from faceprobe.base.config_files import load_study
from faceprobe.base.errors import UserError
from faceprobe.base.models import Model
from faceprobe.base.pair_lists import read_ready_made
from faceprobe.base.vectors import open_vectors
from faceprobe.commands.options import Configfiles
from faceprobe.datasets.layout import require_files
from faceprobe.datasets.manifest import read_dataset
from faceprobe.embedding.packs import pack_to_use
from faceprobe.pairs.exclusions import read_exclusions
from faceprobe.pairs.pool import matched_columns
from faceprobe.pairs.setups import setups_of
from faceprobe.pairs.similarity import with_identities
from faceprobe.probes.intervention import MOST_PER_PAIR
from faceprobe.probes.questions import read_questions
from faceprobe.probes.requests import first_round
from faceprobe.probes.wording import Wording
from faceprobe.wiring import slurm
from faceprobe.wiring.engines import with_engine
from faceprobe.wiring.environments import model_environment

EMBEDDERS = {"ranking": "embedder", "audit": "audit's embedder"}


def check(configfiles: Configfiles = None) -> None:
    """Find what would fail later in the study of config.yaml, before anything is queued."""
    study = load_study(configfiles or [])
    checks: dict[str, Callable[[], str]] = {
        "dataset": partial(_dataset, study),
        **{
            EMBEDDERS[role]: partial(_embedder, study, settings)
            for role, settings in study.embeddings.items()
        },
        "questions": partial(_questions, study),
        **{f"model {model.name}": partial(_model, study, model) for model in study.models},
    }
    if slurm.available():
        jobs: dict[str, Embedding | Model] = {
            f"job {model.name}": model for model in study.models if not model.server
        }
        jobs |= {
            f"{role} embedding job": e for role, e in study.embeddings.items() if not e.vectors
        }
        for name, job in jobs.items():
            allocation = slurm.Allocation.of(job.resources, job.device, study.cluster)
            checks[name] = partial(_job, allocation)

    problems = 0
    with ThreadPoolExecutor(8) as pool:
        for name, outcome in [(name, pool.submit(each)) for name, each in checks.items()]:
            try:
                print(f"ok      {name}: {outcome.result()}")
            except UserError as error:
                problems += 1
                print(f"FAILED  {name}: {error}")
    if not slurm.available():
        print("skipped jobs: there is no sbatch on this machine")
    if problems:
        raise UserError(f"{problems} of {len(checks)} checks failed.")


def _dataset(study: Study) -> str:
    settings = study.pairs
    require_files(study)
    read_exclusions(settings.exclude)
    if study.dataset.kind == "orl":
        return "the workflow downloads it"
    manifest = read_dataset(study)
    for path in filter(None, (embedding.vectors for embedding in study.embeddings.values())):
        open_vectors(path, manifest.height)
    if settings.ready_made:
        with_identities(read_ready_made(settings.ready_made), manifest)
    else:
        matched_columns(manifest, [*settings.match, *settings.balance])
        pairs = len(setups_of(settings, [])) * settings.per_setup
        if manifest.height < 2 * pairs:
            raise UserError(
                f"{pairs} pairs need {2 * pairs} images, and there are {manifest.height}. "
                "Lower `pairs.per_setup`."
            )
    return f"{manifest.height:,} images"


def _embedder(study: Study, settings: Embedding) -> str:
    if settings.vectors:
        return f"none, since the vectors are in {settings.vectors}"
    if pack_to_use(settings, study.work, download=False):
        return settings.pack
    return _checkpoint(study, settings.checkpoint, "main", "transformers")


def _questions(study: Study) -> str:
    return str(read_questions(study.probes).height)


def _model(study: Study, model: Model) -> str:
    model = with_engine(model, study.work)
    pins = model_environment(model, study).pins()
    if not any(name.startswith(model.engine) for name in pins):
        raise UserError(f"The environment {model.environment} has no {model.engine}. Name another.")
    if not model.server:
        found = _checkpoint(study, model.checkpoint, model.revision, model.engine)
        return f"{found}, on {model.engine}"
    key = "is set" if os.environ.get(model.server.key_variable) else "is not set"
    return (
        f"up to {_requests(study):,} requests, with faces, to {model.server.url}; "
        f"{model.server.key_variable} {key}"
    )


def _requests(study: Study) -> int:
    """Before any is sent, and before pairs are chosen. Stored answers are not asked again."""
    if study.pairs.ready_made:
        pairs = read_ready_made(study.pairs.ready_made)
    else:
        rows = range(len(setups_of(study.pairs, [])) * study.pairs.per_setup)
        pairs = pl.DataFrame(
            {c: [f"{c}{row}" for row in rows] for c in ("pair_id", "image_a", "image_b")}
        )
    first = first_round(pairs, Wording.read(study.probes), study.controls)
    return first.height + study.controls.intervention * MOST_PER_PAIR * pairs.height


def _checkpoint(study: Study, source: str, revision: str, engine: str) -> str:
    if checkpoints.local_folder(source):
        return f"the folder {source}"
    known = checkpoints.recorded(source, revision, study.work)
    wanted = known or checkpoints.Checkpoint(source, revision, local=False)
    folder = checkpoints.cached_folder(wanted)
    if folder and downloads.is_whole(folder, engine):
        return f"{source} at {folder.name}, already downloaded"
    return f"{source} at {checkpoints.hub_commit(source, wanted.revision)}"


def _job(allocation: slurm.Allocation) -> str:
    allocation.check()
    return f"SLURM takes {allocation.gpus} GPUs for {allocation.minutes} minutes"
