"""`faceprobe pairs`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from typer import Option

from faceprobe.base.errors import UserError
from faceprobe.base.grids import aligned
from faceprobe.base.images import advice, on_disk
from faceprobe.base.manifests import IMAGES, read_manifest
from faceprobe.base.pair_lists import images_of, read_ready_made
from faceprobe.base.progress import say
from faceprobe.base.schemas import MANIFEST
from faceprobe.base.tables import check_output_name, write_table
from faceprobe.base.vectors import Floats, read_vectors
from faceprobe.commands.options import Configfiles, columns_of, study_from
from faceprobe.pairs.audit import Auditor
from faceprobe.pairs.exclusions import read_exclusions
from faceprobe.pairs.selection import select_pairs
from faceprobe.pairs.similarity import with_identities, with_similarity
from faceprobe.pairs.summary import composition, warnings

File = Path | None


def pairs(
    out: Annotated[Path, Option(help="The table of pairs to write, .csv or .parquet.")],
    manifest: Annotated[File, Option(help="A table of image, identity and other columns.")] = None,
    embeddings: Annotated[File, Option(help="A .npy array, a row for each manifest row.")] = None,
    per_setup: Annotated[int | None, Option(help="Pairs in each setup. [default: 50]")] = None,
    match: Annotated[
        str | None, Option(metavar="COL,COL", help="Columns on which a pair's images must agree.")
    ] = None,
    strategy: Annotated[
        str | None, Option(help="published, extremes, verified or band. [default: extremes]")
    ] = None,
    balance: Annotated[
        str | None, Option(metavar="COL,COL", help="Columns whose mix every setup must share.")
    ] = None,
    seed: Annotated[int | None, Option(help="Of a drawn sample. [default: 0]")] = None,
    max_per_identity: Annotated[int | None, Option(help="The most pairs to show a person.")] = None,
    exclude: Annotated[File, Option(help="A table of images or pairs to leave out.")] = None,
    ready_made: Annotated[
        File, Option(help="Audit these pairs in place of choosing: a table, or LFW's pairs.txt.")
    ] = None,
    audit_embeddings: Annotated[File, Option(help="Another embedder's array, to audit by.")] = None,
    image_root: Annotated[File, Option(help="The folder that holds the images.")] = None,
    configfiles: Configfiles = None,
) -> None:
    """Select the pairs of each setup, and audit them for label errors and copies."""
    study = study_from(
        configfiles,
        "pairs",
        per_setup=per_setup,
        match=columns_of(match),
        strategy=strategy,
        balance=columns_of(balance),
        seed=seed,
        max_per_identity=max_per_identity,
        exclude=exclude,
        ready_made=ready_made,
    )
    settings = study.pairs
    check_output_name(out)
    given = read_ready_made(settings.ready_made) if settings.ready_made else None
    images, ranking, auditing = _embedded(manifest, embeddings, audit_embeddings, given is not None)
    known = images["image"] if given is None else images_of(given)["image"]
    _check_root(image_root, known)

    exclusions = read_exclusions(settings.exclude)
    if unknown := sorted(exclusions.named.difference(known, images["image"])):
        say(f"Warning: {settings.exclude} names {len(unknown):,} unknown images: {unknown[:5]}.")
    if exclusions.images:
        kept = ~images["image"].is_in(exclusions.images).to_numpy()
        images, ranking, auditing = images.filter(kept), ranking[kept], auditing[kept]

    auditing_name = _name(images, "audit_embedder" if audit_embeddings else "embedder")
    auditor = Auditor(images, auditing, auditing_name, image_root, study.audit)
    if images.height and auditor.identities.misfit_below is None:
        say(
            "These vectors do not behave like ArcFace's, so identities are checked only against "
            "thresholds that you set: `audit.misfit_below` and `audit.split_above`."
        )
    if given is None:
        table = select_pairs(images, ranking, settings, auditor, exclusions.pair_ids)
    else:
        table = with_identities(exclusions.without(given), images)
        if table.is_empty():
            raise UserError(f"{settings.exclude} excludes every pair of {settings.ready_made}.")
    table = auditor.audited(with_similarity(table, images, ranking, _name(images, "embedder")))
    table = table.with_columns(
        strategy=pl.lit(settings.strategy if given is None else "ready-made")
    )
    write_table(table, out)
    say("\n".join([aligned(composition(table)), *warnings(table)]))


def _embedded(
    manifest: File, embeddings: File, audit_embeddings: File, ready_made: bool
) -> tuple[pl.DataFrame, Floats, Floats]:
    """The manifest, its vectors to rank by, and those to audit by."""
    if manifest and embeddings:
        images = read_manifest(manifest, IMAGES if ready_made else MANIFEST)
        ranking = read_vectors(embeddings, images)
        auditing = read_vectors(audit_embeddings, images) if audit_embeddings else ranking
        return images, ranking, auditing
    if manifest or embeddings or audit_embeddings or not ready_made:
        raise UserError("Give both --manifest and --embeddings. Only --ready-made needs neither.")
    return pl.DataFrame(schema=MANIFEST.columns), np.empty((0, 1)), np.empty((0, 1))


def _check_root(root: File, images: pl.Series) -> None:
    if not root:
        say("No --image-root was given, so the checks on pixels were skipped.")
    elif not any(on_disk(root / image).exists() for image in images):
        raise UserError(
            f"None of the images is in {root}, such as {images[0]}. {advice(Path(images[0]))}"
        )


def _name(manifest: pl.DataFrame, column: str) -> str | None:
    names: list[str] = sorted(set(manifest.get_column(column, default=[])) - {None})
    if len(names) > 1:
        raise UserError(
            f"The manifest's {column!r} names both {names[0]} and {names[1]}. Cosines mean "
            "nothing across embedders, so embed all images with one."
        )
    return next(iter(names), None)
