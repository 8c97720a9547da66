"""`faceprobe check`."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from faceprobe.base import checkpoints
from faceprobe.base.config import Embedding, Study, load_study
from faceprobe.base.errors import UserError
from faceprobe.base.models import Model
from faceprobe.base.schemas import QUESTIONS
from faceprobe.base.tables import read_table
from faceprobe.commands.options import Configfiles
from faceprobe.datasets.manifest import read_dataset
from faceprobe.embedding.packs import PackUnreachable, check_pack
from faceprobe.pairs.selection import matched_columns
from faceprobe.probes.questions import questions_file
from faceprobe.wiring import slurm
from faceprobe.wiring.environments import Environment


def check(configfiles: Configfiles = None) -> None:
    """Find what would fail later in the study of config.yaml, before anything is queued."""
    study = load_study(configfiles or [])
    checks: dict[str, Callable[[], str]] = {
        "dataset": partial(_dataset, study),
        "embedder": partial(_embedder, study),
        "questions": partial(_questions, study),
        **{f"model {model.name}": partial(_model, study, model) for model in study.models},
    }
    if slurm.available():
        jobs: dict[str, Embedding | Model] = {"embedding": study.embedding}
        for name, job in (jobs | {model.name: model for model in study.models}).items():
            allocation = slurm.Allocation.of(job.resources, job.device, study.cluster)
            checks[f"job {name}"] = partial(_job, allocation)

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
    if study.dataset.kind == "orl":
        return "the workflow downloads it"
    manifest = read_dataset(study)
    matched_columns(manifest, study.pairs.match)
    if manifest.height < 8 * study.pairs.per_setup:
        raise UserError(
            f"Four setups of {study.pairs.per_setup} pairs need {8 * study.pairs.per_setup} "
            f"images, and there are {manifest.height}. Lower `pairs.per_setup`."
        )
    return f"{manifest.height:,} images"


def _embedder(study: Study) -> str:
    settings = study.embedding
    if settings.model == "arcface":
        try:
            check_pack(settings.pack, study.work)
        except PackUnreachable:
            if not settings.fallback:
                raise
        else:
            return settings.pack
    return _checkpoint(study, settings.checkpoint, "main")


def _questions(study: Study) -> str:
    return str(read_table(questions_file(study.probes), QUESTIONS).height)


def _model(study: Study, model: Model) -> str:
    pins = Environment(model.environment, study.work).pins()
    if not any(name.startswith(model.engine) for name in pins):
        raise UserError(f"The environment {model.environment} has no {model.engine}. Name another.")
    return _checkpoint(study, model.checkpoint, model.revision)


def _checkpoint(study: Study, source: str, revision: str) -> str:
    if checkpoints.local_folder(source):
        return f"the folder {source}"
    known = checkpoints.recorded(source, revision, study.work)
    return f"{source} at {checkpoints.hub_commit(source, known.revision if known else revision)}"


def _job(allocation: slurm.Allocation) -> str:
    allocation.check()
    return f"SLURM takes {allocation.gpus} GPUs for {allocation.minutes} minutes"
