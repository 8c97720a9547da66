"""From embedded images to audited pairs, whether they are selected or ready-made."""

from pathlib import Path

import numpy as np
import polars as pl

from faceprobe.config.data import Pairs
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.images import advice, on_disk
from faceprobe.core.progress import say
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import images_of, read_ready_made
from faceprobe.embedding.vectors import Floats, read_vectors
from faceprobe.pairs.audit import Auditor, require_labels_to_fit
from faceprobe.pairs.exclusions import Exclusions, read_exclusions
from faceprobe.pairs.selection import select_pairs
from faceprobe.pairs.similarity import with_identities, with_similarity
from faceprobe.pairs.summary import too_few_ordinary
from faceprobe.tables.columns import TEXT, require_one_spelling
from faceprobe.tables.reader import Source
from faceprobe.tables.schemas import MANIFEST

VectorSource = Path | Floats | None


def make_pairs(
    manifest: Source | None,
    embeddings: VectorSource,
    audit_embeddings: VectorSource,
    image_root: Path | None,
    study: Study,
) -> pl.DataFrame:
    """Returns the study's pairs, with their cosines and the findings of the audit.

    The pairs are read from `pairs.ready_made` if that is set, and else selected from the manifest.
    `embeddings` give the cosines. They serve the audit too, unless there are `audit_embeddings`.
    """
    settings = study.pairs
    if settings.hold_their_images:
        image_root = study.unpacked
        say(f"The images of these pairs are unpacked into {image_root}, which is their image root.")

    # Read the inputs.
    ready_made = None
    if settings.ready_made:
        ready_made = read_ready_made(settings.ready_made, settings.format, image_root)
    _warn_of_unused_seed(settings)
    images, ranking_vectors, audit_vectors = _read_manifest_and_vectors(
        manifest, embeddings, audit_embeddings, has_ready_made=ready_made is not None
    )
    image_names = images["image"] if ready_made is None else images_of(ready_made)["image"]
    _check_image_root(image_root, image_names)

    # Drop what the user has excluded.
    exclusions = read_exclusions(settings.exclude)
    _warn_of_unknown("images", exclusions.named.difference(image_names, images["image"]), settings)
    people = images["identity"]
    if ready_made is not None:
        ready_made = with_identities(exclusions.without(ready_made), images)
        people = pl.concat([people, ready_made["identity_a"], ready_made["identity_b"]])
    _warn_of_unknown("people", exclusions.identities.difference(people), settings)
    is_kept = exclusions.kept_images(images).to_numpy()
    if not is_kept.all():
        images = images.filter(is_kept)
        ranking_vectors = ranking_vectors[is_kept]
        audit_vectors = audit_vectors[is_kept]

    # The auditor comes before the pairs, since selection can avoid the pairs that it flags.
    audit_column = "embedder" if audit_embeddings is None else "audit_embedder"
    audit_embedder = _embedder_name(images, audit_column)
    auditor = Auditor(images, audit_vectors, audit_embedder, image_root, study.audit)
    if images.height:
        _check_labels(auditor, audit_embedder, study)

    if ready_made is None:
        pairs = select_pairs(images, ranking_vectors, settings, auditor, exclusions.excludes)
    else:
        pairs = ready_made.filter(exclusions.keeps_people("identity_a", "identity_b"))
        if pairs.is_empty():
            raise UserError(f"{settings.exclude} excludes every pair of {settings.ready_made}.")
    if warning := too_few_ordinary(pairs, settings.ordinary):
        say(warning)
    _warn_of_unmet_ids(exclusions, settings)

    # Add the cosines, the audit's findings, and a record of how the pairs were made.
    ranking_embedder = study.embedding.name or _embedder_name(images, "embedder")
    pairs = auditor.audited(with_similarity(pairs, images, ranking_vectors, ranking_embedder))
    if audit_embeddings is None:
        audit_embedder = ranking_embedder
    elif study.audit.embedding and study.audit.embedding.name:
        audit_embedder = study.audit.embedding.name
    strategy = settings.strategy if ready_made is None else "ready-made"
    return pairs.with_columns(
        audit_embedder=pl.lit(audit_embedder, TEXT), strategy=pl.lit(strategy)
    )


def _warn_of_unused_seed(settings: Pairs) -> None:
    draws_at_random = settings.ordinary or settings.strategy in ("published", "band")
    if settings.seed and not draws_at_random:
        say(
            "Warning: the seed (`pairs.seed`, --seed) changes nothing here. Only the strategies "
            "`published` and `band` draw at random, and `pairs.ordinary`."
        )


def _warn_of_unknown(kind: str, names: frozenset[str], settings: Pairs) -> None:
    """Warns that the file of exclusions names images or people that the dataset lacks."""
    if names:
        examples = sorted(names)[:5]
        say(f"Warning: {settings.exclude} names {len(names):,} unknown {kind}: {examples}.")


def _warn_of_unmet_ids(exclusions: Exclusions, settings: Pairs) -> None:
    if unmet := sorted(exclusions.unmet):
        say(
            f"Warning: {len(unmet):,} `pair_id`s in {settings.exclude} excluded nothing, since no "
            f"such pair came up: {unmet[:5]}. Check their spelling."
        )


def _check_labels(auditor: Auditor, embedder: str | None, study: Study) -> None:
    """Refuses identity labels that do not fit the faces, and says if the audit lacks thresholds."""
    # A dataset of the kind `pairs` is exempt, since a list's own images may all be hard cases.
    if study.audit.check_labels and study.dataset.kind != "pairs":
        require_labels_to_fit(auditor.pool, embedder)
    if auditor.identities.misfit_below is None:
        say(
            "These vectors do not behave like ArcFace's, so identities are checked only against "
            "thresholds that you set: `audit.misfit_below`, `split_above` and `merged_below`."
        )


def _read_manifest_and_vectors(
    manifest: Source | None,
    embeddings: VectorSource,
    audit_embeddings: VectorSource,
    has_ready_made: bool,
) -> tuple[pl.DataFrame, Floats, Floats]:
    """Returns the manifest, the vectors that rank the pairs, and those that audit them.

    Ready-made pairs can do without any, and then all three are empty.
    """
    if manifest and embeddings is not None:
        images = read_manifest(manifest, IMAGES if has_ready_made else MANIFEST)
        require_one_spelling(images["identity"], f"The identity in {manifest}")
        ranking = read_vectors(embeddings, images)
        auditing = ranking if audit_embeddings is None else read_vectors(audit_embeddings, images)
        return images, ranking, auditing
    if manifest or embeddings is not None or audit_embeddings is not None or not has_ready_made:
        raise UserError("Give both --manifest and --embeddings. Only --ready-made needs neither.")
    return pl.DataFrame(schema=MANIFEST.columns), np.empty((0, 1)), np.empty((0, 1))


def _check_image_root(root: Path | None, images: pl.Series) -> None:
    if not root:
        say("No --image-root was given, so the checks on pixels were skipped.")
    elif not any(on_disk(root / image).exists() for image in images):
        raise UserError(
            f"None of the images is in {root}, such as {images[0]}. {advice(Path(images[0]))}"
        )


def _embedder_name(manifest: pl.DataFrame, column: str) -> str | None:
    """Returns the one embedder that this column of the manifest names, or None if it names none."""
    names: list[str] = sorted(set(manifest.get_column(column, default=[])) - {None})
    if len(names) > 1:
        raise UserError(
            f"The manifest's {column!r} names both {names[0]} and {names[1]}. Cosines mean "
            "nothing across embedders, so embed all images with one."
        )
    return next(iter(names), None)
