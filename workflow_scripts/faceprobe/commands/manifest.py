"""`faceprobe step manifest`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from faceprobe.base.tables import write_table
from faceprobe.commands.options import Configfiles, study_from
from faceprobe.datasets.manifest import read_dataset


def manifest(out: Annotated[Path, Option()], configfiles: Configfiles = None) -> None:
    """List the dataset's images with their identities."""
    write_table(read_dataset(study_from(configfiles)), out)
