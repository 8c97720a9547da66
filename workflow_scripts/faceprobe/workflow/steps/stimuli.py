"""The steps that make what the models are shown: the vectors, the pairs and the edited images.

What is slow to import is imported by the function that needs it.
"""

from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from faceprobe.config.conditions import (
    ALSO_STITCHED,
    BUILT_IN,
    BUILT_IN_CONDITIONS,
    Condition,
)
from faceprobe.config.study import Study
from faceprobe.core.contents import content_digest
from faceprobe.core.digests import digest
from faceprobe.core.images import image_size
from faceprobe.core.progress import say
from faceprobe.datasets.layout import image_root
from faceprobe.embedding.packs import pack_digest, pack_with_outlines
from faceprobe.embedding.store import Weights
from faceprobe.embedding.vectors import write_vectors
from faceprobe.environments.pinned import editing_environments, embedding_environment
from faceprobe.inference.pictures import stitched_sizes
from faceprobe.pairs.groups import group_labels
from faceprobe.probes.examples import check_examples
from faceprobe.stages.embedding import (
    EditedVectors,
    VectorStore,
    fetch_weights,
    gather,
    known_weights,
)
from faceprobe.stages.user_functions import sampled_edits
from faceprobe.tables.columns import COUNT
from faceprobe.tables.schemas import FACES
from faceprobe.tables.writer import write_table
from faceprobe.workflow.paths import shard_name
from faceprobe.workflow.steps.step import (
    IMAGE_ROOT,
    Contents,
    ImageDigests,
    Job,
    Step,
    StoreJobs,
    lacks_anything,
    weights_label,
)

if TYPE_CHECKING:
    from faceprobe.stages.edited_images import EditStore
    from faceprobe.stages.transplants import TransplantStore


def fetch_embedder(job: Job, role: str) -> None:
    settings = job.study.embeddings[role]
    fetch_weights(settings, job.study.work)
    embedding_environment(settings, settings.model, job.study).build()


def embed(job: Job, role: str, shard: str) -> None:
    weights, _ = fetch_weights(job.study.embeddings[role], job.study.work)
    _vector_store(job, role, weights, int(shard)).compute()


def gather_vectors(job: Job) -> None:
    """Writes the stored vectors and their manifest to the results, and lists the other images."""
    paths = job.paths
    weights = {role: job.weights(role) for role in job.study.embedders}
    say("\n".join(job.launch.dataset_notes))
    embedded = gather(job.dataset, job.images, weights, job.study)
    for problem, count in embedded.left_out["problem"].value_counts(sort=True).head(5).rows():
        say(f"Left out {count:,} images, listed in {paths.left_out}: {problem}.")
    if FACES in embedded.manifest.columns:
        crowded = embedded.manifest.filter(pl.col(FACES).cast(COUNT, strict=False) > 1)["image"]
        if len(crowded):
            say(f"{len(crowded):,} images show several faces, such as {crowded[0]}.")
    for role, path in paths.vectors.items():
        write_vectors(embedded.vectors[role], path)
    write_table(embedded.manifest, paths.manifest)
    _write_unless_empty(embedded.left_out, paths.left_out)


def _vector_store(job: Job, role: str, weights: Weights, shard: int) -> VectorStore:
    return VectorStore(job.images, role, weights, job.study, shard)


def _embedding_jobs(job: Job) -> StoreJobs:
    def missing(role: str, shard: int) -> object:
        return _vector_store(job, role, job.weights(role), shard).missing()

    return {
        f"embed/{role}/{shard_name(shard, settings.shards)}": partial(missing, role, shard)
        for role, settings in job.study.embedders.items()
        for shard in range(settings.shards)
    }


def _embedder_contents(study: Study, _: ImageDigests) -> Contents:
    """Returns the digests of each embedder's weights and pins, or of the vectors that are given."""
    contents: Contents = {}
    for role, settings in study.embeddings.items():
        if settings.vectors:
            contents[weights_label(role)] = content_digest(settings.vectors, study.work)
            continue
        weights = known_weights(settings, study.work)
        pins = embedding_environment(settings, settings.model, study).pins()
        contents[weights_label(role)] = weights.digest if weights else None
        contents[f"the {role} embedder's environment"] = digest(pins)
    return contents


def pairs(job: Job) -> None:
    from faceprobe.pairs.pipeline import make_pairs
    from faceprobe.pairs.summary import summary

    paths = job.paths
    ranking, audit = paths.vectors["ranking"], paths.vectors.get("audit")
    table = make_pairs(paths.manifest, ranking, audit, paths.images, job.study)
    write_table(table, paths.pairs)
    say(summary(table))


def check_pairs(job: Job) -> None:
    """Refuses groups, examples or image sizes that would fail only after a wait in the queue."""
    group_labels(job.pairs, job.manifest, job.study.scoring.group_by)
    check_examples(job.study, job.paths.images, job.dataset, job.pairs)
    if ALSO_STITCHED in job.study.conditions:
        size_of = cache(lambda image: image_size(job.paths.images / image))
        for images in job.pairs["image_a", "image_b"].rows():
            sizes = [size for size in map(size_of, images) if size]
            if sizes:
                stitched_sizes(sizes, " beside ".join(images))


def _with_any_stitching(study: Study, _: str) -> Study:
    """Notes as a condition that some model stitches, so the key need not cover the models."""
    if not study.stitches:
        return study
    conditions = study.conditions | {ALSO_STITCHED: BUILT_IN[ALSO_STITCHED]}
    return study.model_copy(update={"conditions": conditions})


def fetch_landmarks(job: Job) -> None:
    if job.study.needs_outlines:
        pack_with_outlines(job.study.embedding.pack, job.study.work)
    for environment in editing_environments(job.study):
        environment.build()


def edit(job: Job, shard: str) -> None:
    _edit_store(job, int(shard)).compute()
    if job.study.transplants:
        own_pairs = _pairs_to_transplant(job, int(shard))
        if own_pairs.height:
            _transplant_store(job, own_pairs).compute()


def gather_edits(job: Job) -> None:
    """Writes the table of stored edits to the results, and lists the images that have none."""
    paths, edits = job.paths, _edit_store(job).read()
    if job.study.transplants:
        edits = edits.vstack(_transplant_store(job, job.pairs).read())
    failed = edits.drop_nulls("problem")["condition", "image", "problem"]
    for name, count in failed.group_by("condition", maintain_order=True).len().rows():
        say(f"{name}: {count:,} images cannot be edited, and are listed in {paths.not_edited}.")
    write_table(edits, paths.edits)
    _write_unless_empty(failed, paths.not_edited)


def _edit_store(job: Job, shard: int | None = None) -> "EditStore":
    from faceprobe.stages.edited_images import EditStore

    return EditStore(job.pairs, job.paths.images, job.study, shard, job.launch.images)


def _pairs_to_transplant(job: Job, shard: int) -> pl.DataFrame:
    return job.pairs.filter("same_identity")[shard :: job.study.editing.shards]


def _transplant_store(job: Job, some_pairs: pl.DataFrame) -> "TransplantStore":
    from faceprobe.stages.transplants import TransplantStore

    auditor = "audit" if "audit" in job.paths.vectors else "ranking"
    vectors = job.vectors(auditor)
    return TransplantStore(some_pairs, job.manifest, vectors, job.paths.images, job.study)


def _editing_jobs(job: Job) -> StoreJobs:
    missing_transplants = cache(lambda: _transplant_store(job, job.pairs).missing())

    def missing(shard: int) -> object:
        if _edit_store(job, shard).missing():
            return True
        if not job.study.transplants:
            return False
        return missing_transplants() & set(_pairs_to_transplant(job, shard)["pair_id"])

    shards = job.study.editing.shards
    return {
        f"edit/{shard_name(shard, shards)}": partial(lacks_anything, partial(missing, shard))
        for shard in range(shards)
    }


def _edit_contents(study: Study, images: ImageDigests) -> Contents:
    """Returns the digests of the landmarks' pack, and of what each edit of the user's returns."""
    contents: Contents = {}
    if study.needs_outlines:
        contents["the embedder's pack"] = pack_digest(study.embedding.pack, study.work)
    for name, sampled in sampled_edits(study, image_root(study), images).items():
        if sampled.custom:
            contents[f"what the edit of {name} returns"] = sampled.custom.returns
    return contents


def with_only_edits(study: Study, _: str) -> Study:
    """Drops all of the conditions and controls but what they do to the images."""
    conditions = {
        name: Condition(image=condition.image)
        for name, condition in study.conditions.items()
        if condition.image
    }
    switches = [built_in.switch for built_in in BUILT_IN_CONDITIONS if built_in.needs_edited_images]
    controls = {name: study.controls.get(name, False) for name in switches}
    return study.model_copy(update={"conditions": conditions, "controls": controls})


def embed_edits(job: Job) -> None:
    weights, _ = fetch_weights(job.study.embedding, job.study.work)
    EditedVectors(job.edits, weights, job.study).compute()


def gather_cosines(job: Job) -> None:
    unedited = dict(zip(job.manifest["image"], job.vectors("ranking"), strict=True))
    write_table(_edited_vectors(job).cosines(job.pairs, unedited), job.paths.cosines)


def _edited_vectors(job: Job) -> EditedVectors:
    return EditedVectors(job.edits, job.weights("ranking"), job.study)


def _write_unless_empty(table: pl.DataFrame, path: Path) -> None:
    if table.height:
        write_table(table, path)
    else:
        path.unlink(missing_ok=True)


STEPS = [
    Step(
        "vectors",
        gather_vectors,
        settings=("embedding", "audit.embedding", *IMAGE_ROOT),
        outputs=("manifest.parquet", "left_out.csv", "embeddings.npy", "audit_embeddings.npy"),
        contents=_embedder_contents,
        other_inputs=lambda inputs, _: inputs.dataset,
        store_jobs=_embedding_jobs,
        store_work="Embedding the images",
        helpers=(fetch_embedder, embed),
        logs=r"gather_vectors|fetch_embedder/(ranking|audit)|embed/(ranking|audit)/\d+-of-\d+",
    ),
    Step(
        "pairs",
        pairs,
        settings=("pairs", "audit", "embedding.name", *IMAGE_ROOT),
        after=("vectors",),
        outputs=("pairs.parquet",),
        opens_images="all",
    ),
    Step(
        "checks",
        check_pairs,
        settings=("scoring.group_by", "conditions"),
        after=("vectors", "pairs"),
        applies=lambda study: bool(study.scoring.group_by or study.examples or study.stitches),
        narrowed=_with_any_stitching,
        other_inputs=lambda inputs, _: inputs.examples,
    ),
    Step(
        "edits",
        gather_edits,
        settings=(
            *("conditions", "controls", "embedding", "audit", "editing"),
            *("pairs.seed", "pairs.exclude", *IMAGE_ROOT),
        ),
        after=("vectors", "pairs"),
        outputs=("edits.parquet", "not_edited.csv"),
        applies=lambda study: study.edits_images,
        narrowed=with_only_edits,
        contents=_edit_contents,
        opens_images="all",
        store_jobs=_editing_jobs,
        store_work="Editing the pairs' images",
        helpers=(fetch_landmarks, edit),
        logs=r"gather_edits|fetch_landmarks|edit/\d+-of-\d+",
    ),
    Step(
        "cosines",
        gather_cosines,
        settings=("conditions", "controls", "embedding", "audit.embedding", "pairs.format"),
        after=("vectors", "pairs", "edits"),
        outputs=("edited_cosines.parquet",),
        applies=lambda study: study.edits_images and not study.embedding.vectors,
        narrowed=with_only_edits,
        contents=_embedder_contents,
        opens_edits=lambda _, __: True,
        store_jobs=lambda job: {"embed_edits": lambda: _edited_vectors(job).missing()},
        store_work="Embedding the edited images",
        helpers=(embed_edits,),
        logs="gather_cosines|embed_edits",
    ),
]
