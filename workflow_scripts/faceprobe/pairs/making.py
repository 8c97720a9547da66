"""From embedded images to audited pairs, whether they are selected or ready-made."""

from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.images import advice, on_disk
from faceprobe.core.progress import say
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import images_of, read_ready_made
from faceprobe.embedding.vectors import Floats, read_vectors
from faceprobe.pairs.audit import Auditor
from faceprobe.pairs.exclusions import read_exclusions
from faceprobe.pairs.identities import require_labels_to_fit
from faceprobe.pairs.selection import select_pairs
from faceprobe.pairs.similarity import with_identities, with_similarity
from faceprobe.pairs.summary import too_few_ordinary
from faceprobe.tables.columns import TEXT
from faceprobe.tables.reader import Source
from faceprobe.tables.schemas import MANIFEST
from faceprobe.tables.spellings import require_one_spelling

Vectors = Path | Floats | None


def make_pairs(
    manifest: Source | None,
    embeddings: Vectors,
    audit_embeddings: Vectors,
    image_root: Path | None,
    study: Study,
) -> pl.DataFrame:
    settings = study.pairs
    if settings.hold_their_images:
        image_root = study.unpacked
        say(f"The images of these pairs are unpacked into {image_root}, which is their image root.")
    listed = settings.ready_made
    given = read_ready_made(listed, settings.format, image_root) if listed else None
    if settings.seed and not (settings.ordinary or settings.strategy in ("published", "band")):
        say(
            "Warning: the seed (`pairs.seed`, --seed) changes nothing here. Only the strategies "
            "`published` and `band` draw at random, and `pairs.ordinary`."
        )
    images, ranking, auditing = _embedded(manifest, embeddings, audit_embeddings, given is not None)
    known = images["image"] if given is None else images_of(given)["image"]
    _check_root(image_root, known)

    exclusions = read_exclusions(settings.exclude)
    if unknown := sorted(exclusions.named.difference(known, images["image"])):
        say(f"Warning: {settings.exclude} names {len(unknown):,} unknown images: {unknown[:5]}.")
    people = images["identity"]
    if given is not None:
        given = with_identities(exclusions.without(given), images)
        people = pl.concat([people, given["identity_a"], given["identity_b"]])
    if unknown := sorted(exclusions.identities.difference(people)):
        say(f"Warning: {settings.exclude} names {len(unknown):,} unknown people: {unknown[:5]}.")
    if not (kept := exclusions.kept_images(images).to_numpy()).all():
        images, ranking, auditing = images.filter(kept), ranking[kept], auditing[kept]

    auditing_name = _name(images, "embedder" if audit_embeddings is None else "audit_embedder")
    auditor = Auditor(images, auditing, auditing_name, image_root, study.audit)
    # A list's own images may all be hard cases.
    if images.height and study.audit.check_labels and study.dataset.kind != "pairs":
        require_labels_to_fit(auditor.pool, auditing_name)
    if images.height and auditor.identities.misfit_below is None:
        say(
            "These vectors do not behave like ArcFace's, so identities are checked only against "
            "thresholds that you set: `audit.misfit_below`, `split_above` and `merged_below`."
        )
    if given is None:
        table = select_pairs(images, ranking, settings, auditor, exclusions.excludes)
    else:
        table = given.filter(exclusions.keeps_people("identity_a", "identity_b"))
        if table.is_empty():
            raise UserError(f"{settings.exclude} excludes every pair of {settings.ready_made}.")
    if short := too_few_ordinary(table, settings.ordinary):
        say(short)
    if unmet := sorted(exclusions.unmet):
        say(
            f"Warning: {len(unmet):,} `pair_id`s in {settings.exclude} excluded nothing, since no "
            f"such pair came up: {unmet[:5]}. Check their spelling."
        )
    name = study.embedding.name or _name(images, "embedder")
    table = auditor.audited(with_similarity(table, images, ranking, name))
    if audit_embeddings is not None:
        name = (study.audit.embedding and study.audit.embedding.name) or auditing_name
    strategy = settings.strategy if given is None else "ready-made"
    return table.with_columns(audit_embedder=pl.lit(name, TEXT), strategy=pl.lit(strategy))


def _embedded(
    manifest: Source | None, embeddings: Vectors, audit_embeddings: Vectors, ready_made: bool
) -> tuple[pl.DataFrame, Floats, Floats]:
    """The manifest, its vectors to rank by, and those to audit by."""
    if manifest and embeddings is not None:
        images = read_manifest(manifest, IMAGES if ready_made else MANIFEST)
        require_one_spelling(images["identity"], f"The identity in {manifest}")
        ranking = read_vectors(embeddings, images)
        auditing = ranking if audit_embeddings is None else read_vectors(audit_embeddings, images)
        return images, ranking, auditing
    if manifest or embeddings is not None or audit_embeddings is not None or not ready_made:
        raise UserError("Give both --manifest and --embeddings. Only --ready-made needs neither.")
    return pl.DataFrame(schema=MANIFEST.columns), np.empty((0, 1)), np.empty((0, 1))


def _check_root(root: Path | None, images: pl.Series) -> None:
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
