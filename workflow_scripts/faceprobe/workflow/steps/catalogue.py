"""All kinds of step, and what follows from their records: a study's graph, keys and files."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path

from faceprobe.config.study import Study
from faceprobe.core.contents import content_digest
from faceprobe.core.digests import digest, source_digest
from faceprobe.workflow.paths import STAMP_NAME
from faceprobe.workflow.steps import models, results, stimuli
from faceprobe.workflow.steps.settings import plain_values, with_only
from faceprobe.workflow.steps.step import (
    Contents,
    ImageDigests,
    Inputs,
    Job,
    KeyedStep,
    Step,
    kind_and_model,
    step_name,
)

STEPS = [*stimuli.STEPS, *models.STEPS, *results.STEPS]  # Each comes after those that it reads.


def steps_of(study: Study) -> dict[str, Step]:
    """Returns the records of a study's steps by their names, with each model's steps together."""
    steps: dict[str, Step] = {}
    applicable = [step for step in STEPS if step.applies(study)]
    for is_of_a_model, group in groupby(applicable, lambda step: step.models is not None):
        records = list(group)
        if not is_of_a_model:
            steps |= {step.name: step for step in records}
            continue
        for model in study.models:
            for step in records:
                if step.models and model.name in step.models(study):
                    steps[step_name(step.name, model.name)] = step
    return steps


def settings_of(name: str, step: Step, study: Study) -> Study:
    """Returns the study as a step sees it. Reading any other setting raises an AttributeError."""
    _, model = kind_and_model(name)
    return with_only(step.narrowed(study, model), [*step.settings, "work", "cluster"])


def contents_of(step: Step, settings: Study, images: ImageDigests) -> Contents:
    """Returns the digests of the source, of a step's settings, and of whatever those name."""

    @cache
    def of_file(path: Path) -> object:
        return [path.name, content_digest(path, settings.work)] if path.is_file() else None

    return {
        "faceprobe's source": source_digest(),
        "a file that the config names": digest(plain_values(settings, of_file)),
        **step.contents(settings, images),
    }


def keyed_steps(study: Study, images: ImageDigests, inputs: Inputs) -> dict[str, KeyedStep]:
    """Computes the key of each step, which covers the keys of the steps that it reads."""
    keyed: dict[str, KeyedStep] = {}
    for name, step in steps_of(study).items():
        _, model = kind_and_model(name)
        kinds = step.after(study) if callable(step.after) else step.after
        after = list(_steps_read(kinds, model, keyed))
        contents = contents_of(step, settings_of(name, step, study), images)
        earlier_keys = [keyed[earlier].key for earlier in after]
        key = digest(contents, step.other_inputs(inputs, model), earlier_keys)
        keyed[name] = KeyedStep(name, after, contents, key[:16])
    return keyed


def _steps_read(kinds: Iterable[str], model: str, earlier: Iterable[str]) -> Iterator[str]:
    """Yields the earlier steps of these kinds. A model's step reads no other model's."""
    for name in earlier:
        kind, its_model = kind_and_model(name)
        is_another_models = model and its_model and its_model != model
        if kind in kinds and not is_another_models:
            yield name


def missing_jobs(job: Job) -> list[str]:
    """Returns the jobs that must fill a step's store. The steps before it must be done."""
    store_jobs = job.launch.records[job.step.name].store_jobs
    return [name for name, missing in store_jobs(job).items() if missing()] if store_jobs else []


def output_patterns(study: Study) -> dict[str, str]:
    """Returns for each step that has results the pattern of their paths under the results."""
    patterns = {}
    for name, step in steps_of(study).items():
        _, model = kind_and_model(name)
        files = [
            re.escape(output).replace(r"\*", r"\w+").replace(r"\{model\}", re.escape(model))
            for output in step.outputs
        ]
        if files:
            patterns[name] = "|".join(files)
    return patterns


def step_that_makes(file: str, study: Study) -> str | None:
    """Returns the step that writes this path under the results, if the study has one."""
    for name, pattern in output_patterns(study).items():
        if re.fullmatch(pattern, file):
            return name
    return None


def job_files(extension: str, model_names: Iterable[str]) -> str:
    """Returns the pattern of the rules' logs or benchmarks, as paths from their folder."""
    any_model = "|".join(map(re.escape, model_names)) or "/"
    patterns = ["demo", r"result/.+\.(parquet|npy|csv|json|md|tex|txt|html|png|pdf)"]
    for step in STEPS:
        rule = step.run.__name__
        patterns.append(step.logs or (f"{rule}/[^/]+/{STAMP_NAME}" if step.models else rule))
        if step.store_jobs:
            patterns.append(
                f"list_missing/{step_name(step.name, '{model}' if step.models else '')}"
            )
    return rf"({'|'.join(patterns)})\.{extension}".replace("{model}", f"({any_model})")
