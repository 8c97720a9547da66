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
from faceprobe.stages import model_answers
from faceprobe.stages.rounds import AskingTask, ask_missing, first_requests
from faceprobe.tables.schemas import PLAIN

MINUTES = 20
COMPARED = 3  # The requests to compare about each image, and about the pair in each layout.


def shortened(model: Model) -> Model:
    """Returns the model with a trial's time limit, since short jobs leave a queue sooner."""
    resources = model.resources.model_copy(
        update={"minutes": min(model.resources.minutes, MINUTES)}
    )
    return model.model_copy(update={"resources": resources})


def try_model(model: Model, images: Iterable[str], study: Study) -> dict[str, Any]:
    """Loads a model, asks it about the first two readable images, and returns the job's record.

    No answer is kept.
    """
    root = image_root(study)
    readable = (image for image in images if image_size(root / image))
    image_a, image_b = next(readable, None), next(readable, None)
    if image_b is None:
        raise UserError(f"A trial needs two images that can be read, and {root} has fewer.")
    pair = pl.DataFrame({"pair_id": ["trial"], "image_a": [image_a], "image_b": [image_b]})
    with tempfile.TemporaryDirectory() as store:
        job = model_answers.asking_task(model, pair, root, study, Path(store))
        record = workers.run(model_environment(model, study), partial(ask_missing, job))
        answers = model_answers.AnswerStore(job, study).read()
        if record and model.engine_spec.compared_in_trial:
            record["against_transformers"] = _compare_with_transformers(job, study)._asdict()
    identity_answer = answers.filter(PLAIN, probe="identity")["text"][0]
    assert record
    return record | {
        "answers": answers.height,
        "images": [image_a, image_b],
        "said": identity_answer,
    }


def _compare_with_transformers(job: AskingTask, study: Study) -> Comparison:
    """Has a worker put a few requests that vLLM answered to transformers, and compare the odds."""
    lookup = job.lookup()
    single_turn = first_requests(job).filter(pl.col("conversation").is_null())
    answers, _ = lookup.find(single_turn)
    distinct = answers.unique(["images", "layout", "request"], maintain_order=True)
    chosen = distinct.group_by("images", "layout", maintain_order=True).head(COMPARED)
    log_odds = pl.col("log_yes").list.first() - pl.col("log_no").list.first()
    stored = lookup.store.find(chosen["key"]).select("key", log_odds.alias("odds"), "prompt_tokens")
    requests = chosen["key", "images", "layout", "request"]
    rows = requests.join(stored, on="key", maintain_order="left").drop("key").drop_nulls()
    answered = [VllmAnswer(*row) for row in rows.rows()]
    folder = finetunes.files(job.checkpoint, job.model.engine)
    call = partial(compare, job.model, folder, job.image_root, answered)
    try:
        return workers.run(model_environment(job.model, study), call)
    except workers.WorkerDied as error:
        return Comparison(reason=f"transformers cannot run it: {str(error).rstrip('.')}")


def summary(trials: list[dict[str, Any]]) -> str:
    """Returns a table of the trials, and a line on each comparison with transformers."""
    lines = [aligned(_table_rows(trials))]
    for record in trials:
        comparison = record.get("against_transformers")
        if not comparison:
            continue
        if comparison["reason"]:
            lines.append(
                f"{record['model']} was not compared with its own code: {comparison['reason']}."
            )
        else:
            lines.append(
                f"{record['model']} on vLLM is within {comparison['distance']:.2g} in log-odds of "
                f"its own code in transformers, on {comparison['requests']} requests."
            )
    return "\n".join(lines)


def _table_rows(trials: list[dict[str, Any]]) -> list[list[str]]:
    """Returns the rows of a table with one trial in each, after a row of headers."""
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
