"""`faceprobe step contact-sheet`: the report's pair explorer, before there are answers."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Option

from faceprobe.base.atomic import write_bytes
from faceprobe.base.config import Study
from faceprobe.base.pair_lists import read_pairs
from faceprobe.base.schemas import CHECKS
from faceprobe.commands.options import Configfiles, Pairs, study_from
from faceprobe.pairs.exclusions import read_exclusions
from faceprobe.pairs.summary import composition, warnings
from faceprobe.report import explorer
from faceprobe.report.pages import page, sections
from faceprobe.report.pair_tables import composition_table
from faceprobe.report.provenance import pair_notes

ImageRoot = Annotated[
    Path | None, Option(help="The folder of images. Without it, no face is shown.")
]


def contact_sheet(
    pairs: Pairs,
    out: Annotated[Path, Option()],
    image_root: ImageRoot = None,
    configfiles: Configfiles = None,
) -> None:
    """Write a page of the pairs alone, to review before any model is asked."""
    study, table = study_from(configfiles), read_pairs(pairs)
    html = page(
        pair_data(table, image_root, study) | {"models": []},
        title=f"The pairs of the study {study.study}",
        notes=pair_notes(table),
        warnings=warnings(table),
        findings={},
        sections=sections([composition_table(composition(table))], {}),
        figures=[],
    )
    write_bytes(out, html)


def pair_data(pairs: pl.DataFrame, image_root: Path | None, study: Study) -> dict[str, Any]:
    faces = image_root if study.report.faces else None
    excluded = read_exclusions(study.pairs.exclude).rows
    return explorer.pair_data(pairs, faces) | {"exclusions": excluded, "checks": CHECKS}
