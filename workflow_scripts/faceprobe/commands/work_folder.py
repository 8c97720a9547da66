"""A work folder and the studies that use it, as `clean` and `forget` see them."""

from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.config.files import named_paths
from faceprobe.config.study import Study
from faceprobe.core.atomic import read_json
from faceprobe.core.locations import RESULTS_FOLDER
from faceprobe.core.ownership import is_behind_a_link
from faceprobe.stages.asking import AnswerStore
from faceprobe.stages.editing import EditStore
from faceprobe.stages.embedding import VectorStore
from faceprobe.stages.landmarks import LandmarkStore
from faceprobe.stages.looking import FeatureStore
from faceprobe.stages.stores import Store
from faceprobe.stages.transplanting import TransplantStore
from faceprobe.stimuli.table import NO_EDITS
from faceprobe.workflow.locks import lock
from faceprobe.workflow.paths import LOCK, USAGE
from faceprobe.workflow.usage import Usage

STORES: tuple[type[Store[Any]], ...] = (
    *(AnswerStore, VectorStore, LandmarkStore),
    *(EditStore, TransplantStore, FeatureStore),
)


@dataclass(frozen=True)
class KnownStudy:
    folder: Path  # Where it is run.
    results: Path
    usage: Usage

    @property
    def is_linked(self) -> bool:
        """Whether its records are behind a link, through which nothing may be changed."""
        return is_behind_a_link(self.results.parent, f"{self.results.name}/{USAGE}")

    def edits(self) -> pl.DataFrame:
        """Returns its table of edits, which is empty if it has none that can be read."""
        try:
            return pl.read_parquet(self.results / "edits.parquet", glob=False)
        except (OSError, pl.exceptions.PolarsError):
            return NO_EDITS


class WorkFolder:
    def __init__(self, study: Study) -> None:
        self.path, self._named = study.work.absolute(), set(named_paths(study))
        self.studies: list[KnownStudy] = []
        self.with_another_work: list[KnownStudy] = []  # Those of the current folder.
        self.unrecorded: list[Path] = []  # Results that may use it, and do not say how.
        records = sorted(self.path.glob("studies/*/latest/*.json"))
        self._registered = [(path.parents[1].name, read_json(path)) for path in records]
        for folder, results in self._results_folders().values():
            self._add(folder, results)

    def lost(self) -> list[Path]:
        """Returns the results of the studies whose folder has been moved or deleted."""
        found_again = {folder for study in self.studies for folder in study.usage.run_from}
        return [
            Path(record["folder"], RESULTS_FOLDER, name)
            for name, record in self._registered
            if record and record["folder"] not in found_again
            if not any((folder / RESULTS_FOLDER).is_dir() for folder in self._places(record))
        ]

    def named_by_a_config(self) -> set[Path]:
        """Returns resolved paths. A folder above the work or the results protects nothing."""
        studies = [*self.studies, *self.with_another_work]
        named = self._named | {s.folder / path for s in studies for path in s.usage.named}
        tops = [top.resolve() for top in self.tops()]
        resolved = {path.resolve() for path in named}
        return {path for path in resolved if not any(top.is_relative_to(path) for top in tops)}

    def tops(self) -> list[Path]:
        """Returns the folders in which files may be deleted."""
        return [self.path, *(study.results for study in self.studies)]

    def _results_folders(self) -> dict[Path, tuple[Path, Path]]:
        """Returns each one with the folder where it is run, by its resolved path."""
        here = sorted(Path.cwd().glob(f"{RESULTS_FOLDER}/*/"), key=lambda p: (p.is_symlink(), p))
        places = [(Path.cwd(), results) for results in here]
        for name, record in self._registered:
            places += [(folder, folder / RESULTS_FOLDER / name) for folder in self._places(record)]
        return {results.resolve(): (folder, results) for folder, results in reversed(places)}

    def _places(self, record: dict[str, Any]) -> list[Path]:
        """Returns where a study was launched, and where it is if it has moved with the work."""
        places = (record[key] for key in ("folder", "from_work") if key in record)
        return [(self.path.resolve() / place).resolve() for place in places]

    def _add(self, folder: Path, results: Path) -> None:
        """An export has no `made_from`, and uses nothing."""
        if not (results / "made_from").is_dir():
            return
        with chdir(folder):
            usage = Usage.read(results, self.path)
        config = read_json(results / "provenance.json").get("config", {})
        work = folder / (usage.work if usage else config.get("work", self.path))
        # If its work folder is gone, it may have been renamed to this one.
        if not work.exists() or work.resolve() == self.path.resolve():
            if usage:
                self.studies.append(KnownStudy(folder, results, usage))
            else:
                self.unrecorded.append(results)
        elif usage and folder == Path.cwd():
            self.with_another_work.append(KnownStudy(folder, results, usage))


@contextmanager
def locked_work_folder(study: Study) -> Iterator[WorkFolder]:
    """None of its studies can be run meanwhile. One that is running is an error."""
    with ExitStack() as locks:
        for known in WorkFolder(study).studies:
            if (known.results / LOCK).exists():
                locks.callback(lock(known.results).release)
        yield WorkFolder(study)  # A run may have ended since the first look.
