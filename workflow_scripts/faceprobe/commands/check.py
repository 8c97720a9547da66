"""`faceprobe check`: finds what would stop a study, before any job runs.

Each check returns what it found, in words, or raises a UserError.
"""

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
from faceprobe.analysis.answers.readings import ManualOverrides
from faceprobe.commands.study_size import requests_of, size_of
from faceprobe.config.cluster import Editing
from faceprobe.config.data import Embedding
from faceprobe.config.engines import TRANSFORMERS
from faceprobe.config.imported import Answered
from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.core.progress import say
from faceprobe.datasets import orl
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

Check = Callable[[], str]


def check(study: Study) -> None:
    """Runs all checks side by side, prints a line for each, and raises if any has failed."""
    checks = _study_checks(study)
    if slurm.available():
        checks |= _job_checks(study)

    problems = 0
    with ThreadPoolExecutor(8) as pool:
        outcomes = {name: pool.submit(run_check) for name, run_check in checks.items()}
        for name, outcome in outcomes.items():
            try:
                print(f"ok      {name}: {outcome.result()}")
            except slurm.NoClusterError as error:
                print(f"skipped {name}: {error}")
            except UserError as error:
                problems += 1
                print(f"FAILED  {name}: {error}")
    if not slurm.available():
        print("skipped cluster jobs: this machine has no SLURM, which only a cluster needs")
    if problems:
        raise UserError(f"{problems} of {len(checks)} checks failed.")


def input_checks(study: Study) -> dict[str, Check]:
    """Returns the checks on the study's dataset and its other files, which need no network."""
    checks: dict[str, Check] = {
        "dataset": partial(_check_dataset, study),
        "questions": partial(_check_questions, study),
    }
    if study.scoring.readings:
        checks["readings"] = partial(_check_readings, study)
    if user_functions(study):
        checks["functions"] = partial(_check_functions, study)
    for name, entry in study.answered.items():
        checks[f"answers {name}"] = partial(_check_answers, entry)
    return checks


def _study_checks(study: Study) -> dict[str, Check]:
    """Returns the checks that apply to this study, by the names that are printed."""
    checks: dict[str, Check] = {"folders": partial(_check_folders, study), **input_checks(study)}
    for role, settings in study.embeddings.items():
        checks[EMBEDDERS[role]] = partial(_check_embedder, study, settings)
    if study.unswept or study.transplants:
        checks["conditions"] = partial(_check_conditions, study)
    for model in study.asked:
        checks[f"model {model.name}"] = partial(_check_model, study, model)
    return checks


def _job_checks(study: Study) -> dict[str, Check]:
    """Returns, for each kind of cluster job, a check that SLURM would accept it."""
    jobs: dict[str, Editing | Embedding | Model] = {
        f"job {model.name}": model for model in study.asked if not model.is_remote
    }
    for role, settings in study.embedders.items():
        jobs[f"job of the {EMBEDDERS[role]}"] = settings
    if study.edits_images:
        jobs["job that edits images"] = study.editing
    return {
        name: partial(_check_job, slurm.Allocation.of(job.resources, job.device, study.cluster))
        for name, job in jobs.items()
    }


def _check_folders(study: Study) -> str:
    """Checks that every folder that a run writes to can be written to.

    Snakemake and Hugging Face keep their caches in the home folder, unless told otherwise.
    """
    folders = {
        study.work: "Set `work` to another folder",
        RESULTS_FOLDER: "Run in another folder",
        Path(get_appdirs().user_cache_dir): "Snakemake needs it. Set XDG_CACHE_HOME",
    }
    local_models = (model for model in study.asked if not model.is_remote)
    if any(model.trust_remote_code or not _is_on_disk(model) for model in local_models):
        folders[Path(constants.HF_HOME)] = "Models are downloaded into it. Set HF_HOME"
    for folder, fix in folders.items():
        self_and_parents = [folder.absolute(), *folder.absolute().parents]
        nearest_existing = next(filter(os.path.exists, self_and_parents))
        try:
            TemporaryFile(dir=nearest_existing).close()
        except OSError as error:
            raise UserError(f"Cannot write to {folder}: {error.strerror}. {fix}.") from error
    return "those that a run needs can be written to"


def _is_on_disk(model: Model) -> bool:
    """Returns whether a model's checkpoint is a folder, or is in Hugging Face's cache."""
    cached = checkpoints.Checkpoint(model.checkpoint, model.revision, local=False)
    is_a_folder = (
        not checkpoints.HUB_ID.fullmatch(model.checkpoint) or Path(model.checkpoint).exists()
    )
    return is_a_folder or bool(checkpoints.cached_folder(cached))


def _check_dataset(study: Study) -> str:
    require_files(study)
    read_exclusions(study.pairs.exclude)
    if study.dataset.kind == "orl":
        _require_columns(study, pl.DataFrame(schema=MANIFEST.columns))
        return f"{_room_for_pairs(study, orl.IMAGE_COUNT)}. The first run downloads them."
    manifest = read_dataset(study, say)
    for embedding in study.embeddings.values():
        if embedding.vectors:
            open_vectors(embedding.vectors, manifest.height)
    _require_columns(study, manifest)
    return _room_for_pairs(study, manifest.height)


def _room_for_pairs(study: Study, count: int) -> str:
    """Says if so many images are too few for the ordinary pairs, and raises if for the setups."""
    settings = study.pairs
    if settings.ready_made:
        return f"{count:,} images"
    pairs, images = size_of(study, ordinary=False)
    if count < images:
        raise UserError(
            f"The setups' {pairs} pairs need {images} images, and there are {count}. "
            "Lower `pairs.per_setup`."
        )
    ordinary = (count - images) // 4 * 2  # Four images make two pairs of each kind.
    if ordinary < settings.ordinary:
        return (
            f"{count:,} images, which leave room for at most {ordinary:,} ordinary pairs of each "
            f"kind, of the {settings.ordinary:,} in `pairs.ordinary`"
        )
    return f"{count:,} images"


def _require_columns(study: Study, manifest: pl.DataFrame) -> None:
    """Raises unless the manifest has the columns that the study matches on and groups by."""
    ready_made = ready_made_of(study)
    if ready_made is not None:
        pairs = with_identities(ready_made, manifest)
    else:
        matched = matched_columns(manifest, [*study.pairs.match, *study.pairs.balance])
        pairs = pl.DataFrame(schema=PAIRS.columns | {MATCHED + name: TEXT for name in matched})
    group_labels(pairs, manifest, study.scoring.group_by)


def _check_embedder(study: Study, settings: Embedding) -> str:
    if settings.vectors:
        return f"none, since the vectors are in {settings.vectors}"
    if not falls_back(settings, study.work) and pack_to_use(settings, study.work, download=False):
        return settings.pack
    return _check_checkpoint(study, settings.checkpoint, "main", TRANSFORMERS.name)


def _check_questions(study: Study) -> str:
    if count := len(read_wording(study.probes).questions):
        return f"the identity question, and {count:,} about attributes"
    return "the identity question alone"


def _check_answers(entry: Answered) -> str:
    """Reads a file of imported answers, and returns its size and the importer's first note."""
    notes: list[str] = []
    table = Importer(tell=notes.append).of_entry(entry, pl.DataFrame(schema=PAIRS.columns))
    return " ".join([f"{table.height:,}, of {table['model'].n_unique():,} responders.", *notes[:1]])


def _check_readings(study: Study) -> str:
    return f"{len(ManualOverrides(study.scoring.readings).rows):,} texts"


def _check_functions(study: Study) -> str:
    require_files(study)
    require_user_functions(study)
    return ", ".join(map(str, user_functions(study)))


def _check_conditions(study: Study) -> str:
    require_files(study)
    if falls_back(study.embedding, study.work):
        study = study.without_the_pack()
    if study.needs_outlines:
        pack_with_outlines(study.embedding.pack, study.work, download=False)
    if study.examples and study.dataset.kind != "orl":
        manifest = read_dataset(study)
        ready_made = ready_made_of(study)
        pairs = None if ready_made is None else with_identities(ready_made, manifest)
        check_examples(study, image_root(study), manifest, pairs)
    names = list(study.unswept)
    if study.transplants:
        names.append("the transplant")
    return ", ".join(names) or "none"


def _check_model(study: Study, model: Model) -> str:
    model = with_engine(model, study.work)
    library = model.engine_spec.library
    pins = model_environment(model, study).pins()
    if not any(name.startswith(library) for name in pins):
        raise UserError(f"The environment {model.environment} has no {library}. Name another.")
    return _check_server(study, model) if model.is_remote else _check_local_model(study, model)


def _check_local_model(study: Study, model: Model) -> str:
    """Checks that every part of the model can be had and loaded, and says where each one is."""
    parts = [_check_checkpoint(study, model.checkpoint, model.revision, model.engine)]
    require_loadable(model, study)
    for part, source in ("adapter", model.adapter), ("processor", model.processor_from):
        if source:
            parts.append(
                f"with the {part} of {_check_checkpoint(study, source, 'main', model.engine)}"
            )
    return f"{', '.join(parts)}, on {model.engine}"


def _check_server(study: Study, model: Model) -> str:
    """Says what would be sent to the model's server. Nothing is sent."""
    assert model.server
    requests = requests_of(model, study, size_of(study))
    key_state = "is set" if os.environ.get(model.server.key_variable) else "is not set"
    return (
        f"up to {requests:,} requests, with faces, to {model.server.url}; "
        f"{model.server.key_variable} {key_state}"
    )


def _check_checkpoint(study: Study, source: str, revision: str, engine: str) -> str:
    """Says where a checkpoint is, and at which commit. Raises if the Hub would not give it."""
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


def _check_job(allocation: slurm.Allocation) -> str:
    allocation.check()
    gpus = {0: "no GPU", 1: "1 GPU"}.get(allocation.gpus, f"{allocation.gpus} GPUs")
    return f"the cluster would accept it, with {gpus} and a limit of {allocation.minutes} minutes"
