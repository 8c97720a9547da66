"""`faceprobe step trial` and `trial-summary`: each model's self-test and one pair."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

import polars as pl
from typer import Option

from faceprobe.base import checkpoints
from faceprobe.base.atomic import write_json
from faceprobe.base.errors import UserError
from faceprobe.base.grids import aligned
from faceprobe.base.images import image_size
from faceprobe.base.manifests import IMAGES
from faceprobe.base.tables import read_table
from faceprobe.commands.ask import answers_about
from faceprobe.commands.options import Configfiles, study_from
from faceprobe.datasets.layout import image_root
from faceprobe.inference.asking import Asker
from faceprobe.wiring.environments import model_environment


def trial(
    name: str,
    manifest: Annotated[Path, Option()],
    out: Annotated[Path, Option()],
    configfiles: Configfiles = None,
) -> None:
    """Load a model, and ask it about the dataset's first two images. No answer is kept."""
    study = study_from(configfiles)
    model, root = study.model(name), image_root(study)
    environment = model_environment(model, study)
    environment.enter()
    readable = (each for each in read_table(manifest, IMAGES)["image"] if image_size(root / each))
    a, b = next(readable, None), next(readable, None)
    if b is None:
        raise UserError(f"A trial needs two images that can be read, and {root} has fewer.")
    pair = pl.DataFrame({"pair_id": ["trial"], "image_a": [a], "image_b": [b]})
    checkpoint = checkpoints.of_model(model, study.work)
    with tempfile.TemporaryDirectory() as store:
        asker = Asker(model, checkpoint, environment.pins(), Path(store), root)
        answers = answers_about(pair, asker, study)
    record = asker.started.record() if asker.started else {"model": name, "device": "server"}
    said = answers.filter(probe="identity")["text"].item()
    write_json(out, record | {"answers": answers.height, "images": [a, b], "said": said})


def trial_summary(trials: list[Path]) -> None:
    """Print the trials side by side."""
    columns = {
        "Device": "device",
        "Load (s)": "load_seconds",
        "Answers/s": "answers_per_second",
        "Memory (GB)": "peak_memory_gb",
        "GPU (GB)": "gpu_memory_gb",
    }
    rows = [["Model", "Self-test", "Path", *columns, "Same person?"]]
    for record in (json.loads(path.read_bytes()) for path in trials):
        test = record.get("self_test", {})
        cells = [test.get("result"), test.get("path"), *map(record.get, columns.values())]
        shown = ["" if cell is None else str(cell) for cell in cells]
        rows.append([record["model"], *shown, repr(record["said"][:30])])
    print(aligned(rows))
