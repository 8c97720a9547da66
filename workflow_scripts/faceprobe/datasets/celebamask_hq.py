"""CelebAMask-HQ (Lee et al., 2020), joined to the identities of CelebA (Liu et al., 2015)."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from faceprobe.base.config import Dataset
from faceprobe.base.digests import visible_files
from faceprobe.base.errors import UserError
from faceprobe.datasets.layout import (
    CELEBA_ATTRIBUTES,
    CELEBA_IMAGES,
    CELEBA_MAPPING,
    celeba_identities,
)

LABELS = {"1": "1", "-1": "0"}


def read_celebamask_hq(dataset: Dataset) -> tuple[pl.DataFrame, int]:
    """The images on disk with their identities and attributes, and the count of absent ones."""
    identities_file = celeba_identities(dataset)
    identities = dict(_rows(identities_file, width=2, skip=0))
    attributes_file = dataset.root / CELEBA_ATTRIBUTES
    names, attributes = _attributes(attributes_file)
    present = set(visible_files(dataset.root / CELEBA_IMAGES))

    rows, absent = [], 0
    for index, _, original in _rows(dataset.root / CELEBA_MAPPING, width=3, skip=1):
        image = f"{index}.jpg"
        if image not in present:
            absent += 1
        elif original not in identities:
            raise UserError(f"{identities_file} has no row for {original}. Download it again.")
        elif image not in attributes:
            raise UserError(f"{attributes_file} has no row for {image}. Download it again.")
        else:
            rows.append([image, identities[original], *attributes[image]])
    if not rows:
        raise UserError(
            f"{dataset.root / CELEBA_IMAGES} holds none of the images 0.jpg to 29999.jpg. "
            "Unpack CelebAMask-HQ there."
        )
    return pl.DataFrame(rows, schema=["image", "identity", *names], orient="row"), absent


def _attributes(path: Path) -> tuple[list[str], dict[str, list[str]]]:
    """A count line comes first, then a header with no name for the column of images."""
    names = "".join(_lines(path)[1:2]).lower().split()
    labels = {}
    for image, *values in _rows(path, width=len(names) + 1, skip=2):
        if not LABELS.keys() >= set(values):
            raise UserError(f"{path}: {image} has a label other than 1 and -1. Download it again.")
        labels[image] = [LABELS[value] for value in values]
    return names, labels


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8-sig", errors="replace").splitlines()


def _rows(path: Path, width: int, skip: int) -> Iterator[list[str]]:
    for number, line in enumerate(_lines(path)[skip:], skip + 1):
        cells = line.split()
        if len(cells) == width:
            yield cells
        elif cells:
            raise UserError(
                f"{path}, row {number}: expected {width} values between spaces, found "
                f"{len(cells)}. Use the file as it was downloaded."
            )
