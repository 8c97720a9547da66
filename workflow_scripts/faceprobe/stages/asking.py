"""From pairs to a model's answers: find what the store lacks, run the worker, read the store."""

from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.environments import workers
from faceprobe.environments.pinned import model_environment
from faceprobe.inference import finetunes
from faceprobe.probes.questions import read_wording
from faceprobe.stages.conditions import edited_pictures, settings_of, transplants_of
from faceprobe.stages.engines import require_loadable, with_engine
from faceprobe.stages.rounds import Job, announce, fill_store, in_rounds
from faceprobe.stimuli.table import NO_EDITS


def ask(
    name: str,
    pairs: pl.DataFrame,
    image_root: Path,
    study: Study,
    store: Path | None = None,
    edits: pl.DataFrame = NO_EDITS,
) -> pl.DataFrame:
    model = with_engine(study.model(name), study.work)
    job = job_of(model, pairs, image_root, study, store, edits)
    answers = fill(job, study)
    return all_stored(job) if answers is None else answers


def fill(job: Job, study: Study) -> pl.DataFrame | None:
    """Gives the answers if the store had them all. Only otherwise is an environment installed."""
    answers, missing = stored(job)
    if not missing:
        announce(job.model, 0, answers.height)
        return answers
    if not job.model.server:
        require_loadable(job.model, study)
    workers.run(model_environment(job.model, study), partial(fill_store, job))
    return None


def job_of(
    model: Model,
    pairs: pl.DataFrame,
    image_root: Path,
    study: Study,
    store: Path | None = None,
    edits: pl.DataFrame = NO_EDITS,
) -> Job:
    return Job(
        model,
        finetunes.of_model(model, study.work),
        model_environment(model, study).pins(),
        store or study.store,
        image_root,
        pairs.select("pair_id", "image_a", "image_b").rows(),
        read_wording(study.probes, model.layout),
        study.controls,
        settings_of(model, study, pairs, edits),
        transplants_of(pairs, edits, study),
        edited_pictures(edits, study),
    )


def stored(job: Job) -> tuple[pl.DataFrame, int]:
    """The answers that the store holds, and a count of missing ones."""
    return in_rounds(job, job.lookup().find)


def all_stored(job: Job) -> pl.DataFrame:
    answers, missing = in_rounds(job, partial(job.lookup().find, with_failed=True))
    if missing:
        raise UserError(
            f"{job.store} lacks {missing:,} answers of {job.model.name}. An image, the checkpoint "
            "or the store has changed since it was asked. Run again."
        )
    return answers
