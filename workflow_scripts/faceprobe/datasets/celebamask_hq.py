"""CelebAMask-HQ (Lee et al., 2020), joined to the identities of CelebA (Liu et al., 2015)."""

import re
from collections.abc import Callable
from pathlib import Path

import polars as pl

from faceprobe.config.data import Dataset
from faceprobe.core.digests import visible_files
from faceprobe.core.errors import UserError
from faceprobe.core.images import EXTENSIONS
from faceprobe.datasets.layout import (
    CELEBA_ATTRIBUTES,
    CELEBA_IMAGES,
    CELEBA_MAPPING,
    celeba_identities,
)
from faceprobe.tables.text_formats import decoded

NUMBERED = re.compile(r"0*(\d+)(\.\w+)", re.ASCII)


def read_celebamask_hq(dataset: Dataset, tell: Callable[[str], None]) -> pl.DataFrame:
    """Returns the manifest of the images on disk, with their identities and attributes.

    `tell` is given a sentence on any files that are left out, missing or renamed.
    """
    identities_file = celeba_identities(dataset)
    attributes_file = dataset.root / CELEBA_ATTRIBUTES
    mapping_file = dataset.root / CELEBA_MAPPING
    folder = dataset.root / CELEBA_IMAGES
    identities = read_identities(identities_file)
    attributes = _attributes(attributes_file)
    originals = _table(mapping_file, _lines(mapping_file), ["number", "index", "original"], skip=1)

    files = visible_files(folder)
    numbered = _by_number(files, folder)
    mapped_numbers = set(originals["number"].to_list())
    if unmapped := [file for number, file in numbered.items() if number not in mapped_numbers]:
        raise UserError(
            f"{folder / unmapped[0]} has no row in {mapping_file}, so this copy is numbered in "
            "another way, and its images would get strangers' labels. Use CelebAMask-HQ's own "
            "images."
        )
    if not numbered:
        raise UserError(
            f"{folder} holds none of the images 0.jpg to 29999.jpg. Unpack CelebAMask-HQ there."
        )

    # Identities go by an image's `original` name in CelebA, and attributes by its `file` here.
    on_disk = pl.DataFrame({"number": list(numbered), "image": list(numbered.values())})
    table = originals.join(on_disk, on="number", maintain_order="left")
    table = table.select("image", "original", file=pl.col("number") + ".jpg")
    table = _join_labels(table, identities, "original", identities_file)
    table = _join_labels(table, attributes, "file", attributes_file)

    if unused := sorted({*files} - {*numbered.values()}):
        tell(f"Left out {len(unused):,} files that are named by no number, such as {unused[0]}.")
    if absent := originals.height - table.height:
        missing = f"{absent:,} of {originals.height:,} images are missing."
        tell(missing if unused else f"A partial copy: {missing}")
    if (table["image"] != table["file"]).any():
        tell("Its files were renamed. Once embedded, the faces are held against their labels.")
    return table.drop("original", "file")


def _join_labels(table: pl.DataFrame, labels: pl.DataFrame, key: str, path: Path) -> pl.DataFrame:
    """Joins the labels that were read from `path`, which must cover every row of the table."""
    unlabelled = table.join(labels, on=key, how="anti", maintain_order="left")
    if unlabelled.height:
        raise UserError(f"{path} has no row for {unlabelled[key][0]}. Download it again.")
    return table.join(labels, on=key, maintain_order="left")


def _by_number(files: list[str], folder: Path) -> dict[str, str]:
    """Returns the image files by number, since copies add leading zeros or change the format."""
    numbered: dict[str, str] = {}
    for file in files:
        match = NUMBERED.fullmatch(file)
        if not (match and match[2].lower() in EXTENSIONS):
            continue
        if (other := numbered.setdefault(match[1], file)) != file:
            raise UserError(f"{folder} has both {other} and {file}. Keep one copy of the images.")
    return numbered


def read_identities(path: Path) -> pl.DataFrame:
    """Reads CelebA's identity_CelebA.txt. The column `original` is an image's name in CelebA."""
    return _table(path, _lines(path), ["original", "identity"], skip=0)


def _attributes(path: Path) -> pl.DataFrame:
    """Returns each file's attributes as "1" and "0".

    The authors' table starts with a line that counts its rows, and does not name its column of
    images. Kaggle's copy names that column `image_id`.
    """
    lines = _lines(path)
    has_a_count = len(lines) > 1 and len(lines[0]) == 1
    header_row = 1 if has_a_count else 0
    header = lines[header_row] if len(lines) else []
    names = [name.lower() for name in header if name != "image_id"]
    columns = ["file", "image", "original", "identity", *names]
    if not names or len(set(columns)) < len(columns):
        raise UserError(f"{path} has no row that names its attributes. Download it again.")
    table = _table(path, lines, ["file", *names], skip=header_row + 1)
    is_a_label = pl.all_horizontal(pl.col(names).eq("1") | pl.col(names).eq("-1"))
    if (invalid := table.filter(~is_a_label)).height:
        raise UserError(
            f"{path}: {invalid['file'][0]} has a label other than 1 and -1. Download it again."
        )
    return table.with_columns(pl.col(names).eq("1").cast(pl.UInt8).cast(pl.String))


def _lines(path: Path) -> pl.Series:
    """Returns each line of the file as a list of its cells."""
    text = decoded(path)
    for separator in ",\t\N{NO-BREAK SPACE}":
        text = text.replace(separator, " ")
    lines = pl.Series(text.splitlines(), dtype=pl.String)
    return lines.str.split(" ").list.filter(pl.element() != "")


def _table(path: Path, lines: pl.Series, names: list[str], skip: int) -> pl.DataFrame:
    """Returns the lines after the first `skip` as a table with these column names.

    Blank lines are dropped. Of two rows with the same first cell, the later one counts.
    """
    widths = lines[skip:].list.len()
    if (ragged := ((widths != len(names)) & (widths > 0)).arg_true()).len():
        raise UserError(
            f"{path}, row {ragged[0] + skip + 1}: expected {len(names)} values between spaces, "
            f"found {widths[ragged[0]]}. Use the file as it was downloaded."
        )
    rows = lines[skip:].filter(widths > 0)
    table = pl.DataFrame({name: rows.list.get(place) for place, name in enumerate(names)})
    return table.unique(names[0], keep="last", maintain_order=True)
