"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from faceprobe.base.config import Study, validate
from faceprobe.base.config_files import load_study
from faceprobe.base.models import without_nulls

Configfiles = Annotated[
    list[Path] | None,
    Option(
        "--configfile",
        help="Take settings from config.yaml with this file laid over it, as Snakemake does.",
    ),
]
Pairs = Annotated[Path, Option(help="The table of pairs.")]
AnswerFiles = Annotated[list[Path], Option(help="A table of answers. Repeat it for several.")]
Role = Annotated[str, Option(help="Which embedding: ranking, or audit.")]
Shard = Annotated[tuple[int, int], Option(hidden=True, help="Do part I, from 0, of N parts.")]


def columns_of(names: str | None) -> list[str] | None:
    return None if names is None else [name for name in names.split(",") if name.strip()]


def study_from(configfiles: list[Path] | None, section: str = "", **flags: Any) -> Study:
    """The given study, or else the defaults, with the flags that were set laid over one section."""
    given = without_nulls(flags)
    options = {section: given} if given else {}
    return load_study(configfiles, options) if configfiles else validate(options, "the options")
