"""`faceprobe forget`, which deletes what faceprobe derived from some images."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.commands.study_files import files_written_for, removals_from_study
from faceprobe.commands.work_folder import (
    STORES,
    StudyRecord,
    WorkFolder,
    describe_files,
    list_and_remove,
    locked_work_folder,
    print_section,
    split_off_protected,
)
from faceprobe.config.study import Study
from faceprobe.core.contents import cache_files, cached_digests, last_digest, uncache
from faceprobe.core.digests import file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.files import Removal, names_under
from faceprobe.core.images import on_disk
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.datasets.formats.archives import unpacked_files
from faceprobe.datasets.layout import image_root
from faceprobe.stages.stores import Kept, is_among
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.tables.columns import plain_path
from faceprobe.workflow.launch import launch_files
from faceprobe.workflow.paths import USAGE, USED_IMAGES

# These paths in the work folder hold software, weights, the demo's dataset and the names of jobs.
# Nothing in them derives from a user's images, so they are not listed as left over.
NOT_LISTED = re.compile(
    r"(envs|packs|revisions|datasets/orl)(/.*)?|finetunes/(merged-)?[0-9a-f]{16,32}/.*"
    r"|studies/[^/]+/(latest|runs)/.*"
)


class ForgottenImages:
    """The images to forget, by their names in the dataset and by the digests of their content.

    The digests also find copies that have other names or are in other datasets.
    """

    def __init__(self, names_or_paths: Sequence[str], root: Path, work: WorkFolder) -> None:
        self.root = root
        self.names = {_manifest_name(image, root) for image in names_or_paths}
        self.digests: set[str] = set()
        for name in sorted(self.names):
            self.digests |= self._digests_of(name, work)

    def rows_in(self, study: StudyRecord) -> pl.Expr:
        """Marks these images, by content or by name, in the table of images a study has used."""
        return is_among(pl.col("digest"), self.digests) | self._rows_named(study, self.names)

    def names_in(self, study: StudyRecord) -> set[str]:
        """Returns the names under which the study has used these images."""
        return set(study.usage.images.filter(self.rows_in(study))["image"])

    def _digests_of(self, name: str, work: WorkFolder) -> set[str]:
        """Returns the digest of each content that the named image has, or is known to have had."""
        digests: list[str | None] = []  # A study records None for an image that it could not read.
        for study in work.studies:
            digests.extend(study.usage.images.filter(self._rows_named(study, {name}))["digest"])
        file = on_disk(self.root / name)
        if file.is_file():
            digests.append(file_digest(file))
        cached_digest = last_digest(self.root, name, work.path)
        if cached_digest:
            digests.append(cached_digest)
        if not digests:
            raise UserError(
                f"{name} is not in {self.root}, and no study in {os.path.relpath(work.path)} has "
                "used it. Name it as the manifest does, and give the --configfile of its study."
            )
        return {digest for digest in digests if digest}

    def _rows_named(self, study: StudyRecord, names: set[str]) -> pl.Expr:
        """Marks the images that a study has used under these names, from this dataset's root.

        Under another root, the same name is another image's.
        """
        same_roots = {
            root
            for root in study.usage.images["root"].unique()
            if (study.folder / root).resolve() == self.root.resolve()
        }
        return is_among(pl.col("root"), same_roots) & is_among(pl.col("image"), names)


def forget(names_or_paths: Sequence[str], study: Study, yes: bool) -> None:
    """Lists what was derived from the images, deletes it if `yes` is set, and says what is left."""
    with locked_work_folder(study) as work:
        images = ForgottenImages(names_or_paths, image_root(study), work)
        removals, protected = split_off_protected(_removals(images, work), work)
        to_delete = {removal.path.resolve() for removal in removals if not removal.rewrite}
        originals = {
            file for file in _original_files(images, work) if file.resolve() not in to_delete
        }
        foreign = _foreign_files(work)
        leftovers = {
            "Left, since a config names them": describe_files(protected),
            "Left, since faceprobe cannot show that it wrote them": describe_files(foreign),
            "Not reached": list(_unreached_studies(images, work)),
        }
        if yes:
            _save_missing_usage_records(work)
        list_and_remove(removals, work, yes)
    for heading, lines in leftovers.items():
        print_section(heading, lines)
    if any(leftovers.values()):
        print("So this is not complete. Those may show or name the images, so look through them.")
    print_section("Still in your dataset", sorted(map(os.path.relpath, originals)))
    print(
        "Take the images out of your dataset and of the tables that your config names, or the "
        "next run brings them back. Then run each study again, to make its results without them."
    )


def _save_missing_usage_records(work: WorkFolder) -> None:
    """Writes the usage record of each study that an earlier release ran without one.

    Such a study's usage is worked out from its launch files, which `forget` is about to delete.
    """
    for study in work.studies:
        if not study.is_linked and not (study.results / USAGE).exists():
            study.usage.save(study.results)


def _manifest_name(image: str, root: Path) -> str:
    """Returns an image's name in the manifest, from that name or from the path of its file."""
    name = image
    path = Path(image).absolute()
    for root_spelling in (root.absolute(), root.resolve()):
        if not path.is_relative_to(root_spelling):
            continue
        # Where a relative path also names a file from the root, it is taken as that name.
        if Path(image).is_absolute() or not (root / image).exists():
            name = str(path.relative_to(root_spelling))
    return str(pl.select(plain_path(pl.lit(name))).item())


def _removals(images: ForgottenImages, work: WorkFolder) -> Iterator[Removal]:
    """Yields a removal for everything in the work folder and the results that the images led to.

    The records of the images come last, so that an interrupted command can be repeated.
    """
    kept = _kept_after_forgetting(images, work)
    for store in STORES:
        yield from store.purge(work.path, kept)
    affected = [study for study in work.studies if images.names_in(study) and not study.is_linked]
    for study in affected:
        yield from removals_from_study(images.names_in(study), study, work.path)
    for path in launch_files(work.path):
        yield Removal("launches", path)
    for path, digest in unpacked_files(work.path).items():
        if digest in images.digests:
            yield Removal("unpacked images", path)
    yield from _removals_from_digest_caches(images, work)
    for study in affected:
        yield _removal_from_usage_record(images, study)


def _removals_from_digest_caches(images: ForgottenImages, work: WorkFolder) -> Iterator[Removal]:
    """Yields the removal of the images' entries from each cache, and of half-written caches."""
    for cache in cache_files(work.path):
        names = {name for name, digest in cached_digests(cache).items() if digest in images.digests}
        if names:
            yield Removal("records", cache, len(names), partial(uncache, cache, names))
        elif cache.suffix == ".partial":
            yield Removal("records", cache)


def _removal_from_usage_record(images: ForgottenImages, study: StudyRecord) -> Removal:
    """Returns the removal of the images' rows from the table of images that a study has used."""
    other_images = study.usage.images.remove(images.rows_in(study))
    row_count = study.usage.images.height - other_images.height
    rewrite = partial(replace(study.usage, images=other_images).save, study.results)
    return Removal("records", study.results / USED_IMAGES, row_count, rewrite)


def _kept_after_forgetting(forgotten: ForgottenImages, work: WorkFolder) -> Kept:
    """Returns what the stores may keep: the images and the edits known to be of other images.

    The stores do not say whom an edit shows, so an edit that no study accounts for is not kept.
    """
    digests: set[str] = set()
    for cache in cache_files(work.path):
        for name, digest in cached_digests(cache).items():
            is_edited_image = digest in name  # An edited image is named by its digest.
            if not is_edited_image:
                digests.add(digest)
    edits = [NO_EDITS]
    for study in work.studies:
        digests.update(study.usage.images["digest"].drop_nulls())
        is_forgotten = is_among(pl.col("^(image|source)$"), forgotten.names_in(study))
        edits.append(study.edits().remove(pl.any_horizontal(is_forgotten)))
    other_edits = pl.concat(table["file", "landmarks"] for table in edits)
    return Kept(digests - forgotten.digests, other_edits)


def _original_files(images: ForgottenImages, work: WorkFolder) -> list[Path]:
    """Returns the files in any study's dataset that still hold one of the images."""
    files = {on_disk(images.root / name).absolute() for name in images.names}
    for study in work.studies:
        for root, name in study.usage.images.filter(images.rows_in(study))["root", "image"].rows():
            files.add(on_disk(study.folder / root / name))
    return [file for file in files if file.is_file() and file_digest(file) in images.digests]


def _foreign_files(work: WorkFolder) -> set[Path]:
    """Returns the files and links in the work and results that faceprobe cannot show it wrote."""
    present = {
        work.path / name for name in names_under(work.path) if not NOT_LISTED.fullmatch(name)
    }
    for folder in {Path.cwd(), *(study.folder for study in work.studies)}:
        results = folder / RESULTS_FOLDER
        present.update(results / name for name in names_under(results))
    ours = [*launch_files(work.path), *cache_files(work.path), *unpacked_files(work.path)]
    for store in STORES:
        ours += store.own_files(work.path)
    for study in [*work.studies, *work.studies_of_other_work]:
        ours += files_written_for(study, work.path)
    return present.difference(ours)


def _unreached_studies(images: ForgottenImages, work: WorkFolder) -> Iterator[str]:
    """Yields advice on each study that may have the images, and that this command cannot change."""
    for study in work.studies_of_other_work:
        if images.names_in(study):
            yield (
                f"{os.path.relpath(study.results)} has these images, and uses {study.usage.work}. "
                "Run this command with its --configfile too."
            )
    for results in work.lost_results():
        yield f"{results} is gone. If it was moved, run this command in its new folder too."
