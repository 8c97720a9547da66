"""The manifest of whichever dataset a study names."""

import polars as pl

from faceprobe.base.config import Study
from faceprobe.base.progress import say
from faceprobe.datasets.celebamask_hq import read_celebamask_hq
from faceprobe.datasets.folders import read_folders
from faceprobe.datasets.layout import image_root, require_files


def read_dataset(study: Study) -> pl.DataFrame:
    require_files(study)
    if study.dataset.kind == "celebamask-hq":
        table, absent = read_celebamask_hq(study.dataset)
        if absent:
            say(f"A partial copy: {absent:,} of {absent + table.height:,} images are missing.")
    else:
        table, others = read_folders(image_root(study))
        if others:
            say(f"Left out {len(others):,} files that are no person's image, such as {others[0]}.")
    say(f"{table.height:,} images of {table['identity'].n_unique():,} people.")
    return table
