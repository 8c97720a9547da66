"""A folder with one subfolder per person."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from faceprobe.core.digests import visible_files
from faceprobe.core.errors import UserError
from faceprobe.core.images import EXTENSIONS


def read_folders(root: Path, without: Collection[Path] = ()) -> tuple[pl.DataFrame, list[str]]:
    """The manifest, and the files that are not an image in someone's folder."""
    images: list[str] = []
    others: list[str] = []
    for name in visible_files(root, without):
        is_image = "/" in name and Path(name).suffix.lower() in EXTENSIONS
        (images if is_image else others).append(name)
    identities = [name.partition("/")[0] for name in images]
    if len(set(identities)) < 2:
        raise UserError(
            f"{root} holds images of {len(set(identities))} people. Set `dataset.root` to a "
            "folder with one subfolder per person, such as alice/1.jpg and bob/1.jpg."
        )
    return pl.DataFrame({"image": images, "identity": identities}), others


def empty_folders(root: Path, manifest: pl.DataFrame, without: Collection[Path]) -> list[str]:
    skipped = {each.resolve() for each in without}
    folders = (path for path in root.iterdir() if path.is_dir() and path.resolve() not in skipped)
    people = {path.name for path in folders if path.name[0] != "."}
    return sorted(people.difference(manifest["identity"]))
