"""What `clean` and `forget` share: the studies that use a work folder, and deletion from it."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.config.files import named_paths
from faceprobe.config.study import Study
from faceprobe.core.files import Removal, delete, is_behind_a_link, read_json
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.stages.activations import FeatureStore
from faceprobe.stages.edited_images import EditStore, LandmarkStore
from faceprobe.stages.embedding import VectorStore
from faceprobe.stages.model_answers import AnswerStore
from faceprobe.stages.stores import Store
from faceprobe.stages.transplants import TransplantStore
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.workflow.paths import LOCK, USAGE
from faceprobe.workflow.records import lock
from faceprobe.workflow.usage import Usage

STORES: tuple[type[Store[Any]], ...] = (
    AnswerStore,
    VectorStore,
    LandmarkStore,
    EditStore,
    TransplantStore,
    FeatureStore,
)


@dataclass(frozen=True)
class StudyRecord:
    """A study that has been run, with the record of what its runs have used."""

    folder: Path  # The folder that the study is run from.
    results: Path
    usage: Usage

    @property
    def is_linked(self) -> bool:
        """Tells whether its records are behind a symlink, through which nothing may be changed."""
        return is_behind_a_link(self.results.parent, f"{self.results.name}/{USAGE}")

    def edits(self) -> pl.DataFrame:
        """Returns the study's table of edited images, or an empty one if none can be read."""
        try:
            return pl.read_parquet(self.results / "edits.parquet", glob=False)
        except (OSError, pl.exceptions.PolarsError):
            return NO_EDITS


class WorkFolder:
    """The work folder that a config names, and every study that can be found to use it.

    Studies are looked for in the current folder's results, and wherever a run has registered one.
    """

    def __init__(self, study: Study) -> None:
        self.path = study.work.absolute()
        self._paths_in_config = set(named_paths(study))
        self.studies: list[StudyRecord] = []
        # These studies are in the current folder, but use another work folder.
        self.studies_of_other_work: list[StudyRecord] = []
        # These results may use this work folder, but have no record of what they use.
        self.unrecorded_results: list[Path] = []
        # A run registers its study's name and where it was launched.
        files = sorted(self.path.glob("studies/*/latest/*.json"))
        self._registrations = [(file.parents[1].name, read_json(file)) for file in files]
        for folder, results in self._candidate_studies():
            self._add_study(folder, results)

    def lost_results(self) -> list[Path]:
        """Returns where the results were of each study whose folder has been moved or deleted."""
        former_folders = {folder for study in self.studies for folder in study.usage.run_from}
        lost = []
        for study_name, registration in self._registrations:
            if not registration or registration["folder"] in former_folders:
                continue  # The file is damaged, or the study was found in its new folder.
            folders = self._possible_folders(registration)
            if not any((folder / RESULTS_FOLDER).is_dir() for folder in folders):
                lost.append(Path(registration["folder"], RESULTS_FOLDER, study_name))
        return lost

    def protected_paths(self) -> set[Path]:
        """Returns the resolved files and folders that some study's config names.

        A folder that contains the work folder or a study's results is left out, since it would
        protect everything.
        """
        named = set(self._paths_in_config)
        for study in [*self.studies, *self.studies_of_other_work]:
            named |= {study.folder / path for path in study.usage.named}
        roots = [root.resolve() for root in self.deletion_roots()]
        resolved = {path.resolve() for path in named}
        return {path for path in resolved if not any(root.is_relative_to(path) for root in roots)}

    def deletion_roots(self) -> list[Path]:
        """Returns the folders under which files may be deleted."""
        return [self.path, *(study.results for study in self.studies)]

    def _candidate_studies(self) -> list[tuple[Path, Path]]:
        """Returns (folder it is run from, results folder) for each study that may use the work."""
        local_results = sorted(
            Path.cwd().glob(f"{RESULTS_FOLDER}/*/"), key=lambda path: (path.is_symlink(), path)
        )
        candidates = [(Path.cwd(), results) for results in local_results]
        for study_name, registration in self._registrations:
            for folder in self._possible_folders(registration):
                candidates.append((folder, folder / RESULTS_FOLDER / study_name))
        # Of several paths to one results folder, the first wins: a local one, and not a symlink.
        unique = {results.resolve(): (folder, results) for folder, results in reversed(candidates)}
        return list(unique.values())

    def _possible_folders(self, registration: dict[str, Any]) -> list[Path]:
        """Returns where a study was launched, and where it is if it moved with the work folder.

        The registration has the first as an absolute path, and the second as a relative one.
        """
        folders = [registration[key] for key in ("folder", "from_work") if key in registration]
        return [(self.path.resolve() / folder).resolve() for folder in folders]

    def _add_study(self, folder: Path, results: Path) -> None:
        """Adds a study that is run from `folder` to the list that fits the work folder it uses."""
        if not (results / "made_from").is_dir():
            return  # No run made these results. They may be an export, which uses nothing.
        with chdir(folder):
            usage = Usage.read(results, self.path)
        config = read_json(results / "provenance.json").get("config", {})
        its_work = folder / (usage.work if usage else config.get("work", self.path))
        # If the study's work folder is gone, it may have been renamed to this one.
        uses_this_work = not its_work.exists() or its_work.resolve() == self.path.resolve()
        if uses_this_work:
            if usage:
                self.studies.append(StudyRecord(folder, results, usage))
            else:
                self.unrecorded_results.append(results)
        elif usage and folder == Path.cwd():
            self.studies_of_other_work.append(StudyRecord(folder, results, usage))


@contextmanager
def locked_work_folder(study: Study) -> Iterator[WorkFolder]:
    """Yields the study's work folder, with every study that uses it locked so that none can start.

    It is an error if one of those studies is already running.
    """
    with ExitStack() as locks:
        for record in WorkFolder(study).studies:
            if (record.results / LOCK).exists():
                locks.callback(lock(record.results).release)
        yield WorkFolder(study)  # It is read again, since a run may have ended in the meantime.


def split_off_protected(
    removals: Iterable[Removal], work: WorkFolder
) -> tuple[list[Removal], list[Path]]:
    """Returns the removals that may be done, and the files that a config names and so protects."""
    protected_paths = work.protected_paths()
    resolve = cache(Path.resolve)

    @cache
    def is_protected_folder(folder: Path) -> bool:
        """Tells whether a config names the folder, or any folder above it."""
        return not protected_paths.isdisjoint([resolve(folder), *resolve(folder).parents])

    allowed, protected = [], []
    for removal in removals:
        folder = removal.path.parent
        if is_protected_folder(folder) or resolve(folder) / removal.path.name in protected_paths:
            protected.append(removal.path)
        else:
            allowed.append(removal)
    return allowed, protected


def list_and_remove(removals: Sequence[Removal], work: WorkFolder, confirmed: bool) -> None:
    """Prints the removals by kind. If the user has confirmed them, it then does them in order."""
    if not removals:
        print("There is nothing to delete.")
        return
    by_kind = defaultdict(list)
    for removal in removals:
        by_kind[removal.kind].append(removal)
    for kind, group in by_kind.items():
        _print_removals(kind, group)
    if not confirmed:
        print("Nothing was deleted. To delete these, add --yes.")
        return
    for group in by_kind.values():
        whole_files = [removal.path for removal in group if not removal.rewrite]
        delete(whole_files, work.deletion_roots())
        for removal in group:
            if removal.rewrite:
                removal.rewrite()
    print("These are deleted.")


def _print_removals(kind: str, removals: Sequence[Removal]) -> None:
    """Prints the files that go whole, with their total size, and then those that lose some rows."""
    whole_files = {removal.path for removal in removals if not removal.rewrite}
    megabytes = sum(path.lstat().st_size for path in whole_files) / 1e6
    lines = describe_files(whole_files)
    for removal in removals:
        if removal.rewrite:
            lines.append(f"{os.path.relpath(removal.path)} ({removal.rows:,} of its rows)")
    print_section(f"{kind.capitalize()}, {megabytes:,.1f} MB in whole files", lines)


def print_section(heading: str, lines: Sequence[str]) -> None:
    """Prints the lines indented under the heading, or nothing if there are no lines."""
    if lines:
        print(f"{heading}:", *lines, sep="\n  ")


def describe_files(files: Collection[Path]) -> list[str]:
    """Returns a sorted line for each file. Files that fill a whole folder share one line."""
    listed = set(files)

    @cache
    def is_wholly_listed(folder: Path) -> bool:
        """Tells whether every file under the folder, at any depth, is among the listed files."""
        return all(
            path in listed or (path.is_dir() and not path.is_symlink() and is_wholly_listed(path))
            for path in folder.iterdir()
        )

    @cache
    def highest_listed_folder(folder: Path) -> Path:
        """Climbs from a folder for as long as its parent holds only listed files."""
        return highest_listed_folder(folder.parent) if is_wholly_listed(folder.parent) else folder

    groups = defaultdict(list)
    for file in listed:
        if is_wholly_listed(file.parent):
            groups[highest_listed_folder(file.parent)].append(file)
        else:
            groups[file].append(file)
    return sorted(_describe_group(group) for group in groups.values())


def _describe_group(files: list[Path]) -> str:
    """Names a single file by its relative path, and several by their common folder and count."""
    if len(files) > 1:
        return f"{os.path.relpath(os.path.commonpath(files))}/ (all {len(files):,} files)"
    name = os.path.relpath(files[0])
    return f"{name} (a link)" if files[0].is_symlink() else name
