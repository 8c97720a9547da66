"""The command that prepares a study for publication."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def export(
    results: Annotated[Path, Argument(help="A finished study's folder, such as results/paper.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="A new or empty folder to write to.")],
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="ID",
            help="A model's id, or a name from an imported file, to publish. Repeat it for more.",
        ),
    ] = None,
) -> None:
    """Write what can be published of a study, with no faces, paths, servers or user names."""
    from faceprobe.commands.export.writing import export

    export(results, out, keep or [])
