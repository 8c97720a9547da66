"""Each layout by its name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.config.study import Format
from faceprobe.core.errors import UserError
from faceprobe.datasets.formats import bfw, cfp, huggingface, insightface_bin, labelled, lfw
from faceprobe.tables.columns import plain_path

READERS: dict[Format, Callable[[Path], pl.DataFrame]] = {
    "lfw": lfw.read_lfw,
    "lfw-kaggle": lfw.read_kaggle,
    "calfw": labelled.read_calfw,
    "cplfw": labelled.read_cplfw,
    "cfp-fp": partial(cfp.read_cfp, split="FP"),
    "cfp-ff": partial(cfp.read_cfp, split="FF"),
    "rfw": lfw.read_rfw,
    "bfw": bfw.read_bfw,
    "label-first": labelled.read_label_first,
    "label-last": labelled.read_label_last,
    "deepface": labelled.read_deepface,
}
# These hold their images, and are also given the folder to put them in.
UNPACKERS: dict[Format, Callable[[Path, Path], pl.DataFrame]] = {
    "insightface-bin": insightface_bin.read_bin,
    "huggingface": huggingface.read_hub_pairs,
}
# From the top of a download to its images. The image root may be anywhere on that way.
IMAGES_UNDER = {
    "lfw-kaggle": "lfw-deepfunneled/lfw-deepfunneled",
    "cfp-fp": "../Data/Images",
    "cfp-ff": "../Data/Images",
    "rfw": "test/data",
}


def read_list(path: Path, name: Format, root: Path | None) -> pl.DataFrame:
    """Its images, labels and whatever else it has. `root` is where the images are, or are to go."""
    try:
        table = UNPACKERS[name](path, root) if root and name in UNPACKERS else READERS[name](path)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    folders = IMAGES_UNDER.get(name, "").split("/")
    ways = ("/".join(folders[start:]) for start in range(len(folders)))
    way = next((f"{way}/" for way in ways if way and root and (root / way).is_dir()), "")
    table = table.with_columns(
        (way + plain_path(pl.col(c))).alias(c) for c in ("image_a", "image_b")
    )
    return table.select(column for column in table if column.count())
