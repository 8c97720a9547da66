"""Manifests of images and identities, from a table or from a folder for each person."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from faceprobe.core.digests import visible_files
from faceprobe.core.errors import UserError
from faceprobe.core.images import EXTENSIONS
from faceprobe.tables.columns import FLAGS, TEXT, identity, image, label
from faceprobe.tables.reader import Source, read_table
from faceprobe.tables.schemas import MANIFEST, Schema

# Ready-made pairs need no identities, and CelebA keeps its own in another file.
IMAGES = replace(MANIFEST, required={"image": image}, optional={"identity": identity})

# Datasets give these names to folders that are not people, but hold people's folders.
NOT_PEOPLE = {
    *("train", "training", "test", "testing", "val", "valid", "validation", "dev", "gallery"),
    *("probe", "data", "images", "african", "asian", "caucasian", "indian"),
    *("male", "males", "female", "females", "men", "women"),
}
LEVEL_ADVICE = "Say which level of folders is the person, with `dataset.person_level`."


def read_manifest(source: Source, schema: Schema = MANIFEST) -> pl.DataFrame:
    """Reads a manifest, and cleans its further columns so that equal labels are spelled alike."""
    table = read_table(source, schema)
    labels = [column for column in table.drop(schema.columns) if not column.dtype.is_nested()]
    return table.with_columns(_one_spelling(column) for column in labels)


def _one_spelling(column: pl.Series) -> pl.Series:
    """Returns the column as clean text. One of yes and no, however spelled, becomes 1 and 0."""
    cells = pl.select(label.clean(pl.lit(column.cast(TEXT)))).to_series()
    words = set(cells.drop_nulls().str.to_lowercase().unique())
    # Beside 0, a -1 is no "no": it is a third label, which mostly stands for unknown.
    if words <= FLAGS.keys() and not words >= {"-1", "0"}:
        digits = {word: str(int(value)) for word, value in FLAGS.items()}
        return cells.str.to_lowercase().replace(digits)
    return cells


def read_folders(
    root: Path, without: Collection[Path] = (), level: int | None = None
) -> tuple[pl.DataFrame, list[str]]:
    """Returns the manifest of a folder per person, and the files that are nobody's image.

    `level` is the depth of the people's folders under the root. Folders in `without` are skipped.
    """
    depth = level or 1
    files = visible_files(root, without)
    images = [
        name
        for name in files
        if name.count("/") >= depth and Path(name).suffix.lower() in EXTENSIONS
    ]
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


def folder_warnings(images: Iterable[str], level: int | None) -> list[str]:
    """Returns a warning if the folders that were taken for people may be something else.

    `level` is the depth of the people's folders, or None if the user has not said.
    """
    folders = sorted({tuple(image.split("/")[:-1]) for image in images})
    if level is None:
        deeper = [parts for parts in folders if len(parts) > 1]
        if not deeper:
            return []
        return [
            f"Warning: top folders such as {deeper[0][0]} are taken for the people, though they "
            f"hold deeper ones: {_first_few(deeper)}. {LEVEL_ADVICE} It is 1 if this is right."
        ]
    paths_by_name = defaultdict(set)
    for parts in folders:
        paths_by_name[parts[level - 1]].add(parts[:level])
    for paths in paths_by_name.values():
        if len(paths) > 1:
            return [
                f"Warning: folders of one name, such as {_first_few(sorted(paths))}, are taken for "
                "one person. If they are not, rename them or write a manifest."
            ]
    return []


def empty_folders(root: Path, manifest: pl.DataFrame, without: Collection[Path]) -> list[str]:
    """Returns the names of the root's visible folders that give the manifest no image."""
    skipped = {folder.resolve() for folder in without}
    folders = (path for path in root.iterdir() if path.is_dir() and path.resolve() not in skipped)
    names = {path.name for path in folders if path.name[0] != "."}
    return sorted(names.difference(image.partition("/")[0] for image in manifest["image"]))


def _require_utf8(images: list[str], root: Path) -> None:
    for name in images:
        shown = os.fsencode(name).decode(errors="backslashreplace")
        if shown != name:
            raise UserError(f"The name of {shown} in {root} is not UTF-8. Rename it.")


def _require_people_on_top(images: list[str], root: Path) -> None:
    """Refuses a top folder such as `train` that holds deeper folders, since it is no person."""
    deeper = sorted({tuple(image.split("/")[:-1]) for image in images if image.count("/") > 1})
    if wrong := [parts for parts in deeper if parts[0].lower().rpartition("_")[2] in NOT_PEOPLE]:
        raise UserError(
            f"In {root}, {wrong[0][0]} would be taken for a person, and it holds deeper folders: "
            f"{_first_few(wrong)}. {LEVEL_ADVICE} It is 2 for {wrong[0][1]}."
        )


def _first_few(folders: list[tuple[str, ...]]) -> str:
    return ", ".join("/".join(parts) for parts in folders[:3])
