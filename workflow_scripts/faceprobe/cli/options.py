"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

from faceprobe.core.errors import UserError
from faceprobe.core.progress import say

CONFIGFILE_FLAGS = "--configfile", "--configfiles"

File = Path | None
Configfiles = Annotated[
    list[Path] | None,
    Option(
        *CONFIGFILE_FLAGS,
        metavar="FILE...",
        help="Take settings from config.yaml with these files laid over it, as Snakemake does.",
    ),
]
PairsFile = Annotated[Path, Option(help="The table of pairs.")]
AnswerFiles = Annotated[
    list[Path],
    Option(
        default_factory=list,
        show_default=False,
        help="A table of answers. Repeat it for several. [default: those in the config]",
    ),
]
ImageRoot = Annotated[File, Option(help="The folder of images. Without it, no face is shown.")]


def with_a_flag_for_each_configfile(arguments: list[str], last_only: bool) -> list[str]:
    """Snakemake takes several files after one flag, which typer cannot, and keeps the last flag."""
    others: list[str] = []
    groups: list[list[str]] = []
    taking = False
    for argument in arguments:
        flag, equals, value = argument.partition("=")
        if flag in CONFIGFILE_FLAGS:
            groups.append([value] if equals else [])
            taking = not equals
        elif taking and not argument.startswith("-"):
            groups[-1].append(argument)
        else:
            others.append(argument)
            taking = False
    if not all(groups):
        raise UserError("--configfile needs the name of a file after it.")
    if last_only and len(groups) > 1:
        dropped, groups = [file for group in groups[:-1] for file in group], groups[-1:]
        say(
            f"Warning: Snakemake keeps only the last --configfile, so this leaves out "
            f"{', '.join(dropped)} too. To use several files, put them after one flag."
        )
    return others + [f"--configfile={file}" for group in groups for file in group]
