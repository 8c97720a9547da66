"""The trial: a model's self-test and one pair, with vLLM held against transformers."""

import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.grids import aligned
from faceprobe.core.images import image_size
from faceprobe.datasets.layout import image_root
from faceprobe.environments import workers
from faceprobe.environments.pinned import model_environment
from faceprobe.inference import finetunes
from faceprobe.inference.comparison import Comparison, VllmAnswer, compare
from faceprobe.stages import asking
from faceprobe.stages.rounds import Job, fill_store, first_requests
from faceprobe.tables.schemas import PLAIN

MINUTES = 20
COMPARED = 3  # Requests about each image, and about the pair in each layout.


def shortened(model: Model) -> Model:
    """Short jobs get through a queue sooner."""
    resources = model.resources.model_copy(
        update={"minutes": min(model.resources.minutes, MINUTES)}
    )
    return model.model_copy(update={"resources": resources})


def try_model(model: Model, images: Iterable[str], study: Study) -> dict[str, Any]:
    """Load a model, and ask it about the first two images. No answer is kept."""
    root = image_root(study)
    readable = (image for image in images if image_size(root / image))
    a, b = next(readable, None), next(readable, None)
    if b is None:
        raise UserError(f"A trial needs two images that can be read, and {root} has fewer.")
    pair = pl.DataFrame({"pair_id": ["trial"], "image_a": [a], "image_b": [b]})
    with tempfile.TemporaryDirectory() as store:
        job = asking.job_of(model, pair, root, study, Path(store))
        record = workers.run(model_environment(model, study), partial(fill_store, job))
        answers = asking.AnswerStore(job, study).read()
        if record and model.engine == "vllm":
            record["against_transformers"] = _compared(job, study)._asdict()
    said = answers.filter(PLAIN, probe="identity")["text"][0]
    assert record
    return record | {"answers": answers.height, "images": [a, b], "said": said}


def _compared(job: Job, study: Study) -> Comparison:
    lookup, plain = job.lookup(), first_requests(job).filter(pl.col("conversation").is_null())
    asked = lookup.find(plain)[0].unique(["images", "layout", "request"], maintain_order=True)
    few = asked.group_by("images", "layout", maintain_order=True).head(COMPARED)
    odds = pl.col("log_yes").list.first() - pl.col("log_no").list.first()
    stored = lookup.store.find(few["key"]).select("key", odds.alias("odds"), "prompt_tokens")
    rows = few["key", "images", "layout", "request"].join(stored, on="key", maintain_order="left")
    answered = [VllmAnswer(*row) for row in rows.drop("key").drop_nulls().rows()]
    folder = finetunes.files(job.checkpoint, job.model.engine)
    call = partial(compare, job.model, folder, job.image_root, answered)
    try:
        return workers.run(model_environment(job.model, study), call)
    except workers.WorkerDied as error:
        return Comparison(reason=f"transformers cannot run it: {str(error).rstrip('.')}")


def summary(trials: list[dict[str, Any]]) -> str:
    lines = [aligned(_side_by_side(trials))]
    for record in trials:
        if not (found := record.get("against_transformers")):
            continue
        if found["reason"]:
            lines.append(
                f"{record['model']} was not compared with its own code: {found['reason']}."
            )
        else:
            lines.append(
                f"{record['model']} on vLLM is within {found['distance']:.2g} in log-odds of its "
                f"own code in transformers, on {found['requests']} requests."
            )
    return "\n".join(lines)


def _side_by_side(trials: list[dict[str, Any]]) -> list[list[str]]:
    columns = {
        "Device": "device",
        "Load (s)": "load_seconds",
        "Answers/s": "answers_per_second",
        "Memory (GB)": "peak_memory_gb",
        "GPU (GB)": "gpu_memory_gb",
    }
    rows = [["Model", "Self-test", "Path", *columns, "Same person?"]]
    for record in trials:
        test = record.get("self_test", {})
        cells = [test.get("result"), test.get("path"), *map(record.get, columns.values())]
        shown = ["" if cell is None else str(cell) for cell in cells]
        rows.append([record["model"], *shown, repr(record["said"][:30])])
    return rows
