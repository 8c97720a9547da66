"""The steps up to the answers. Each calls a stage, and writes what that gives.

What is slow to import is imported by the step that needs it.
"""

from functools import cache
from pathlib import Path

import polars as pl

from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.loading import read_answers
from faceprobe.config.conditions import ALSO_STITCHED
from faceprobe.core.atomic import write_json
from faceprobe.core.errors import UserError
from faceprobe.core.images import image_size
from faceprobe.core.progress import say
from faceprobe.embedding.vectors import write_vectors
from faceprobe.inference.pictures import stitched_sizes
from faceprobe.pairs.groups import group_labels
from faceprobe.probes.examples import check_examples
from faceprobe.stages import embedding, rehearsing, trial
from faceprobe.stages.edited_vectors import EditedVectors
from faceprobe.tables.columns import COUNT
from faceprobe.tables.reader import Frame
from faceprobe.tables.schemas import FACES
from faceprobe.tables.writer import write_table
from faceprobe.workflow.jobs import Job


def gather_vectors(job: Job) -> None:
    paths, weights = job.paths, {role: job.weights(role) for role in job.study.embedders}
    say("\n".join(job.dataset_notes))
    found = embedding.gather(job.dataset, job.images, weights, job.study)
    for problem, count in found.left_out["problem"].value_counts(sort=True).head(5).rows():
        say(f"Left out {count:,} images, listed in {paths.left_out}: {problem}.")
    if FACES in found.manifest.columns:
        crowded = found.manifest.filter(pl.col(FACES).cast(COUNT, strict=False) > 1)["image"]
        if len(crowded):
            say(f"{len(crowded):,} images show several faces, such as {crowded[0]}.")
    for role, path in paths.vectors.items():
        write_vectors(found.vectors[role], path)
    write_table(found.manifest, paths.manifest)
    _write_unless_empty(found.left_out, paths.left_out)


def pairs(job: Job) -> None:
    from faceprobe.pairs.making import make_pairs
    from faceprobe.pairs.summary import summary

    paths = job.paths
    vectors = paths.vectors["ranking"], paths.vectors.get("audit")
    table = make_pairs(paths.manifest, *vectors, paths.images, job.study)
    write_table(table, paths.pairs)
    say(summary(table))


def check_pairs(job: Job) -> None:
    """These mistakes would otherwise show only after a wait in the queue."""
    group_labels(job.pairs, job.manifest, job.study.scoring.group_by)
    check_examples(job.study, job.paths.images, job.dataset, job.pairs)
    if ALSO_STITCHED in job.study.conditions:
        size = cache(lambda image: image_size(job.paths.images / image))
        for images in job.pairs["image_a", "image_b"].rows():
            if sizes := list(filter(None, map(size, images))):
                stitched_sizes(sizes, " beside ".join(images))


def gather_edits(job: Job) -> None:
    paths, table = job.paths, job.edit_store().read()
    if job.study.transplants:
        table = table.vstack(job.transplant_store(job.pairs).read())
    failed = table.drop_nulls("problem")["condition", "image", "problem"]
    for name, count in failed.group_by("condition", maintain_order=True).len().rows():
        say(f"{name}: {count:,} images cannot be edited, and are listed in {paths.not_edited}.")
    write_table(table, paths.edits)
    _write_unless_empty(failed, paths.not_edited)


def gather_cosines(job: Job) -> None:
    unedited = dict(zip(job.manifest["image"], job.vectors("ranking"), strict=True))
    vectors = EditedVectors(job.edits, job.weights("ranking"), job.study)
    write_table(vectors.cosines(job.pairs, unedited), job.paths.cosines)


def rehearse(job: Job) -> None:
    sizes = rehearsing.sizes_of(job.dataset["image"], job.paths.images)
    print(f"ok      {job.model_name}: {rehearsing.rehearsed(job.model, job.study, sizes)}")


def try_model(job: Job) -> None:
    path = job.paths.trial(job.model_name)
    write_json(path, trial.try_model(job.model, job.dataset["image"], job.study))


def gather_answers(job: Job) -> None:
    path, answers = job.paths.answers(job.model_name), job.answer_store().read()
    say(f"{job.model_name}: all {answers.height:,} answers are stored.")
    write_table(answers, path)


def read_out(job: Job) -> None:
    write_table(job.feature_store().read(), job.paths.readouts(job.model_name))


def import_answers(job: Job) -> None:
    name, path = job.model_name, job.paths.answers(job.model_name)
    entry = job.study.answered[name]
    source, answers = entry.answers, Importer(tell=say).of_entry(entry, job.pairs)
    read_answers([Frame(str(source), answers)], job.pairs)  # Scoring would refuse them much later.
    if path.resolve() not in job.paths.named_by_the_config:
        write_table(answers, path)
    elif any((batch["model"] != name).any() for batch in Importer().batches(source, job.pairs)):
        raise UserError(
            f"{path} holds answers under other names than {name}, and would be written over. "
            f"Move it out of {job.paths.results}, and name it there."
        )


def _write_unless_empty(table: pl.DataFrame, path: Path) -> None:
    if table.height:
        write_table(table, path)
    else:
        path.unlink(missing_ok=True)
