"""The manifest of whichever dataset a study names."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.images import advice, on_disk
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.datasets.celebamask_hq import read_celebamask_hq, read_identities
from faceprobe.datasets.folders import doubts, empty_folders, read_folders
from faceprobe.datasets.formats.huggingface import read_hub_people
from faceprobe.datasets.layout import image_root, require_files
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import images_of, ready_made_of
from faceprobe.tables.columns import plain_path
from faceprobe.tables.reader import Frame
from faceprobe.tables.spellings import require_one_spelling


def read_dataset(study: Study, tell: Callable[[str], None] = lambda _: None) -> pl.DataFrame:
    """`tell` is given a sentence on what was left out, and one on what was found."""
    require_files(study)
    dataset, root, pairs = study.dataset, image_root(study), ready_made_of(study)
    if dataset.kind == "celebamask-hq":
        table = read_celebamask_hq(dataset, tell)
    elif dataset.manifest:
        table = _listed(dataset.manifest, dataset.identities)
        if not any(on_disk(root / image).is_file() for image in table["image"]):
            raise _absent(dataset.manifest, root, table["image"].to_list())
    elif dataset.kind == "huggingface":
        table = read_manifest(Frame(str(dataset.root), read_hub_people(dataset.root, root)))
    elif dataset.kind == "pairs" and pairs is not None:
        table = _paired(pairs, study.pairs.ready_made)
    else:
        table = _in_folders(root, [study.work, RESULTS_FOLDER], dataset.person_level, tell)
    if pairs is not None:
        _require_images(pairs, study.pairs.ready_made, root)
    require_one_spelling(table["identity"], "The dataset's identity")
    people = table["identity"].drop_nulls().n_unique()
    tell(f"{table.height:,} images of {f'{people:,}' if people else 'unnamed'} people.")
    return table


def _in_folders(
    root: Path, ours: list[Path], level: int | None, tell: Callable[[str], None]
) -> pl.DataFrame:
    """faceprobe's own folders may be under the root, and their figures show no person."""
    table, others = read_folders(root, ours, level)
    for doubt in doubts(table["image"], level):
        tell(doubt)
    if others:
        tell(f"Left out {len(others):,} files that are no person's image, such as {others[0]}.")
    if empty := empty_folders(root, table, ours):
        tell(f"Left out {len(empty):,} folders with no image: {', '.join(empty[:10])}.")
    return table.with_columns(plain_path(pl.col("image")))


def _listed(manifest: Path, identities: Path | None) -> pl.DataFrame:
    if not identities:
        return read_manifest(manifest)
    table, known = read_manifest(manifest, IMAGES), dict(read_identities(identities).rows())
    names = [image.rpartition("/")[2] for image in table["image"]]
    if unknown := [name for name in names if name not in known]:
        raise UserError(f"{identities} has no row for {unknown[0]} of {manifest}. Add one.")
    return table.with_columns(identity=pl.Series([known[name] for name in names]))


def _paired(pairs: pl.DataFrame, path: Path | None) -> pl.DataFrame:
    people = pl.col("identity").drop_nulls()
    table = images_of(pairs).group_by("image", maintain_order=True).agg(people)
    if (twice := table.filter(pl.col("identity").list.len() > 1)).height:
        image, (first, second, *_) = twice.row(0)
        raise UserError(f"{path} files {image} under both {first} and {second}. Correct one.")
    return table.with_columns(pl.col("identity").list.first())


def _require_images(pairs: pl.DataFrame, path: Path | None, root: Path) -> None:
    """Dropping a pair in silence would make the results differ from published ones."""
    images = images_of(pairs)["image"].unique(maintain_order=True)
    if absent := [image for image in images if not on_disk(root / image).is_file()]:
        raise _absent(path, root, absent)


def _absent(table: Path | None, root: Path, images: list[str]) -> UserError:
    return UserError(
        f"{len(images):,} images of {table} are not in {root} (`dataset.root`), such as "
        f"{images[0]}. {advice(Path(images[0]))}"
    )
