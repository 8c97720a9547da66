"""`faceprobe clean`, which frees what faceprobe made in a work folder and no study uses."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from faceprobe.commands.work_folder import (
    STORES,
    WorkFolder,
    list_and_remove,
    locked_work_folder,
    split_off_protected,
)
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.files import Removal
from faceprobe.datasets.formats.archives import unpacked_files
from faceprobe.environments.pinned import environment_folders, installed_files, uv_cache_files
from faceprobe.inference.finetunes import merged_weights
from faceprobe.stages.stores import Kept
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.workflow.launch import launch_files


def clean(study: Study, yes: bool) -> None:
    """Lists the unused files in the study's work folder, and deletes them if `yes` is set."""
    with locked_work_folder(study) as work:
        if work.unrecorded_results:
            results = os.path.relpath(work.unrecorded_results[0])
            raise UserError(
                f"It is not known what {results} uses. Run Snakemake "
                "on that study once more, or move it out of results/ if you are done with it."
            )
        names = ", ".join(sorted(record.results.name for record in work.studies)) or "no study"
        print(f"Kept: all answers, and what these use: {names}.")
        removals, _protected = split_off_protected(_removals_of_unused(work), work)
        list_and_remove(removals, work, yes)


def _removals_of_unused(work: WorkFolder) -> Iterator[Removal]:
    """Yields a removal for everything that faceprobe made in the work folder and no study uses."""
    in_use = _in_use(work)
    for store in STORES:
        yield from store.purge(work.path, in_use)
    for path, digest in unpacked_files(work.path).items():
        if digest not in in_use.images:
            yield Removal("unpacked images", path)
    for path in launch_files(work.path):
        if not in_use.has_folder(path.parent):
            yield Removal("launches", path)
    for path in merged_weights(work.path):
        yield Removal("merged weights", path)
    for path in _unused_environment_files(work.path, in_use):
        yield Removal("environments", path)


def _in_use(work: WorkFolder) -> Kept:
    """Returns the images, edited images and folders that the work folder's studies now use."""
    digests: set[str] = set()
    edits = [NO_EDITS]
    folders: set[Path] = set()
    for record in work.studies:
        digests.update(record.usage.images.filter("in_use")["digest"].drop_nulls())
        edits.append(record.edits())
        folders.update(work.path / folder for folder in record.usage.folders)
    return Kept(digests, pl.concat(table["file", "landmarks"] for table in edits), folders)


def _unused_environment_files(work: Path, in_use: Kept) -> Iterator[Path]:
    """Yields the files of the Python environments that no study uses, and all of uv's cache."""
    for environment in environment_folders(work):
        if not in_use.has_folder(environment):
            # The marker `ready` goes first, so that a half-deleted environment counts as unbuilt.
            yield from sorted(installed_files(environment), key=lambda path: path.name != "ready")
    yield from uv_cache_files(work)
