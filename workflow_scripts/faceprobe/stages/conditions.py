"""A model's conditions, with the examples and the edited images that they name."""

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.inference.pictures import EditedImageDigests
from faceprobe.probes.examples import read_examples
from faceprobe.probes.prompts import ResolvedCondition
from faceprobe.probes.requests import Transplants
from faceprobe.stimuli.table import edited_file, shown_pairs, transplants_in


def resolve_conditions(
    model: Model, study: Study, pairs: pl.DataFrame | None = None, edits: pl.DataFrame | None = None
) -> list[ResolvedCondition]:
    """Returns a model's conditions, each with its worked examples and its edited images.

    Without `pairs` and `edits`, a condition that edits images has no pair to show.
    """
    images_by_condition: dict[str, dict[str, tuple[str, str]]] = {}
    if pairs is not None and edits is not None:
        rows = shown_pairs(pairs, edits, study).join(pairs["pair_id", "image_a"], on="pair_id")
        paths = _edited_paths(edits, study)
        for name, pair_id, file_a, file_b, image_a in rows.iter_rows():
            shown_a = paths.get(file_a, image_a)  # The first image may stay unedited.
            images_by_condition.setdefault(name, {})[pair_id] = shown_a, paths[file_b]
    return [
        ResolvedCondition(
            name, condition, read_examples(condition.examples), images_by_condition.get(name, {})
        )
        for name, condition in study.conditions_of(model).items()
    ]


def transplants_of(pairs: pl.DataFrame, edits: pl.DataFrame, study: Study) -> Transplants:
    """Returns each transplant as its pair's id, its name, the first image and the edited file."""
    rows = transplants_in(edits).join(
        pairs["pair_id", "image_a"], on="pair_id", maintain_order="left"
    )
    files = pl.col("file").replace(_edited_paths(edits, study))
    return rows.select("pair_id", "condition", "image_a", files).rows()


def edited_pictures(edits: pl.DataFrame, study: Study) -> EditedImageDigests:
    """Returns the digest and the size of each edited image, by its path."""
    paths = _edited_paths(edits, study)
    sizes = edits.drop_nulls("file")["file", "width", "height"]
    return {paths[file]: (file, (width, height)) for file, width, height in sizes.rows()}


def _edited_paths(edits: pl.DataFrame, study: Study) -> dict[str, str]:
    """Returns each edited file's path by its digest. Absolute paths hold under any image root."""
    folder = study.stimuli.resolve()
    return {file: str(edited_file(folder, file)) for file in edits["file"].drop_nulls()}
