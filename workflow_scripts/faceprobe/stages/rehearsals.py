"""`faceprobe rehearse`: each model's rehearsal, by a worker in its own environment."""

import tempfile
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.images import Size, extreme_sizes, image_size
from faceprobe.core.progress import say
from faceprobe.datasets.dataset import read_dataset
from faceprobe.datasets.layout import image_root
from faceprobe.environments import workers
from faceprobe.environments.pinned import model_environment
from faceprobe.inference import downloads, finetunes, rehearsal
from faceprobe.inference.rehearsal import PORTRAIT
from faceprobe.probes.questions import read_wording
from faceprobe.stages.conditions import resolve_conditions
from faceprobe.stages.engines import require_loadable, with_engine
from faceprobe.stages.rounds import requirements_of

SAMPLE = 1000  # About this many images are measured. The job itself measures all that it shows.
NO_HUB_NO_GPU = {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}


def rehearse(study: Study, model: str | None) -> None:
    """Rehearses the model of that name, or else all of the study's, and prints each outcome."""
    models = [study.model(model)] if model else study.asked
    if not models:
        raise UserError("The config lists no `models` to ask. Add one, or name one with --model.")
    sizes = _dataset_sizes(study)
    failed = []
    for entry in models:
        try:
            outcome = rehearsed(with_engine(entry, study.work), study, sizes)
            print(f"ok      {entry.name}: {outcome}")
        except UserError as error:
            if model:
                raise
            failed.append(entry.name)
            print(f"FAILED  {entry.name}: {error}")
    if failed:
        raise UserError(f"{len(failed)} of {len(models)} models failed: {', '.join(failed)}.")


def _dataset_sizes(study: Study) -> list[Size]:
    try:
        images = read_dataset(study)["image"]
    except UserError:
        say("The dataset cannot be read yet, so its images are taken to be of 1,024 px.")
        return [PORTRAIT]
    return sizes_of(images, image_root(study))


def sizes_of(images: pl.Series, root: Path) -> list[Size]:
    """Returns the sizes that may take the most tokens, among a sample of the images."""
    sample = images.gather_every(max(1, len(images) // SAMPLE))
    return extreme_sizes(image_size(root / image) for image in sample) or [PORTRAIT]


def rehearsed(model: Model, study: Study, sizes: list[Size]) -> str:
    """Rehearses a model in its own environment, and returns the outcome in words."""
    if model.is_remote:
        return "not rehearsed, since its template and processor are the server's"
    if not model.rehearse:
        return "not rehearsed, since it has `rehearse: false`"
    require_loadable(model, study)
    checkpoint = finetunes.of_model(model, study.work)
    folder = finetunes.files(checkpoint, model.engine, weights=False)
    weight_bytes = downloads.weight_bytes(checkpoint, folder, model.engine)
    wording = read_wording(study.probes, model.layout)
    requirements = requirements_of(wording, study.controls, resolve_conditions(model, study), sizes)
    call = partial(rehearsal.rehearse, model, folder, requirements, weight_bytes)
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            result = workers.run(model_environment(model, study), call, NO_HUB_NO_GPU, output)
        except workers.WorkerDied as error:
            output.seek(0)
            last_output = output.read()[-3000:]
            raise UserError(
                f"The rehearsal of {model.name} crashed:\n{last_output}{error}"
            ) from error
    return _summary(model, result, len(study.conditions_of(model)))


def _summary(model: Model, result: rehearsal.Rehearsal, conditions: int) -> str:
    context = f" of {result.context:,}" if result.context else ""
    sentences = [
        f"{result.pair_tokens:,} tokens for a pair of 1,024 px images on {model.engine}.",
        f"This study's longest request takes {result.longest:,}{context}, with its answer.",
    ]
    if conditions:
        plural = "s" if conditions > 1 else ""
        sentences.append(f"It takes its {conditions} condition{plural}.")
    if model.device == "cuda":
        sentences.append(str(result.memory or "The size of its weights is not known."))
    return " ".join(sentences)
