"""`faceprobe pairs`."""

from pathlib import Path
from typing import Annotated

import polars as pl
from typer import Option

from faceprobe.base.images import load_image
from faceprobe.base.progress import say
from faceprobe.base.schemas import MANIFEST
from faceprobe.base.tables import check_output_name, read_table, write_table
from faceprobe.commands.options import Configfiles, study_from
from faceprobe.pairs.selection import read_vectors, select_pairs


def pairs(
    manifest: Annotated[Path, Option(help="A table of image, identity, and columns to match on.")],
    embeddings: Annotated[Path, Option(help="A .npy array with a row for each manifest row.")],
    out: Annotated[Path, Option(help="The table of pairs to write, .csv or .parquet.")],
    per_setup: Annotated[int | None, Option(help="Pairs in each setup. [default: 50]")] = None,
    match: Annotated[
        str | None, Option(metavar="COL,COL", help="Columns on which a pair's images must agree.")
    ] = None,
    strategy: Annotated[str | None, Option(help="How to choose. [default: extremes]")] = None,
    image_root: Annotated[Path | None, Option(help="The folder that holds the images.")] = None,
    configfiles: Configfiles = None,
) -> None:
    """Select the pairs of the four setups."""
    columns = None if match is None else [name for name in match.split(",") if name.strip()]
    study = study_from(configfiles, "pairs", per_setup=per_setup, match=columns, strategy=strategy)
    check_output_name(out)
    images = read_table(manifest, MANIFEST)
    table = select_pairs(images, read_vectors(embeddings, images), study.pairs)
    if image_root:
        for image in [*table["image_a"], *table["image_b"]]:
            load_image(image_root / image)
    else:
        say("No --image-root was given, so the checks on pixels were skipped.")
    write_table(table, out)
    summary = table.group_by("setup", maintain_order=True).agg(pl.len(), pl.col("cosine").mean())
    for setup, count, cosine in summary.rows():
        say(f"{setup}: {count} pairs, mean cosine {cosine:.2f}")
