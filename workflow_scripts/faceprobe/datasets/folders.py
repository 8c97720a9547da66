"""A folder with one subfolder per person, at some level."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

import polars as pl

from faceprobe.core.digests import visible_files
from faceprobe.core.errors import UserError
from faceprobe.core.images import EXTENSIONS
from faceprobe.tables.columns import identity

# What datasets call the folders that hold their people's.
NOT_PEOPLE = {
    *("train", "training", "test", "testing", "val", "valid", "validation", "dev", "gallery"),
    *("probe", "data", "images", "african", "asian", "caucasian", "indian"),
    *("male", "males", "female", "females", "men", "women"),
}
HOW = "Say which level of folders is the person, with `dataset.person_level`."


def read_folders(
    root: Path, without: Collection[Path] = (), level: int | None = None
) -> tuple[pl.DataFrame, list[str]]:
    """The manifest, and the files that are not an image in someone's folder."""
    depth, files = level or 1, visible_files(root, without)
    images = [n for n in files if n.count("/") >= depth and Path(n).suffix.lower() in EXTENSIONS]
    _require_utf8(images, root)
    if level is None:
        _require_people_on_top(images, root)
    table = pl.DataFrame({"image": images}, {"image": pl.String})
    person = identity.clean(pl.col("image").str.split("/").list.get(depth - 1))
    table = table.with_columns(identity=person).drop_nulls()
    if (people := table["identity"].n_unique()) < 2:
        raise UserError(
            f"{root} holds images of {people} people. Set `dataset.root` to a folder with one "
            "subfolder per person, such as alice/1.jpg and bob/1.jpg, or say with "
            "`dataset.person_level` how deep their folders are."
        )
    return table, sorted(set(files).difference(table["image"]))


def doubts(images: Iterable[str], level: int | None) -> list[str]:
    """Warnings where the folders that were taken for people may be something else."""
    folders = sorted({tuple(image.split("/")[:-1]) for image in images})
    if level is None:
        deeper = [parts for parts in folders if len(parts) > 1]
        if not deeper:
            return []
        return [
            f"Warning: top folders such as {deeper[0][0]} are taken for the people, though they "
            f"hold deeper ones: {_some(deeper)}. {HOW} It is 1 if this is right."
        ]
    places = defaultdict(set)
    for parts in folders:
        places[parts[level - 1]].add(parts[:level])
    return [
        f"Warning: folders of one name, such as {_some(sorted(each))}, are taken for one person. "
        "If they are not, rename them or write a manifest."
        for each in places.values()
        if len(each) > 1
    ][:1]


def empty_folders(root: Path, manifest: pl.DataFrame, without: Collection[Path]) -> list[str]:
    skipped = {each.resolve() for each in without}
    folders = (path for path in root.iterdir() if path.is_dir() and path.resolve() not in skipped)
    names = {path.name for path in folders if path.name[0] != "."}
    return sorted(names.difference(image.partition("/")[0] for image in manifest["image"]))


def _require_utf8(images: list[str], root: Path) -> None:
    for image in images:
        if (shown := os.fsencode(image).decode(errors="backslashreplace")) != image:
            raise UserError(f"The name of {shown} in {root} is not UTF-8. Rename it.")


def _require_people_on_top(images: list[str], root: Path) -> None:
    deeper = sorted({tuple(image.split("/")[:-1]) for image in images if image.count("/") > 1})
    if wrong := [p for p in deeper if p[0].lower().rpartition("_")[2] in NOT_PEOPLE]:
        raise UserError(
            f"In {root}, {wrong[0][0]} would be taken for a person, and it holds deeper folders: "
            f"{_some(wrong)}. {HOW} It is 2 for {wrong[0][1]}."
        )


def _some(folders: list[tuple[str, ...]]) -> str:
    return ", ".join("/".join(parts) for parts in folders[:3])
