"""`faceprobe check`."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import polars as pl
from huggingface_hub import constants
from snakemake.common import get_appdirs

from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.settling import Settling
from faceprobe.commands.plan import requests_of, size_of
from faceprobe.config.imported import Answered
from faceprobe.config.models import Model
from faceprobe.config.study import Editing, Embedding, Study
from faceprobe.core.errors import UserError
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.core.progress import say
from faceprobe.datasets.dataset import read_dataset
from faceprobe.datasets.layout import image_root, require_files
from faceprobe.datasets.pair_lists import ready_made_of
from faceprobe.embedding.packs import falls_back, pack_to_use, pack_with_outlines
from faceprobe.embedding.vectors import open_vectors
from faceprobe.environments.pinned import model_environment
from faceprobe.inference import checkpoints, downloads
from faceprobe.pairs.exclusions import read_exclusions
from faceprobe.pairs.groups import group_labels
from faceprobe.pairs.pool import matched_columns
from faceprobe.pairs.similarity import with_identities
from faceprobe.probes.examples import check_examples
from faceprobe.probes.questions import read_wording
from faceprobe.stages.engines import require_loadable, with_engine
from faceprobe.stages.user_functions import require_user_functions, user_functions
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import MANIFEST, MATCHED, PAIRS
from faceprobe.workflow import slurm

EMBEDDERS = {"ranking": "embedder", "audit": "audit's embedder"}


def check(study: Study) -> None:
    checks: dict[str, Callable[[], str]] = {
        "folders": partial(_folders, study),
        "dataset": partial(_dataset, study),
        **{
            EMBEDDERS[role]: partial(_embedder, study, settings)
            for role, settings in study.embeddings.items()
        },
        "questions": partial(_questions, study),
        **({"readings": partial(_readings, study)} if study.scoring.readings else {}),
        **(
            {"conditions": partial(_conditions, study)}
            if study.unswept or study.transplants
            else {}
        ),
        **({"functions": partial(_functions, study)} if user_functions(study) else {}),
        **{f"model {model.name}": partial(_model, study, model) for model in study.asked},
        **{f"answers {n}": partial(_answers, e) for n, e in study.answered.items()},
    }
    if slurm.available():
        jobs: dict[str, Editing | Embedding | Model] = {
            f"job {model.name}": model for model in study.asked if not model.server
        }
        jobs |= {f"{role} embedding job": each for role, each in study.embedders.items()}
        jobs |= {"editing job": study.editing} if study.edits_images else {}
        for name, job in jobs.items():
            allocation = slurm.Allocation.of(job.resources, job.device, study.cluster)
            checks[name] = partial(_job, allocation)

    problems = 0
    with ThreadPoolExecutor(8) as pool:
        for name, outcome in [(name, pool.submit(each)) for name, each in checks.items()]:
            try:
                print(f"ok      {name}: {outcome.result()}")
            except slurm.NoClusterError as error:
                print(f"skipped {name}: {error}")
            except UserError as error:
                problems += 1
                print(f"FAILED  {name}: {error}")
    if not slurm.available():
        print("skipped jobs: there is no sbatch on this machine")
    if problems:
        raise UserError(f"{problems} of {len(checks)} checks failed.")


def _folders(study: Study) -> str:
    """Snakemake and Hugging Face keep their caches in the home folder, unless told otherwise."""
    folders = {
        study.work: "Set `work` to another folder",
        RESULTS_FOLDER: "Run in another folder",
        Path(get_appdirs().user_cache_dir): "Snakemake needs it. Set XDG_CACHE_HOME",
    }
    local = (model for model in study.asked if not model.server)
    if any(model.trust_remote_code or not _is_at_hand(model) for model in local):
        folders[Path(constants.HF_HOME)] = "Models are downloaded into it. Set HF_HOME"
    for folder, fix in folders.items():
        above = [folder.absolute(), *folder.absolute().parents]
        nearest = next(filter(os.path.exists, above))
        try:
            TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise UserError(f"Cannot write to {folder}: {error.strerror}. {fix}.") from error
    return "they can be written to"


def _is_at_hand(model: Model) -> bool:
    cached = checkpoints.Checkpoint(model.checkpoint, model.revision, local=False)
    is_a_folder = (
        not checkpoints.HUB_ID.fullmatch(model.checkpoint) or Path(model.checkpoint).exists()
    )
    return is_a_folder or bool(checkpoints.cached_folder(cached))


def _dataset(study: Study) -> str:
    settings = study.pairs
    require_files(study)
    read_exclusions(settings.exclude)
    if study.dataset.kind == "orl":
        _require_columns(study, pl.DataFrame(schema=MANIFEST.columns))
        return "the workflow downloads it"
    manifest = read_dataset(study, say)
    for path in filter(None, (embedding.vectors for embedding in study.embeddings.values())):
        open_vectors(path, manifest.height)
    _require_columns(study, manifest)
    pairs, images = size_of(study, ordinary=False)  # Those are drawn as far as there is room.
    if not settings.ready_made and manifest.height < images:
        raise UserError(
            f"{pairs} pairs need {images} images, and there are {manifest.height}. "
            "Lower `pairs.per_setup`."
        )
    return f"{manifest.height:,} images"


def _require_columns(study: Study, manifest: pl.DataFrame) -> None:
    """Those to match on and to group by."""
    if (given := ready_made_of(study)) is not None:
        pairs = with_identities(given, manifest)
    else:
        matched = matched_columns(manifest, [*study.pairs.match, *study.pairs.balance])
        pairs = pl.DataFrame(schema=PAIRS.columns | {MATCHED + name: TEXT for name in matched})
    group_labels(pairs, manifest, study.scoring.group_by)


def _embedder(study: Study, settings: Embedding) -> str:
    if settings.vectors:
        return f"none, since the vectors are in {settings.vectors}"
    if not falls_back(settings, study.work) and pack_to_use(settings, study.work, download=False):
        return settings.pack
    return _checkpoint(study, settings.checkpoint, "main", "transformers")


def _questions(study: Study) -> str:
    return str(len(read_wording(study.probes).questions) or "the identity question alone")


def _answers(entry: Answered) -> str:
    used: list[str] = []
    table = Importer(tell=used.append).of_entry(entry, pl.DataFrame(schema=PAIRS.columns))
    return " ".join([f"{table.height:,}, of {table['model'].n_unique():,} responders.", *used[:1]])


def _readings(study: Study) -> str:
    return f"{len(Settling(study.scoring.readings).rows):,} texts"


def _functions(study: Study) -> str:
    require_files(study)
    require_user_functions(study)
    return ", ".join(map(str, user_functions(study)))


def _conditions(study: Study) -> str:
    require_files(study)
    if falls_back(study.embedding, study.work):
        study = study.without_the_pack()
    if study.needs_outlines:
        pack_with_outlines(study.embedding.pack, study.work, download=False)
    if study.examples and study.dataset.kind != "orl":
        manifest, given = read_dataset(study), ready_made_of(study)
        pairs = None if given is None else with_identities(given, manifest)
        check_examples(study, image_root(study), manifest, pairs)
    return ", ".join([*study.unswept, *["the transplant"] * study.transplants]) or "none"


def _model(study: Study, model: Model) -> str:
    model = with_engine(model, study.work)
    pins = model_environment(model, study).pins()
    if not any(name.startswith(model.engine) for name in pins):
        raise UserError(f"The environment {model.environment} has no {model.engine}. Name another.")
    if not model.server:
        found = _checkpoint(study, model.checkpoint, model.revision, model.engine)
        require_loadable(model, study)
        for key, source in ("adapter", model.adapter), ("processor", model.processor_from):
            if source:
                found += f", with the {key} of {_checkpoint(study, source, 'main', model.engine)}"
        return f"{found}, on {model.engine}"
    requests = requests_of(model, study, size_of(study))
    key = "is set" if os.environ.get(model.server.key_variable) else "is not set"
    return (
        f"up to {requests:,} requests, with faces, to {model.server.url}; "
        f"{model.server.key_variable} {key}"
    )


def _checkpoint(study: Study, source: str, revision: str, engine: str) -> str:
    if checkpoints.local_folder(source):
        return f"the folder {source}"
    known = checkpoints.resolve_offline(source, revision, study.work)
    wanted = known or checkpoints.Checkpoint(
        source, checkpoints.current_commit(source, revision), local=False
    )
    folder = checkpoints.cached_folder(wanted)
    if folder and downloads.is_whole(folder, engine):
        return f"{source} at {folder.name}, already downloaded"
    return f"{source} at {checkpoints.hub_commit(source, wanted.revision)}"


def _job(allocation: slurm.Allocation) -> str:
    allocation.check()
    return f"SLURM takes {allocation.gpus} GPUs for {allocation.minutes} minutes"
