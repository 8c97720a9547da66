"""CelebAMask-HQ (Lee et al., 2020), joined to the identities of CelebA (Liu et al., 2015)."""

import re
from collections.abc import Callable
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

NUMBERED = re.compile(r"0*(\d+)(\.\w+)", re.ASCII)


def read_celebamask_hq(dataset: Dataset, tell: Callable[[str], None]) -> pl.DataFrame:
    """The images on disk, with their identities and attributes."""
    identities_file, attributes_file = celeba_identities(dataset), dataset.root / CELEBA_ATTRIBUTES
    identities, attributes = read_identities(identities_file), _attributes(attributes_file)
    folder, mapping = dataset.root / CELEBA_IMAGES, dataset.root / CELEBA_MAPPING
    originals = _table(mapping, _lines(mapping), ["number", "index", "original"], skip=1)
    files = visible_files(folder)
    numbered, known = _by_number(files, folder), set(originals["number"].to_list())
    if beyond := [file for number, file in numbered.items() if number not in known]:
        raise UserError(
            f"{folder / beyond[0]} has no row in {mapping}, so this copy is numbered in another "
            "way, and its images would get strangers' labels. Use CelebAMask-HQ's own images."
        )
    if not numbered:
        raise UserError(
            f"{folder} holds none of the images 0.jpg to 29999.jpg. Unpack CelebAMask-HQ there."
        )
    on_disk = pl.DataFrame({"number": list(numbered), "image": list(numbered.values())})
    table = originals.join(on_disk, on="number", maintain_order="left")
    table = table.select("image", "original", file=pl.col("number") + ".jpg")
    for path, labels in (identities_file, identities), (attributes_file, attributes):
        key = labels.columns[0]
        if (lacking := table.join(labels, on=key, how="anti", maintain_order="left")).height:
            raise UserError(f"{path} has no row for {lacking[key][0]}. Download it again.")
        table = table.join(labels, on=key, maintain_order="left")
    if unused := sorted({*files} - {*numbered.values()}):
        tell(f"Left out {len(unused):,} files that are named by no number, such as {unused[0]}.")
    if absent := originals.height - table.height:
        missing = f"{absent:,} of {originals.height:,} images are missing."
        tell(missing if unused else f"A partial copy: {missing}")
    if (table["image"] != table["file"]).any():
        tell("Its files were renamed. Once embedded, the faces are held against their labels.")
    return table.drop("original", "file")


def _by_number(files: list[str], folder: Path) -> dict[str, str]:
    """Copies pad the numbers with zeros, and change the format."""
    numbered: dict[str, str] = {}
    for file in files:
        found = NUMBERED.fullmatch(file)
        if not (found and found[2].lower() in EXTENSIONS):
            continue
        if (other := numbered.setdefault(found[1], file)) != file:
            raise UserError(f"{folder} has both {other} and {file}. Keep one copy of the images.")
    return numbered


def read_identities(path: Path) -> pl.DataFrame:
    """CelebA's identity_CelebA.txt. `original` is an image's name in CelebA."""
    return _table(path, _lines(path), ["original", "identity"], skip=0)


def _attributes(path: Path) -> pl.DataFrame:
    """The authors' file has a count line, and no name for the column of images. Kaggle's has."""
    lines = _lines(path)
    has_a_count = len(lines) > 1 and len(lines[0]) == 1
    header = lines[int(has_a_count)] if len(lines) else []
    names = [name.lower() for name in header if name != "image_id"]
    if not names or len({"file", "image", "original", "identity", *names}) < len(names) + 4:
        raise UserError(f"{path} has no row that names its attributes. Download it again.")
    table = _table(path, lines, ["file", *names], skip=1 + has_a_count)
    is_a_label = pl.all_horizontal(pl.col(names).eq("1") | pl.col(names).eq("-1"))
    if (odd := table.filter(~is_a_label)).height:
        raise UserError(
            f"{path}: {odd['file'][0]} has a label other than 1 and -1. Download it again."
        )
    return table.with_columns(pl.col(names).eq("1").cast(pl.UInt8).cast(pl.String))


def _lines(path: Path) -> pl.Series:
    """Each as a list of its cells."""
    text = decoded(path)
    for separator in ",\t\N{NO-BREAK SPACE}":
        text = text.replace(separator, " ")
    lines = pl.Series(text.splitlines(), dtype=pl.String)
    return lines.str.split(" ").list.filter(pl.element() != "")


def _table(path: Path, lines: pl.Series, names: list[str], skip: int) -> pl.DataFrame:
    """Of two rows with one first cell, the later counts."""
    widths = lines[skip:].list.len()
    if (odd := ((widths != len(names)) & (widths > 0)).arg_true()).len():
        raise UserError(
            f"{path}, row {odd[0] + skip + 1}: expected {len(names)} values between spaces, found "
            f"{widths[odd[0]]}. Use the file as it was downloaded."
        )
    rows = lines[skip:].filter(widths > 0)
    table = pl.DataFrame({name: rows.list.get(place) for place, name in enumerate(names)})
    return table.unique(names[0], keep="last", maintain_order=True)
