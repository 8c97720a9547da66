"""The manifest of whichever dataset a study names."""

from pathlib import Path

import polars as pl

from faceprobe.base.config import Study
from faceprobe.base.errors import UserError
from faceprobe.base.images import advice, on_disk
from faceprobe.base.manifests import IMAGES, read_manifest
from faceprobe.base.pair_lists import images_of, read_ready_made
from faceprobe.base.progress import say
from faceprobe.base.tables import plain_path
from faceprobe.datasets.celebamask_hq import read_celebamask_hq, read_identities
from faceprobe.datasets.folders import empty_folders, read_folders
from faceprobe.datasets.layout import image_root, require_files


def read_dataset(study: Study) -> pl.DataFrame:
    require_files(study)
    dataset, root, ready_made = study.dataset, image_root(study), study.pairs.ready_made
    if dataset.kind == "celebamask-hq":
        table, absent = read_celebamask_hq(dataset)
        if absent:
            say(f"A partial copy: {absent:,} of {absent + table.height:,} images are missing.")
    elif dataset.manifest:
        table = _listed(dataset.manifest, dataset.identities)
        if not any(on_disk(root / image).is_file() for image in table["image"]):
            raise _absent(dataset.manifest, root, table["image"].to_list())
    elif dataset.kind == "pairs" and ready_made:
        table = _paired(ready_made)
    else:
        table = _in_folders(root)
    if ready_made:
        _require_images(ready_made, root)
    people = table["identity"].drop_nulls().n_unique()
    say(f"{table.height:,} images of {f'{people:,}' if people else 'unnamed'} people.")
    return table


def _in_folders(root: Path) -> pl.DataFrame:
    table, others = read_folders(root)
    if others:
        say(f"Left out {len(others):,} files that are no person's image, such as {others[0]}.")
    if empty := empty_folders(root, table):
        say(f"Left out {len(empty):,} folders with no image: {', '.join(empty[:10])}.")
    return table.with_columns(plain_path(pl.col("image")), pl.col("identity").str.normalize())


def _listed(manifest: Path, identities: Path | None) -> pl.DataFrame:
    if not identities:
        return read_manifest(manifest)
    table, known = read_manifest(manifest, IMAGES), read_identities(identities)
    names = [image.rpartition("/")[2] for image in table["image"]]
    for name in (name for name in names if name not in known):
        raise UserError(f"{identities} has no row for {name} of {manifest}. Add one.")
    return table.with_columns(identity=pl.Series([known[name] for name in names]))


def _paired(path: Path) -> pl.DataFrame:
    people = pl.col("identity").drop_nulls()
    table = images_of(read_ready_made(path)).group_by("image", maintain_order=True).agg(people)
    for image, (first, second, *_) in table.filter(pl.col("identity").list.len() > 1).rows():
        raise UserError(f"{path} files {image} under both {first} and {second}. Correct one.")
    return table.with_columns(pl.col("identity").list.first())


def _require_images(pairs: Path, root: Path) -> None:
    """Dropping a pair in silence would make the results differ from published ones."""
    images = images_of(read_ready_made(pairs))["image"].unique(maintain_order=True)
    if absent := [image for image in images if not on_disk(root / image).is_file()]:
        raise _absent(pairs, root, absent)


def _absent(table: Path, root: Path, images: list[str]) -> UserError:
    return UserError(
        f"{len(images):,} images of {table} are not in {root} (`dataset.root`), such as "
        f"{images[0]}. {advice(Path(images[0]))}"
    )
