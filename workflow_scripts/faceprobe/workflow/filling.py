"""The jobs that download, or fill a store. They leave no stamp, and skip what is already there."""

from pathlib import Path

from faceprobe.core.atomic import write_json
from faceprobe.core.progress import say
from faceprobe.embedding.packs import pack_with_outlines
from faceprobe.environments.pinned import (
    editing_environments,
    embedding_environment,
    model_environment,
)
from faceprobe.inference import downloads, finetunes
from faceprobe.stages import embedding
from faceprobe.stages.edited_vectors import EditedVectors
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.keys import kind_of
from faceprobe.workflow.missing import missing_jobs

# By kind of step, what the jobs that fill its store do.
WORK = {
    "vectors": "Embedding the images",
    "edits": "Editing the pairs' images",
    "cosines": "Embedding the edited images",
    "answers": "Asking {model}",
    "inside": "Looking inside {model}",
}


def fetch_embedder(job: Job, role: str) -> None:
    settings = job.study.embeddings[role]
    embedding.fetch_weights(settings, job.study.work)
    embedding_environment(settings, settings.model, job.study).build()


def fetch_model(job: Job) -> None:
    model = job.model
    model_environment(model, job.study).build()
    checkpoint = finetunes.of_model(model, job.study.work)
    where = model.server.url if model.server else finetunes.files(checkpoint, model.engine)
    if isinstance(where, Path) and "load_format" not in model.engine_args:
        downloads.require_weights(where, model.engine)
    say(f"{model.name} is {checkpoint.source} at {checkpoint.revision}, in {where}")


def fetch_landmarks(job: Job) -> None:
    if job.study.needs_outlines:
        pack_with_outlines(job.study.embedding.pack, job.study.work)
    for environment in editing_environments(job.study):
        environment.build()


def list_missing(job: Job, output: str) -> None:
    jobs = missing_jobs(job)
    if jobs and (work := WORK.get(kind_of(job.step.name))):
        count = "one job" if len(jobs) == 1 else f"{len(jobs)} jobs"
        say(f"{work.format(model=job.model_name)} in {count}.")
    write_json(Path(output), {"jobs": jobs})


def embed(job: Job, role: str, shard: str) -> None:
    weights, _ = embedding.fetch_weights(job.study.embeddings[role], job.study.work)
    job.vector_store(role, weights, int(shard)).compute()


def edit(job: Job, shard: str) -> None:
    job.edit_store(int(shard)).compute()
    if job.study.transplants and (own := job.to_transplant(int(shard))).height:
        job.transplant_store(own).compute()


def embed_edits(job: Job) -> None:
    weights, _ = embedding.fetch_weights(job.study.embedding, job.study.work)
    EditedVectors(job.edits, weights, job.study).compute()


def ask(job: Job, shard: str, shards: str) -> None:
    job.answer_store(int(shard), int(shards)).compute()


def fetch_for_looking(job: Job) -> None:
    from faceprobe.stages import looking

    looking.fetch(job.model, job.study)


def look(job: Job) -> None:
    job.feature_store().compute()
