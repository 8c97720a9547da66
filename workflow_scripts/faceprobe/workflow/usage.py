"""What a study's runs have used. It lies in the results, and so moves with them.

`clean` keeps what is in use, and `forget` finds by it which studies have had an image.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import polars as pl

from faceprobe.config.files import named_paths
from faceprobe.core.errors import UserError
from faceprobe.core.files import keep_bytes, read_json, to_json
from faceprobe.environments.pinned import (
    editing_environments,
    embedding_environment,
    model_environment,
)
from faceprobe.inference.finetunes import of_model_offline
from faceprobe.inside.models import for_hooks
from faceprobe.inside.store import feature_store
from faceprobe.stages.embedding import store_of
from faceprobe.tables.columns import FLAG, TEXT
from faceprobe.tables.writer import to_parquet
from faceprobe.workflow.launch import Launch
from faceprobe.workflow.paths import USAGE, USED_IMAGES
from faceprobe.workflow.steps.step import Job

IMAGES = {"root": TEXT, "image": TEXT, "digest": TEXT, "in_use": FLAG}


@dataclass(frozen=True)
class Usage:
    """What a study has used. Its paths may be relative to the folder where the study is run."""

    work: str
    folders: set[str]  # Those under `work` that are in use.
    named: set[str]  # The files and folders that the config names.
    run_from: set[str]  # Every folder that the study has been run in.
    images: pl.DataFrame  # All that its dataset has ever had, with the columns of IMAGES.

    @classmethod
    def of(cls, launch: Launch) -> "Usage":
        work = launch.study.work
        images = pl.DataFrame(
            list(launch.images.items()), {"image": TEXT, "digest": TEXT}, orient="row"
        )
        return cls(
            str(work),
            {os.path.relpath(folder, work) for folder in _folders(launch)},
            set(map(str, named_paths(launch.as_configured))),
            {str(Path.cwd())},
            images.with_columns(root=pl.lit(str(launch.paths.images)), in_use=True).select(*IMAGES),
        )

    @classmethod
    def read(cls, results: Path, work: Path) -> "Usage | None":
        """Reads a study's record. It returns None if no run has left one, or it is damaged."""
        if not (saved := read_json(results / USAGE)):
            return _from_launches(results, work)
        try:
            images = pl.read_parquet(results / USED_IMAGES, glob=False)
        except (OSError, pl.exceptions.PolarsError):
            return None
        folders, named, run_from = (set(saved[key]) for key in ("folders", "named", "run_from"))
        return cls(saved["work"], folders, named, run_from, images)

    def save(self, results: Path) -> None:
        keep_bytes(results / USED_IMAGES, to_parquet(self.images))
        lists = {"folders": self.folders, "named": self.named, "run_from": self.run_from}
        record = {"format": 1, "work": self.work} | {k: sorted(v) for k, v in lists.items()}
        keep_bytes(results / USAGE, to_json(record))

    def followed_by(self, later: "Usage") -> "Usage":
        """Returns a record in which what either one uses is in use."""
        both = pl.concat([self.images, later.images])
        return Usage(
            later.work,
            self.folders | later.folders,
            self.named | later.named,
            self.run_from | later.run_from,
            both.group_by("root", "image", "digest", maintain_order=True).agg(pl.any("in_use")),
        )

    def as_history(self) -> "Usage":
        """Returns a record in which nothing is in use any more."""
        return Usage(self.work, set(), set(), self.run_from, self.images.with_columns(in_use=False))


def note_usage(launch: Launch, is_scored: bool) -> None:
    """Adds what a launch uses to its study's record.

    Until the launch is scored, the results are still of an earlier one, which stays in use.
    """
    results, usage = launch.paths.results, Usage.of(launch)
    if earlier := Usage.read(results, launch.study.work):
        usage = (earlier.as_history() if is_scored else earlier).followed_by(usage)
    usage.save(results)


def _folders(launch: Launch) -> Iterator[Path]:
    """Yields the folders of the frozen files, environments and stores that a launch uses."""
    study = launch.study
    copies = [copy for _, copy in launch.copies.values()]
    files = [str(launch.save()), launch.manifest_file, launch.images_file, *copies]
    yield from (Path(file).parent for file in files)
    yield from (model_environment(model, study).folder for model in study.asked)
    yield from (environment.folder for environment in editing_environments(study))
    for role, settings in study.embedders.items():
        yield embedding_environment(settings, settings.model, study).folder
        yield store_of(role, Job.of("vectors", launch).weights(role), study).folder
    for name in study.looked_inside:
        from faceprobe.stages.activations import features_key

        hooked = for_hooks(study.model(name))
        if checkpoint := of_model_offline(hooked, study.work):
            yield feature_store(study.work, features_key(hooked, checkpoint, study)).folder


def _from_launches(results: Path, work: Path) -> Usage | None:
    """Rebuilds the record that an earlier release did not leave, from its stamped launches."""
    found = []
    for file in work.glob("launches/*/launch.json"):
        saved = read_json(file)
        if saved.get("config", {}).get("study") != results.name:
            continue
        if (results / "made_from" / "vectors" / saved["steps"]["vectors"]["key"]).exists():
            try:
                found.append(Usage.of(Launch.open(file)))
            except (OSError, UserError):
                return None
    return reduce(Usage.followed_by, found) if found else None
