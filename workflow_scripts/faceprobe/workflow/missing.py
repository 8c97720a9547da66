"""Which jobs must run before a step can read all that it needs from its store.

A job is named by its rule and its wildcards, as in ask/Molmo-7B-O/0-of-2.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

from faceprobe.core.errors import UserError
from faceprobe.inference.finetunes import of_model_offline
from faceprobe.inference.store import AnswerChunks
from faceprobe.stages.edited_vectors import EditedVectors
from faceprobe.workflow.jobs import Job
from faceprobe.workflow.keys import kind_of
from faceprobe.workflow.paths import shard_name


def all_jobs(job: Job) -> list[str]:
    match kind_of(job.step.name):
        case "vectors":
            return [
                f"embed/{role}/{shard_name(shard, settings.shards)}"
                for role, settings in job.study.embedders.items()
                for shard in range(settings.shards)
            ]
        case "edits":
            shards = job.study.editing.shards
            return [f"edit/{shard_name(shard, shards)}" for shard in range(shards)]
        case "cosines":
            return ["embed_edits"]
        case "inside":
            return [f"look/{job.model_name}"]
        case "trial":
            return [f"fetch_model/{job.model_name}"]
    shards = job.model.shards
    return [f"ask/{job.model_name}/{shard_name(shard, shards)}" for shard in range(shards)]


def missing_jobs(job: Job) -> list[str]:
    """Once the steps before it are done."""
    needed: list[object]
    match kind_of(job.step.name):
        case "vectors":
            needed = [
                job.vector_store(role, job.weights(role), shard).missing()
                for role, settings in job.study.embedders.items()
                for shard in range(settings.shards)
            ]
        case "edits":
            needed = list(_lacking_edits(job))
        case "cosines":
            needed = [EditedVectors(job.edits, job.weights("ranking"), job.study).missing()]
        case "inside":
            needed = [_lacks(lambda: job.feature_store().missing())]
        case "trial":
            needed = [True]
        case _:
            needed = [_lacks(partial(_missing_answers, job, n)) for n in range(job.model.shards)]
    return [name for name, is_needed in zip(all_jobs(job), needed, strict=True) if is_needed]


def is_new_model(job: Job) -> bool:
    """Whether it is known, before there are pairs, that the store has none of its answers."""
    if kind_of(job.step.name) != "answers":
        return False
    model, study = job.model, job.study
    known = of_model_offline(model, study.work)
    return not (known and AnswerChunks(study.store, model.checkpoint).names())


def _lacking_edits(job: Job) -> Iterator[bool]:
    """For each shard."""
    transplants = cache(lambda: job.transplant_store(job.pairs).missing())

    def lacks(shard: int) -> bool:
        return bool(job.edit_store(shard).missing()) or (
            job.study.transplants and bool(transplants() & {*job.to_transplant(shard)["pair_id"]})
        )

    return (_lacks(partial(lacks, shard)) for shard in range(job.study.editing.shards))


def _missing_answers(job: Job, shard: int) -> int:
    return job.answer_store(shard, job.model.shards).missing()


def _lacks(missing: Callable[[], object]) -> bool:
    try:
        return bool(missing())
    except UserError:
        return True  # Its own job says why, and stops no other model.
