"""`faceprobe step manifest`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from faceprobe.base.progress import say
from faceprobe.base.tables import write_table
from faceprobe.commands.options import Configfiles, study_from
from faceprobe.datasets.celebamask_hq import read_celebamask_hq
from faceprobe.datasets.folders import read_folders
from faceprobe.datasets.layout import image_root, require_files


def manifest(out: Annotated[Path, Option()], configfiles: Configfiles = None) -> None:
    """List the dataset's images with their identities."""
    study = study_from(configfiles)
    require_files(study)
    if study.dataset.kind == "celebamask-hq":
        table, absent = read_celebamask_hq(study.dataset)
        if absent:
            say(
                f"This is a partial copy: {absent:,} of {absent + table.height:,} images are missing."
            )
    else:
        table, others = read_folders(image_root(study))
        if others:
            say(
                f"Left out {len(others):,} files, such as {others[0]}: no image in a person's folder."
            )
    write_table(table, out)
    say(f"{table.height:,} images of {table['identity'].n_unique():,} people.")
