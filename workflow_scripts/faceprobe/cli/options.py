"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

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
