"""CelebAMask-HQ (Lee et al., 2020), joined to the identities of CelebA (Liu et al., 2015)."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from faceprobe.config.study import Dataset
from faceprobe.core.digests import visible_files
from faceprobe.core.errors import UserError
from faceprobe.datasets.layout import (
    CELEBA_ATTRIBUTES,
    CELEBA_IMAGES,
    CELEBA_MAPPING,
    celeba_identities,
)
from faceprobe.tables.delimited import decoded

LABELS = {"1": "1", "-1": "0"}


def read_celebamask_hq(dataset: Dataset) -> tuple[pl.DataFrame, int]:
    """The images on disk with their identities and attributes, and the count of absent ones."""
    identities_file = celeba_identities(dataset)
    identities = read_identities(identities_file)
    attributes_file = dataset.root / CELEBA_ATTRIBUTES
    names, attributes = _attributes(attributes_file)
    present = set(visible_files(dataset.root / CELEBA_IMAGES))

    mapping = dataset.root / CELEBA_MAPPING
    rows, absent = [], 0
    for index, _, original in _rows(mapping, _lines(mapping), width=3, skip=1):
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


def read_identities(path: Path) -> dict[str, str]:
    """CelebA's identity_CelebA.txt, by the image's name in CelebA."""
    return dict(_rows(path, _lines(path), width=2, skip=0))


def _attributes(path: Path) -> tuple[list[str], dict[str, list[str]]]:
    """The authors' file has a count line, and no name for the column of images. Kaggle's has."""
    lines = [*_lines(path), [], []]
    header = 1 if len(lines[0]) == 1 else 0
    names = [name.lower() for name in lines[header] if name != "image_id"]
    labels = {}
    for image, *values in _rows(path, lines, width=len(names) + 1, skip=header + 1):
        if not LABELS.keys() >= set(values):
            raise UserError(f"{path}: {image} has a label other than 1 and -1. Download it again.")
        labels[image] = [LABELS[value] for value in values]
    return names, labels


def _lines(path: Path) -> list[list[str]]:
    return [line.split() for line in decoded(path).replace(",", " ").splitlines()]


def _rows(path: Path, lines: list[list[str]], width: int, skip: int) -> Iterator[list[str]]:
    for number, cells in enumerate(lines[skip:], skip + 1):
        if len(cells) == width:
            yield cells
        elif cells:
            raise UserError(
                f"{path}, row {number}: expected {width} values between spaces, found "
                f"{len(cells)}. Use the file as it was downloaded."
            )
