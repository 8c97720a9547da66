"""CelebAMask-HQ (Lee et al., 2020), joined to the identities of CelebA (Liu et al., 2015)."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from faceprobe.config.study import Dataset
from faceprobe.core.digests import visible_files
from faceprobe.core.errors import UserError
from faceprobe.core.images import EXTENSIONS
from faceprobe.datasets.layout import (
    CELEBA_ATTRIBUTES,
    CELEBA_IMAGES,
    CELEBA_MAPPING,
    celeba_identities,
)
from faceprobe.tables.delimited import decoded

LABELS = {"1": "1", "-1": "0"}


def read_celebamask_hq(dataset: Dataset, tell: Callable[[str], None]) -> pl.DataFrame:
    """The images on disk, with their identities and attributes."""
    identities_file = celeba_identities(dataset)
    identities = read_identities(identities_file)
    attributes_file = dataset.root / CELEBA_ATTRIBUTES
    names, attributes = _attributes(attributes_file)
    folder, mapping = dataset.root / CELEBA_IMAGES, dataset.root / CELEBA_MAPPING
    originals = {i: original for i, _, original in _rows(mapping, _lines(mapping), width=3, skip=1)}
    files = visible_files(folder)
    numbered = _by_number(files, folder)
    if beyond := [file for number, file in numbered.items() if number not in originals]:
        raise UserError(
            f"{folder / beyond[0]} has no row in {mapping}, so this copy is numbered in another "
            "way, and its images would get strangers' labels. Use CelebAMask-HQ's own images."
        )
    rows = []
    for number, original in (each for each in originals.items() if each[0] in numbered):
        if original not in identities:
            raise UserError(f"{identities_file} has no row for {original}. Download it again.")
        if f"{number}.jpg" not in attributes:
            raise UserError(f"{attributes_file} has no row for {number}.jpg. Download it again.")
        rows.append([numbered[number], identities[original], *attributes[f"{number}.jpg"]])
    if not rows:
        raise UserError(
            f"{folder} holds none of the images 0.jpg to 29999.jpg. Unpack CelebAMask-HQ there."
        )
    if unused := sorted({*files} - {*numbered.values()}):
        tell(f"Left out {len(unused):,} files that are named by no number, such as {unused[0]}.")
    if absent := len(originals) - len(rows):
        missing = f"{absent:,} of {len(originals):,} images are missing."
        tell(missing if unused else f"A partial copy: {missing}")
    if any(file != f"{number}.jpg" for number, file in numbered.items()):
        tell("Its files were renamed. Once embedded, the faces are held against their labels.")
    return pl.DataFrame(rows, schema=["image", "identity", *names], orient="row")


def _by_number(files: list[str], folder: Path) -> dict[str, str]:
    """Copies pad the numbers with zeros, and change the format."""
    numbered: dict[str, str] = {}
    for file in files:
        found = re.fullmatch(r"0*(\d+)(\.\w+)", file, re.ASCII)
        if not (found and found[2].lower() in EXTENSIONS):
            continue
        if (other := numbered.setdefault(found[1], file)) != file:
            raise UserError(f"{folder} has both {other} and {file}. Keep one copy of the images.")
    return numbered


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
