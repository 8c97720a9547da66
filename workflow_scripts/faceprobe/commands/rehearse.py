"""`faceprobe rehearse`, and its worker in a model's environment."""

import tempfile
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel
from typer import Option

from faceprobe.base import checkpoints, downloads
from faceprobe.base.config import Study
from faceprobe.base.config_files import load_study
from faceprobe.base.errors import UserError
from faceprobe.base.images import Size, extreme_sizes
from faceprobe.base.models import Model
from faceprobe.base.progress import say
from faceprobe.commands.options import Configfiles
from faceprobe.datasets.layout import image_root
from faceprobe.datasets.manifest import read_dataset
from faceprobe.inference import rehearsal
from faceprobe.inference.rehearsal import PORTRAIT, Demands, Rehearsal
from faceprobe.probes.longest import longest_prompts
from faceprobe.probes.wording import Wording
from faceprobe.wiring.engines import with_engine
from faceprobe.wiring.environments import model_environment

SAMPLE = 1000  # Images whose sizes are read. The job itself looks at all that it shows.


class Errand(BaseModel):
    """What the worker is given, and gives back with one of the last two filled in."""

    model: Model
    folder: Path
    demands: Demands
    result: Rehearsal | None = None
    error: str | None = None


def rehearse(
    model: Annotated[
        str | None, Option(help="One model of the config, a known name or a Hugging Face id.")
    ] = None,
    configfiles: Configfiles = None,
) -> None:
    """Take each model through its real template and processor, with no GPU and no weights."""
    study = load_study(configfiles or [])
    models = [study.model(model)] if model else study.models
    if not models:
        raise UserError("The config lists no `models`. Add one, or name one with --model.")
    sizes, failed = _sizes(study), []
    for each in models:
        try:
            print(f"ok      {each.name}: {_rehearsed(with_engine(each, study.work), study, sizes)}")
        except UserError as error:
            if model:
                raise
            failed.append(each.name)
            print(f"FAILED  {each.name}: {error}")
    if failed:
        raise UserError(f"{len(failed)} of {len(models)} models failed: {', '.join(failed)}.")


def _sizes(study: Study) -> list[Size]:
    try:
        images = read_dataset(study)["image"]
    except UserError:
        say("The dataset cannot be read yet, so its images are taken to be of 1,024 px.")
        return [PORTRAIT]
    sample = images.gather_every(max(1, len(images) // SAMPLE))
    return extreme_sizes(image_root(study) / image for image in sample) or [PORTRAIT]


def _rehearsed(model: Model, study: Study, sizes: list[Size]) -> str:
    if model.server:
        return "not rehearsed, since its template and processor are the server's"
    if not model.rehearse:
        return "not rehearsed, since it has `rehearse: false`"
    if not (folder := checkpoints.local_folder(model.checkpoint)):
        checkpoint = checkpoints.of_model(model, study.work)
        folder = downloads.files(checkpoint, model.engine, weights=False)
    words = Wording.read(study.probes, model.layout)
    demands = Demands(longest_prompts(words, study.controls), sizes, words.identity)
    errand = Errand(model=model, folder=folder, demands=demands)
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary, "errand.json")
        path.write_text(errand.model_dump_json(), encoding="utf-8")
        output = model_environment(model, study).run_offline("step", "rehearse-here", str(path))
        errand = Errand.model_validate_json(path.read_bytes())
    if not (result := errand.result):
        raise UserError(errand.error or f"The rehearsal of {model.name} crashed:\n{output[-3000:]}")
    context = f" of {result.context:,}" if result.context else ""
    return (
        f"{result.pair_tokens:,} tokens for a pair of 1,024 px images on {model.engine}. "
        f"This study's longest request takes {result.longest:,}{context}, with its answer."
    )


def rehearse_here(path: Path) -> None:
    """Rehearse in this Python, and write the outcome into the given file."""
    errand = Errand.model_validate_json(path.read_bytes())
    try:
        errand.result = rehearsal.rehearse(errand.model, errand.folder, errand.demands)
    except UserError as error:
        errand.error = str(error)
    path.write_text(errand.model_dump_json(), encoding="utf-8")
