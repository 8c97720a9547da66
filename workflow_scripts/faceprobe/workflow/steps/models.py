"""The steps that there is one of for each model, from its rehearsal to its answers and features."""

from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.reader import read_answers
from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import write_json
from faceprobe.core.progress import say
from faceprobe.environments.pinned import model_environment
from faceprobe.inference import downloads, finetunes
from faceprobe.inside.models import for_hooks
from faceprobe.stages.rehearsals import rehearsed, sizes_of
from faceprobe.stages.trial import try_model as run_trial
from faceprobe.tables.reader import Frame
from faceprobe.tables.writer import write_table
from faceprobe.workflow.paths import STAMP_NAME, shard_name
from faceprobe.workflow.steps.step import (
    IMAGE_ROOT,
    Contents,
    Inputs,
    Job,
    Step,
    StoreJobs,
    lacks_anything,
)

if TYPE_CHECKING:
    from faceprobe.stages.activations import FeatureStore

ASKING = ("models", "probes", "controls", "conditions", *IMAGE_ROOT)


def _asked_models(study: Study) -> list[str]:
    return [model.name for model in study.asked]


def _with_only_this_model(study: Study, name: str) -> Study:
    """Drops the other models, and the conditions that this one skips."""
    models = [model for model in study.models if model.name == name]
    asked = [model for model in models if isinstance(model, Model)]
    conditions = {
        key: condition.model_copy(update={"skip": []})
        for key, condition in study.conditions.items()
        if not any(condition.skips(model) for model in asked)
    }
    return study.model_copy(update={"models": models, "conditions": conditions})


def _model_contents(model: Model, study: Study) -> Contents:
    checkpoint = finetunes.of_model_offline(model, study.work)
    return {
        "the checkpoint": checkpoint.revision if checkpoint else None,
        "the adapter or the processor": digest(checkpoint.parts) if checkpoint else None,
        "the model's environment": digest(model_environment(model, study).pins()),
    }


def rehearse(job: Job) -> None:
    sizes = sizes_of(job.dataset["image"], job.paths.images)
    print(f"ok      {job.model_name}: {rehearsed(job.model, job.study, sizes)}")


def _rehearsal_inputs(inputs: Inputs, name: str) -> object:
    """A rehearsal tests this machine, so its key covers the path of the environment's Python."""
    model = inputs.study.model(name)
    return inputs.dataset, str(model_environment(model, inputs.study).python), model.rehearse


def try_model(job: Job) -> None:
    record = run_trial(job.model, job.dataset["image"], job.study)
    write_json(job.paths.trial(job.model_name), record)


def _trial_inputs(inputs: Inputs, name: str) -> object:
    """A trial tests the nodes that a job lands on, so its key covers the resources too."""
    return inputs.study.model(name).model_dump(mode="json"), inputs.study.cluster.model_dump()


def fetch_model(job: Job) -> None:
    """Builds the model's environment, and downloads its weights unless a server has them."""
    model = job.model
    model_environment(model, job.study).build()
    checkpoint = finetunes.of_model(model, job.study.work)
    where = model.server.url if model.server else finetunes.files(checkpoint, model.engine)
    if isinstance(where, Path) and "load_format" not in model.engine_args:
        downloads.require_weights(where, model.engine)
    say(f"{model.name} is {checkpoint.source} at {checkpoint.revision}, in {where}")


def ask(job: Job, shard: str, shards: str) -> None:
    job.answer_shards(int(shards))[int(shard)].compute()


def gather_answers(job: Job) -> None:
    answers = job.answer_store().read()
    say(f"{job.model_name}: all {answers.height:,} answers are stored.")
    write_table(answers, job.paths.answers(job.model_name))


def _asking_jobs(job: Job) -> StoreJobs:
    shards = job.model.shards
    stores = cache(partial(job.answer_shards, shards))

    def is_needed(shard: int) -> bool:
        return lacks_anything(lambda: stores()[shard].missing())

    return {
        f"ask/{job.model_name}/{shard_name(shard, shards)}": partial(is_needed, shard)
        for shard in range(shards)
    }


def import_answers(job: Job) -> None:
    """Writes an entry's own file of answers to the results, unless it is that very file."""
    name, path = job.model_name, job.paths.answers(job.model_name)
    entry = job.study.answered[name]
    answers = Importer(tell=say).of_entry(entry, job.pairs)
    # Scoring would refuse faulty answers too, but only much later.
    read_answers([Frame(str(entry.answers), answers)], job.pairs)
    if path.resolve() not in job.paths.named_by_the_config:
        write_table(answers, path)
        return
    for batch in Importer().batches(entry.answers, job.pairs):
        if (batch["model"] != name).any():
            raise UserError(
                f"{path} holds answers under other names than {name}, and would be written over. "
                f"Move it out of {job.paths.results}, and name it there."
            )


def fetch_for_looking(job: Job) -> None:
    from faceprobe.stages.activations import fetch

    fetch(job.model, job.study)


def look(job: Job) -> None:
    _feature_store(job).compute()


def read_out(job: Job) -> None:
    write_table(_feature_store(job).read(), job.paths.readouts(job.model_name))


def _feature_store(job: Job) -> "FeatureStore":
    from faceprobe.stages.activations import FeatureStore

    return FeatureStore(job.model, job.pairs, job.edits, job.paths.images, job.study)


def _looking_jobs(job: Job) -> StoreJobs:
    return {
        f"look/{job.model_name}": partial(lacks_anything, lambda: _feature_store(job).missing())
    }


STEPS = [
    Step(
        "rehearsal",
        rehearse,
        settings=ASKING,
        models=_asked_models,
        narrowed=_with_only_this_model,
        contents=lambda study, _: _model_contents(study.asked[0], study),
        other_inputs=_rehearsal_inputs,
    ),
    Step(
        "trial",
        try_model,
        settings=ASKING,
        outputs=("trial/{model}.json",),
        models=_asked_models,
        narrowed=_with_only_this_model,
        contents=lambda study, _: _model_contents(study.asked[0], study),
        other_inputs=_trial_inputs,
        store_jobs=lambda job: {f"fetch_model/{job.model_name}": lambda: True},
        logs=f"trial|trial/[^/]+/{STAMP_NAME}",
    ),
    Step(
        "answers",
        gather_answers,
        settings=ASKING,
        after=("pairs", "edits"),
        outputs=("answers/{model}.parquet",),
        models=_asked_models,
        narrowed=_with_only_this_model,
        contents=lambda study, _: _model_contents(study.asked[0], study),
        other_inputs=lambda inputs, _: inputs.examples,
        opens_images="pairs",
        opens_edits=lambda _, __: True,
        store_jobs=_asking_jobs,
        store_work="Asking {model}",
        helpers=(fetch_model, ask),
        logs=rf"gather_answers/[^/]+/{STAMP_NAME}|fetch|fetch_model/{{model}}|ask/[^/]+/\d+-of-\d+",
    ),
    Step(
        "answers",
        import_answers,
        settings=("models",),
        after=("pairs",),
        outputs=("answers/{model}.parquet",),
        models=lambda study: study.answered,
        narrowed=_with_only_this_model,
    ),
    Step(
        "inside",
        read_out,
        settings=ASKING,
        after=("pairs", "edits"),
        models=lambda study: study.looked_inside,
        narrowed=_with_only_this_model,
        contents=lambda study, _: _model_contents(for_hooks(study.asked[0]), study),
        opens_images="pairs",
        opens_edits=lambda _, __: True,
        store_jobs=_looking_jobs,
        store_work="Looking inside {model}",
        helpers=(fetch_for_looking, look),
        logs=f"read_out/[^/]+/{STAMP_NAME}|(fetch_for_looking|look)/{{model}}",
    ),
]
