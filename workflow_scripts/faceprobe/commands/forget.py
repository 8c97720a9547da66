"""`faceprobe forget`: deleting what faceprobe derived from some images."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from faceprobe.commands.derived_results import derived_from, own_files
from faceprobe.commands.removals import as_lines, carry_out, show, without_the_named
from faceprobe.commands.work_folder import STORES, KnownStudy, WorkFolder, locked_work_folder
from faceprobe.config.study import Study
from faceprobe.core.contents import cache_files, cached_digests, last_digest, uncache
from faceprobe.core.digests import file_digest
from faceprobe.core.errors import UserError
from faceprobe.core.images import on_disk
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.core.ownership import Removal, names_under
from faceprobe.datasets.formats.unpacking import unpacked_files
from faceprobe.datasets.layout import image_root
from faceprobe.stages.stores import Kept, is_among
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.tables.columns import plain_path
from faceprobe.workflow.launch import launch_files
from faceprobe.workflow.paths import USAGE, USED_IMAGES

# In the work folder, these hold software, weights, the demo's dataset, and the names of jobs.
NOT_LISTED = re.compile(
    r"(envs|packs|revisions|datasets/orl)(/.*)?|finetunes/(merged-)?[0-9a-f]{16,32}/.*"
    r"|studies/[^/]+/(latest|runs)/.*"
)


class Images:
    """The images to forget. Copies under other names and in other datasets have their content."""

    def __init__(self, given: Sequence[str], root: Path, work: WorkFolder) -> None:
        self.root, self.names = root, {_name_of(image, root) for image in given}
        self.digests: set[str] = set()
        for name in sorted(self.names):
            digests = [
                digest
                for known in work.studies
                for digest in known.usage.images.filter(self._by_name(known, {name}))["digest"]
            ]
            if (file := on_disk(root / name)).is_file():
                digests.append(file_digest(file))
            if last := last_digest(root, name, work.path):
                digests.append(last)
            if not digests:
                raise UserError(
                    f"{name} is not in {root}, and no study in {os.path.relpath(work.path)} has "
                    "used it. Name it as the manifest does, and give the --configfile of its study."
                )
            self.digests |= set(filter(None, digests))

    def among(self, study: KnownStudy) -> pl.Expr:
        """Marks these images in the study's record of its images."""
        return is_among(pl.col("digest"), self.digests) | self._by_name(study, self.names)

    def names_in(self, study: KnownStudy) -> set[str]:
        return set(study.usage.images.filter(self.among(study))["image"])

    def _by_name(self, study: KnownStudy, names: set[str]) -> pl.Expr:
        """In another dataset, the same name is another image's."""
        roots = study.usage.images["root"].unique()
        ours = {root for root in roots if (study.folder / root).resolve() == self.root.resolve()}
        return is_among(pl.col("root"), ours) & is_among(pl.col("image"), names)


def forget(given: Sequence[str], study: Study, yes: bool) -> None:
    with locked_work_folder(study) as work:
        images = Images(given, image_root(study), work)
        removals, protected = without_the_named(_removals(images, work), work)
        going = {removal.path.resolve() for removal in removals if not removal.rewrite}
        originals = {file for file in _originals(images, work) if file.resolve() not in going}
        left = {
            "Left, since a config names them": as_lines(protected),
            "Left, since faceprobe cannot show that it wrote them": as_lines(_others_files(work)),
            "Not reached": list(_unreached(images, work)),
        }
        if yes:
            _save_earlier_usage(work)
        carry_out(removals, work, yes)
    for heading, lines in left.items():
        show(heading, lines)
    if any(left.values()):
        print("So this is not complete. Those may show or name the images, so look through them.")
    show("Still in your dataset", sorted(map(os.path.relpath, originals)))
    print(
        "Take the images out of your dataset and of the tables that your config names, or the "
        "next run brings them back. Then run each study again, to make its results without them."
    )


def _save_earlier_usage(work: WorkFolder) -> None:
    """That of an earlier release's study is read from its launches, which are about to go."""
    for known in work.studies:
        if not (known.is_linked or (known.results / USAGE).exists()):
            known.usage.save(known.results)


def _name_of(image: str, root: Path) -> str:
    """Returns an image's name in the manifest, from that name or from the path of its file."""
    path, name = Path(image).absolute(), image
    for top in root.absolute(), root.resolve():
        if path.is_relative_to(top) and (Path(image).is_absolute() or not (root / image).exists()):
            name = str(path.relative_to(top))
    return str(pl.select(plain_path(pl.lit(name))).item())


def _removals(images: Images, work: WorkFolder) -> Iterator[Removal]:
    """The records of the images go last, so that an interrupted command can be repeated."""
    kept = _kept(images, work)
    for store in STORES:
        yield from store.purge(work.path, kept)
    affected = [known for known in work.studies if images.names_in(known) and not known.is_linked]
    for known in affected:
        yield from derived_from(images.names_in(known), known, work.path)
    yield from (Removal("launches", path) for path in launch_files(work.path))
    for path, digest in unpacked_files(work.path).items():
        if digest in images.digests:
            yield Removal("unpacked images", path)
    for cache in cache_files(work.path):
        entries = cached_digests(cache)
        if names := {name for name, digest in entries.items() if digest in images.digests}:
            yield Removal("records", cache, len(names), partial(uncache, cache, names))
        elif cache.suffix == ".partial":
            yield Removal("records", cache)
    for known in affected:
        rest = replace(known.usage, images=known.usage.images.remove(images.among(known)))
        rows = known.usage.images.height - rest.images.height
        yield Removal(
            "records", known.results / USED_IMAGES, rows, partial(rest.save, known.results)
        )


def _kept(images: Images, work: WorkFolder) -> Kept:
    """The stores do not say whom an edit shows, so only what is known to be of others is kept."""
    digests, edits = set(), [NO_EDITS]
    for cache in cache_files(work.path):
        # An edited image is named by its digest.
        digests |= {digest for name, digest in cached_digests(cache).items() if digest not in name}
    for known in work.studies:
        digests |= set(known.usage.images["digest"].drop_nulls())
        theirs = is_among(pl.col("^(image|source)$"), images.names_in(known))
        edits.append(known.edits().remove(pl.any_horizontal(theirs)))
    return Kept(digests - images.digests, pl.concat(table["file", "landmarks"] for table in edits))


def _originals(images: Images, work: WorkFolder) -> Iterator[Path]:
    files = {on_disk(images.root / name).absolute() for name in images.names}
    for known in work.studies:
        rows = known.usage.images.filter(images.among(known))["root", "image"].rows()
        files |= {on_disk(known.folder / root / name) for root, name in rows}
    return (file for file in files if file.is_file() and file_digest(file) in images.digests)


def _others_files(work: WorkFolder) -> set[Path]:
    """Returns the files and links in the work and the results that are not known to be ours."""
    found = {work.path / n for n in names_under(work.path) if not NOT_LISTED.fullmatch(n)}
    for folder in {Path.cwd(), *(known.folder for known in work.studies)}:
        found |= {folder / RESULTS_FOLDER / name for name in names_under(folder / RESULTS_FOLDER)}
    ours = [*launch_files(work.path), *cache_files(work.path), *unpacked_files(work.path)]
    for store in STORES:
        ours += store.own_files(work.path)
    for known in *work.studies, *work.with_another_work:
        ours += own_files(known, work.path)
    return found.difference(ours)


def _unreached(images: Images, work: WorkFolder) -> Iterator[str]:
    for known in work.with_another_work:
        if images.names_in(known):
            yield (
                f"{os.path.relpath(known.results)} has these images, and uses {known.usage.work}. "
                "Run this command with its --configfile too."
            )
    for results in work.lost():
        yield f"{results} is gone. If it was moved, run this command in its new folder too."
