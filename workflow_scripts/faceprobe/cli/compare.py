"""The command about several studies."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def compare(
    results: Annotated[list[Path], Argument(help="Two or more folders, such as results/paper.")],
    out: Annotated[Path, Option(help="The folder for comparison.html and the tables.")],
) -> None:
    """Put studies side by side: each model's scorecard, and the differences with intervals."""
    from faceprobe.commands import compare

    compare.compare(results, out)
