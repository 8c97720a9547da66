"""A finished study, read from its results and held against their provenance."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers.loading import Answers, read_answers
from faceprobe.analysis.provenance import questions_digest
from faceprobe.config.models import entry_of
from faceprobe.config.probes import Probes
from faceprobe.core.errors import UserError
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.migrations import (
    are_in_the_prompts,
    completed_provenance,
    is_of_an_earlier_release,
)
from faceprobe.probes.questions import questions_file, read_questions
from faceprobe.report.folder import (
    has_file,
    read_provenance,
    read_result,
    require_finished,
    require_scored_answers,
    require_scored_pairs,
)
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import COSINES, RESULTS


@dataclass(frozen=True)
class Finished:
    folder: Path
    provenance: dict[str, Any]
    tables: dict[str, pl.DataFrame]
    pairs: pl.DataFrame
    manifest: pl.DataFrame
    cosines: pl.DataFrame | None
    questions: pl.DataFrame | None  # None if no attribute question was answered.
    answer_files: dict[str, Path]  # By the entry of `models`, in the order of the tables.
    answers: Answers
    is_earlier: bool  # Whether an earlier release scored it.

    @property
    def config(self) -> dict[str, Any]:
        return dict(self.provenance["config"])


def read_finished(folder: Path) -> Finished:
    require_finished(folder)
    _require(folder, ["per_pair.csv", "pairs.parquet", "manifest.parquet"])
    recorded = read_provenance(folder)
    if not (is_earlier := is_of_an_earlier_release(recorded)):
        _require(folder, [f"{name}.csv" for name in RESULTS if has_file(name, recorded, folder)])
    provenance = completed_provenance(recorded)
    pairs = read_pairs(folder / "pairs.parquet")
    require_scored_pairs(folder, provenance, pairs)
    known = (name for name in RESULTS if not is_earlier or (folder / f"{name}.csv").exists())
    tables = {name: read_result(folder, name) for name in known}
    entries = map(entry_of, tables["per_pair"]["model"].unique(maintain_order=True))
    files = {entry: folder / "answers" / f"{entry}.parquet" for entry in entries}
    _require(folder, [f"answers/{entry}.parquet" for entry in files])
    answers = read_answers(list(files.values()), pairs)
    require_scored_answers(folder, provenance, answers)
    cosines = folder / "edited_cosines.parquet"
    return Finished(
        folder,
        provenance,
        tables,
        pairs,
        read_manifest(folder / "manifest.parquet", IMAGES),
        read_table(cosines, COSINES).select(*COSINES.columns) if cosines.exists() else None,
        _questions(folder, recorded, answers, list(files.values())),
        files,
        answers,
        is_earlier,
    )


def _require(folder: Path, files: list[str]) -> None:
    if lacking := [name for name in files if not (folder / name).is_file()]:
        raise UserError(
            f"There is no {folder / lacking[0]}. Name the folder of a study that Snakemake has "
            "finished, such as results/paper."
        )


def _questions(
    folder: Path, provenance: dict[str, Any], answers: Answers, files: list[Path]
) -> pl.DataFrame | None:
    """Those among the results, or else those that the config named, if they are what was scored."""
    if not any("attribute" in each["probe"] for each in answers.readings.values()):
        return None

    def were_scored(questions: pl.DataFrame) -> bool:
        if "digests" not in provenance:
            return all(are_in_the_prompts(questions, file) for file in files)
        return bool(questions_digest(questions, answers) == provenance["digests"]["questions"])

    probes = provenance.get("config", {}).get("probes", {})
    named = Path(probes.get("questions") or questions_file(Probes()))
    kept, count = folder / "questions.csv", probes.get("question_count")
    # A relative path started from where Snakemake ran, which is the folder above results/.
    places = {kept: None, folder.resolve().parent.parent / named: count, named: count}
    for path, how_many in places.items():
        if path.is_file():
            questions = read_questions(Probes(questions=path, question_count=how_many))
            if were_scored(questions):
                return questions
    whose = named if probes.get("questions") else "the built-in table"
    raise UserError(
        f"The questions that {folder} was scored with are gone or have changed: neither {kept} "
        f"nor {whose} holds them. Save them as {kept}, just as they were asked."
    )
