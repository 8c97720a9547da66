"""From pairs to their edited images, and to what the embedder makes of those."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.contents import content_digests
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.embedding import landmarks
from faceprobe.embedding.devices import cpu_count
from faceprobe.embedding.packs import pack_digest, pack_to_use, pack_with_outlines
from faceprobe.embedding.store import Weights, lacking
from faceprobe.embedding.vectors import Floats
from faceprobe.embedding.worker import Job, fill_store
from faceprobe.environments import workers
from faceprobe.environments.pinned import embedding_environment
from faceprobe.stages.embedding import Images, store_of
from faceprobe.stimuli.edits import Face
from faceprobe.stimuli.store import Source, edit_images
from faceprobe.stimuli.table import NO_EDITS, edited_file, shown_pairs, transplants_in
from faceprobe.tables.chunks import Chunks
from faceprobe.tables.columns import NUMBER, TEXT

MOST_THREADS = 4  # It runs on a login node.


def threads() -> int:
    return min(cpu_count(), MOST_THREADS)


def edit(pairs: pl.DataFrame, root: Path, study: Study) -> pl.DataFrame:
    """The table of edits. What the store lacks is made."""
    if not study.edits:
        return NO_EDITS
    sides = {"both": pl.concat(pairs["image_a", "image_b"]), "second": pairs["image_b"]}
    wanted = [
        (name, image, each)
        for name, each in study.edits.items()
        for image in sides[each.apply_to].unique(maintain_order=True)
    ]
    digests = content_digests(root, sorted({image for _, image, _ in wanted}), study.work)
    faces = faces_in(digests, root, study)
    sources = {
        image: Source(root / image, key, faces.get(key, Face(None, None)))
        for image, key in digests.items()
    }
    made = edit_images((row[1:] for row in wanted), sources, study.stimuli, threads())
    names = pl.DataFrame([row[:2] for row in wanted], ["condition", "image"], orient="row")
    table = pl.concat([NO_EDITS, names.hstack(made)], how="diagonal")
    left = shown_pairs(pairs, table, study)["condition"]
    if emptied := [name for name in study.edits if name not in left]:
        image, problem = table.filter(pl.col("file").is_null(), condition=emptied[0])[
            "image", "problem"
        ].row(0)
        raise UserError(
            f"No pair can be edited for the condition {emptied[0]}. Of {image}: {problem}. "
            "Change that condition, or remove it."
        )
    return table


def faces_in(images: Images, root: Path, study: Study) -> dict[str | None, Face]:
    """By each image's digest. There are none if no edit and no embedder needs them."""
    settings, outlines = study.embedding, study.needs_outlines
    if outlines:
        pack = pack_with_outlines(settings.pack, study.work)
    elif found := not settings.vectors and pack_to_use(settings, study.work):
        pack = found
    else:
        return {}
    environment = embedding_environment(settings, "arcface", study)
    version = environment.pins()["insightface"]
    weights, aligned = pack_digest(settings.pack, study.work), study.takes_as_aligned(settings)
    name = digest(landmarks.RECIPE, weights, outlines, version, *["aligned"] * aligned)
    store = Chunks(study.work / "landmarks" / name[:16], landmarks.LANDMARKS)
    if files := {key: root / image for key, image in lacking(store, images).items()}:
        arguments = store.folder, files, pack, outlines, aligned, threads()
        workers.run(environment, partial(landmarks.fill_store, *arguments))
    rows = store.find(pl.Series(list(images.values()), dtype=TEXT)).rows()
    return {
        key: Face(*(None if each is None else np.reshape(each, (-1, 2)) for each in points))
        for key, *points in rows
    }


def edited_cosines(
    pairs: pl.DataFrame,
    edits: pl.DataFrame,
    unedited: dict[str, Floats],
    weights: Weights,
    folder: Path,
    study: Study,
) -> pl.DataFrame:
    """The embedder's `cosine` for each `condition` and `pair_id`. `unedited` has its vectors.

    `likeness` is that of the second image to its unedited self. Only a transplant has a `seam`.
    """
    made = edits.drop_nulls(["file", *["landmarks"] * (weights.model == "arcface")])
    points = dict(made["file", "landmarks"].rows())
    if weights.model != "arcface":
        points = dict.fromkeys(points)
    keys = {file: digest(file, each) for file, each in points.items()}
    store = store_of("ranking", weights, study)
    if files := list(lacking(store, keys).values()):
        settings = study.embedding
        aligned = {str(edited_file(Path(), file)): (keys[file], points[file]) for file in files}
        job = Job(
            weights, folder, settings.device, study.stimuli, [*aligned], store.folder, aligned
        )
        workers.run(embedding_environment(settings, weights.model, study), partial(fill_store, job))
    found = store.find(pl.Series(list(keys.values()), dtype=TEXT), ["key", "vector"]).drop_nulls()
    vectors = dict(zip(found["key"], map(np.asarray, found["vector"]), strict=True))

    def cosine(image: str, file_a: str | None, file_b: str) -> float | None:
        a = vectors.get(keys.get(file_a)) if file_a else unedited.get(image)
        b = vectors.get(keys.get(file_b))
        return None if a is None or b is None else float(a @ b)

    transplants = transplants_in(edits).select("condition", "pair_id", "seam", file_b="file")
    shown = pl.concat([shown_pairs(pairs, edits, study), transplants], how="diagonal")
    shown = shown.join(pairs["pair_id", "image_a", "image_b"], on="pair_id", maintain_order="left")
    cosines = [cosine(*row) for row in shown["image_a", "file_a", "file_b"].rows()]
    likeness = [cosine(image, None, file) for image, file in shown["image_b", "file_b"].rows()]
    return shown.select(
        "condition",
        "pair_id",
        "seam",
        cosine=pl.Series(cosines, dtype=NUMBER),
        likeness=pl.Series(likeness, dtype=NUMBER),
    )
