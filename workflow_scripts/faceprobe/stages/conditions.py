"""A model's conditions, with the examples and the edited images that they name."""

import polars as pl

from faceprobe.config.models import Model
from faceprobe.config.study import Study
from faceprobe.inference.pictures import Known
from faceprobe.probes.conditions import Setting
from faceprobe.probes.examples import read_examples
from faceprobe.probes.requests import Transplants
from faceprobe.stimuli.table import edited_file, shown_pairs, transplants_in


def settings_of(
    model: Model, study: Study, pairs: pl.DataFrame | None = None, edits: pl.DataFrame | None = None
) -> list[Setting]:
    """Without the `edits`, a condition that needs them has no pair."""
    shown: dict[str, dict[str, tuple[str, str]]] = {}
    if pairs is not None and edits is not None:
        rows = shown_pairs(pairs, edits, study).join(pairs["pair_id", "image_a"], on="pair_id")
        paths = _paths(edits, study)
        for condition, pair_id, file_a, file_b, image_a in rows.iter_rows():
            shown.setdefault(condition, {})[pair_id] = paths.get(file_a, image_a), paths[file_b]
    return [
        Setting(name, condition, read_examples(condition.examples), shown.get(name, {}))
        for name, condition in study.conditions_of(model).items()
    ]


def transplants_of(pairs: pl.DataFrame, edits: pl.DataFrame, study: Study) -> Transplants:
    rows = transplants_in(edits).join(
        pairs["pair_id", "image_a"], on="pair_id", maintain_order="left"
    )
    files = pl.col("file").replace(_paths(edits, study))
    return rows.select("pair_id", "condition", "image_a", files).rows()


def edited_pictures(edits: pl.DataFrame, study: Study) -> Known:
    paths, made = _paths(edits, study), edits.drop_nulls("file")["file", "width", "height"]
    return {paths[file]: (file, (width, height)) for file, width, height in made.rows()}


def _paths(edits: pl.DataFrame, study: Study) -> dict[str, str]:
    """They are absolute, and so hold under any image root."""
    folder = study.stimuli.resolve()
    return {file: str(edited_file(folder, file)) for file in edits["file"].drop_nulls()}
