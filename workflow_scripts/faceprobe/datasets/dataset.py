"""The manifest of whichever dataset a study names."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.images import advice, on_disk
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.datasets.celebamask_hq import read_celebamask_hq, read_identities
from faceprobe.datasets.formats.archives import read_hub_people
from faceprobe.datasets.layout import image_root, require_files
from faceprobe.datasets.manifests import (
    IMAGES,
    empty_folders,
    folder_warnings,
    read_folders,
    read_manifest,
)
from faceprobe.datasets.pair_lists import images_of, ready_made_of
from faceprobe.tables.columns import plain_path, require_one_spelling
from faceprobe.tables.reader import Frame


def read_dataset(study: Study, tell: Callable[[str], None] = lambda _: None) -> pl.DataFrame:
    """Returns the manifest of the study's dataset, whatever its kind.

    `tell` is given sentences on what was left out, and on what was found.
    """
    require_files(study)
    dataset = study.dataset
    root = image_root(study)
    pairs = ready_made_of(study)
    if dataset.kind == "celebamask-hq":
        table = read_celebamask_hq(dataset, tell)
    elif dataset.manifest:
        table = _manifest_of_table(dataset.manifest, dataset.identities)
        if not any(on_disk(root / image).is_file() for image in table["image"]):
            raise _absent_images_error(dataset.manifest, root, table["image"].to_list())
    elif dataset.kind == "huggingface":
        table = read_manifest(Frame(str(dataset.root), read_hub_people(dataset.root, root)))
    elif dataset.kind == "pairs" and pairs is not None:
        table = _manifest_of_pairs(pairs, study.pairs.ready_made)
    else:
        table = _manifest_of_folders(root, [study.work, RESULTS_FOLDER], dataset.person_level, tell)
    if pairs is not None:
        _require_images(pairs, study.pairs.ready_made, root)
    require_one_spelling(table["identity"], "The dataset's identity")
    people = table["identity"].drop_nulls().n_unique()
    how_many = f"{people:,}" if people else "unnamed"
    tell(f"{table.height:,} images of {how_many} people.")
    return table


def _manifest_of_folders(
    root: Path, skipped: list[Path], level: int | None, tell: Callable[[str], None]
) -> pl.DataFrame:
    """Returns the manifest of a folder per person, and tells what was left out or looks wrong.

    `skipped` has faceprobe's own folders, which may be under the root and show no person.
    """
    table, others = read_folders(root, skipped, level)
    for warning in folder_warnings(table["image"], level):
        tell(warning)
    if others:
        tell(f"Left out {len(others):,} files that are no person's image, such as {others[0]}.")
    if empty := empty_folders(root, table, skipped):
        tell(f"Left out {len(empty):,} folders with no image: {', '.join(empty[:10])}.")
    return table.with_columns(plain_path(pl.col("image")))


def _manifest_of_table(manifest: Path, identities: Path | None) -> pl.DataFrame:
    """Reads a manifest. With a file of CelebA's identities, it takes the identities from there."""
    if not identities:
        return read_manifest(manifest)
    table = read_manifest(manifest, IMAGES)
    identity_of = dict(read_identities(identities).rows())
    names = [image.rpartition("/")[2] for image in table["image"]]
    if unknown := [name for name in names if name not in identity_of]:
        raise UserError(f"{identities} has no row for {unknown[0]} of {manifest}. Add one.")
    return table.with_columns(identity=pl.Series([identity_of[name] for name in names]))


def _manifest_of_pairs(pairs: pl.DataFrame, path: Path | None) -> pl.DataFrame:
    """Returns the manifest of ready-made pairs, and refuses an image with two identities."""
    people = pl.col("identity").drop_nulls()
    table = images_of(pairs).group_by("image", maintain_order=True).agg(people)
    if (twice := table.filter(pl.col("identity").list.len() > 1)).height:
        image, (first, second, *_) = twice.row(0)
        raise UserError(f"{path} files {image} under both {first} and {second}. Correct one.")
    return table.with_columns(pl.col("identity").list.first())


def _require_images(pairs: pl.DataFrame, path: Path | None, root: Path) -> None:
    """Refuses pairs with absent images, since dropping one would change a benchmark's results."""
    images = images_of(pairs)["image"].unique(maintain_order=True)
    if absent := [image for image in images if not on_disk(root / image).is_file()]:
        raise _absent_images_error(path, root, absent)


def _absent_images_error(table: Path | None, root: Path, images: list[str]) -> UserError:
    return UserError(
        f"{len(images):,} images of {table} are not in {root} (`dataset.root`), such as "
        f"{images[0]}. {advice(Path(images[0]))}"
    )
