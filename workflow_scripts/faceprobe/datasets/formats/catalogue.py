"""The reader of each benchmark's layout, by its name in `pairs.format`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.config.data import Format
from faceprobe.core.errors import UserError
from faceprobe.datasets.formats import archives, labelled, protocols
from faceprobe.tables.columns import plain_path

READERS: dict[Format, Callable[[Path], pl.DataFrame]] = {
    "lfw": protocols.read_lfw,
    "lfw-kaggle": protocols.read_kaggle,
    "calfw": labelled.read_calfw,
    "cplfw": labelled.read_cplfw,
    "cfp-fp": partial(protocols.read_cfp, split="FP"),
    "cfp-ff": partial(protocols.read_cfp, split="FF"),
    "rfw": protocols.read_rfw,
    "bfw": protocols.read_bfw,
    "label-first": labelled.read_label_first,
    "label-last": labelled.read_label_last,
    "deepface": labelled.read_deepface,
}
# These layouts hold their images, so their readers also take the folder to put them in.
UNPACKERS: dict[Format, Callable[[Path, Path], pl.DataFrame]] = {
    "insightface-bin": archives.read_bin,
    "huggingface": archives.read_hub_pairs,
}
# The path from the top of a download to its images. The image root may be anywhere along it.
IMAGES_UNDER = {
    "lfw-kaggle": "lfw-deepfunneled/lfw-deepfunneled",
    "cfp-fp": "../Data/Images",
    "cfp-ff": "../Data/Images",
    "rfw": "test/data",
}


def read_list(path: Path, name: Format, root: Path | None) -> pl.DataFrame:
    """Reads a benchmark's list in the named layout, and drops the columns that it leaves empty.

    `root` is the folder where the images are, or into which they are unpacked.
    """
    try:
        table = UNPACKERS[name](path, root) if root and name in UNPACKERS else READERS[name](path)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    prefix = _image_prefix(name, root)
    table = table.with_columns(
        (prefix + plain_path(pl.col(side))).alias(side) for side in ("image_a", "image_b")
    )
    return table.select(column for column in table if column.count())


def _image_prefix(name: Format, root: Path | None) -> str:
    """Returns the path from the root down to the layout's images, such as "data/", or else ""."""
    if root is None or name not in IMAGES_UNDER:
        return ""
    folders = IMAGES_UNDER[name].split("/")
    for start in range(len(folders)):
        subfolder = "/".join(folders[start:])
        if (root / subfolder).is_dir():
            return f"{subfolder}/"
    return ""
