"""A condition's worked examples, which may show nobody who is in the study."""

from pathlib import Path

import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.images import load_image
from faceprobe.core.limits import within
from faceprobe.datasets.pair_lists import images_of, read_ready_made
from faceprobe.pairs.similarity import with_identities
from faceprobe.probes.prompts import Example


def read_examples(path: Path | None) -> list[Example]:
    if not path:
        return []
    table = read_ready_made(path)
    within("worked examples", table.height, path)
    return table["image_a", "image_b", "same_identity"].rows()


def example_images(study: Study) -> list[str]:
    images = []
    for path in study.examples:
        for image_a, image_b, _ in read_examples(path):
            images += [image_a, image_b]
    return images


def check_examples(
    study: Study, root: Path, manifest: pl.DataFrame | None, pairs: pl.DataFrame | None
) -> None:
    """Raises a UserError if a worked example cannot be read, or shows someone in the study.

    The manifest or the pairs may not be known yet, and the checks that need them are then skipped.
    """
    for image in example_images(study):
        load_image(root / image)
    for path in study.examples:
        table = read_ready_made(path)
        try:
            shown = images_of(table if manifest is None else with_identities(table, manifest))
        except UserError as error:
            raise UserError(f"{path}: {error}") from error
        if pairs is not None:
            _require_strangers(shown, images_of(pairs), path)


def _require_strangers(examples: pl.DataFrame, study_images: pl.DataFrame, path: Path) -> None:
    """Raises a UserError if an example's image or person is, or may be, in the study's pairs."""
    images = set(study_images["image"])
    people = {identity.casefold() for identity in study_images["identity"].drop_nulls()}
    for image, person in examples.rows():
        if image in images or (person and person.casefold() in people):
            raise UserError(
                f"{path}: the example {image} shows {person or 'a person'}, who is in the study's "
                "pairs. Take examples of other people."
            )
        if people and not person:
            raise UserError(
                f"{path}: it is not known whom the example {image} shows, who may be in the study. "
                "Give the table the columns `identity_a` and `identity_b`."
            )
