"""`faceprobe clean`: freeing what faceprobe made in a work folder, and no study uses."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from faceprobe.commands.removals import carry_out, without_the_named
from faceprobe.commands.work_folder import STORES, WorkFolder, locked_work_folder
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.ownership import Removal
from faceprobe.datasets.formats.unpacking import unpacked_files
from faceprobe.environments.contents import environment_folders, installed_files, uv_cache_files
from faceprobe.inference.finetunes import merged_weights
from faceprobe.stages.stores import Kept
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.workflow.launch import launch_files


def clean(study: Study, yes: bool) -> None:
    with locked_work_folder(study) as work:
        if work.unrecorded:
            raise UserError(
                f"It is not known what {os.path.relpath(work.unrecorded[0])} uses. Run Snakemake "
                "on that study once more, or move it out of results/ if you are done with it."
            )
        names = ", ".join(sorted(known.results.name for known in work.studies)) or "no study"
        print(f"Kept: all answers, and what these use: {names}.")
        carry_out(without_the_named(_unused(work), work)[0], work, yes)


def _unused(work: WorkFolder) -> Iterator[Removal]:
    images = [known.usage.images.filter("in_use") for known in work.studies]
    edits = [NO_EDITS, *(known.edits() for known in work.studies)]
    kept = Kept(
        {digest for table in images for digest in table["digest"].drop_nulls()},
        pl.concat(table["file", "landmarks"] for table in edits),
        {work.path / folder for known in work.studies for folder in known.usage.folders},
    )
    for store in STORES:
        yield from store.purge(work.path, kept)
    for path, digest in unpacked_files(work.path).items():
        if digest not in kept.images:
            yield Removal("unpacked images", path)
    for path in launch_files(work.path):
        if not kept.has_folder(path.parent):
            yield Removal("launches", path)
    yield from (Removal("merged weights", path) for path in merged_weights(work.path))
    yield from (Removal("environments", path) for path in _of_environments(work.path, kept))


def _of_environments(work: Path, kept: Kept) -> Iterator[Path]:
    for environment in environment_folders(work):
        if not kept.has_folder(environment):
            # If this is interrupted, the environment must no longer count as built.
            yield from sorted(installed_files(environment), key=lambda path: path.name != "ready")
    yield from uv_cache_files(work)
