"""The results of a finished study, read from its folder and checked against their provenance."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers.reader import Answers, read_answers
from faceprobe.analysis.provenance import questions_digest
from faceprobe.config.imported import entry_of
from faceprobe.config.probes import Probes
from faceprobe.core.errors import UserError
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.migrations.tables import is_of_an_earlier_release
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
class StudyResults:
    folder: Path
    provenance: dict[str, Any]
    tables: dict[str, pl.DataFrame]
    pairs: pl.DataFrame
    manifest: pl.DataFrame
    cosines: pl.DataFrame | None
    questions: pl.DataFrame | None  # None if no attribute question was answered.
    answer_files: dict[str, Path]  # By the entry of `models`, in the order of the tables.
    answers: Answers

    @property
    def config(self) -> dict[str, Any]:
        return dict(self.provenance["config"])


def read_study_results(folder: Path) -> StudyResults:
    """Reads a study's results, unless they are incomplete, changed or of an earlier release."""
    require_finished(folder)
    _require_files(folder, ["per_pair.csv", "pairs.parquet", "manifest.parquet"])
    provenance = read_provenance(folder)
    if is_of_an_earlier_release(provenance):
        raise UserError(
            f"An earlier release scored {folder}, by other measures than this one's. Run its "
            "study's `snakemake` again, which keeps the stored answers, and then export. "
            "CHANGELOG.md says how to keep its pairs too."
        )
    written_tables = [name for name in RESULTS if has_file(name, provenance, folder)]
    _require_files(folder, [f"{name}.csv" for name in written_tables])
    pairs = read_pairs(folder / "pairs.parquet")
    require_scored_pairs(folder, provenance, pairs)
    tables = {name: read_result(folder, name) for name in RESULTS}

    entries = map(entry_of, tables["per_pair"]["model"].unique(maintain_order=True))
    answer_files = {entry: folder / "answers" / f"{entry}.parquet" for entry in entries}
    _require_files(folder, [f"answers/{entry}.parquet" for entry in answer_files])
    answers = read_answers(list(answer_files.values()), pairs)
    require_scored_answers(folder, provenance, answers)

    manifest = read_manifest(folder / "manifest.parquet", IMAGES)
    cosines_file = folder / "edited_cosines.parquet"
    cosines = None
    if cosines_file.exists():
        cosines = read_table(cosines_file, COSINES).select(*COSINES.columns)
    questions = _scored_questions(folder, provenance, answers)
    return StudyResults(
        folder, provenance, tables, pairs, manifest, cosines, questions, answer_files, answers
    )


def _require_files(folder: Path, files: list[str]) -> None:
    for name in files:
        if not (folder / name).is_file():
            raise UserError(
                f"There is no {folder / name}. Name the folder of a study that Snakemake has "
                "finished, such as results/paper."
            )


def _scored_questions(
    folder: Path, provenance: dict[str, Any], answers: Answers
) -> pl.DataFrame | None:
    """Returns the attribute questions that were scored, or None if none was answered.

    They are sought among the results, and then in the file that the config named. A file counts
    only if its questions have the digest that the provenance records.
    """
    if not any("attribute" in readings["probe"] for readings in answers.readings.values()):
        return None
    probes = provenance.get("config", {}).get("probes", {})
    configured = Path(probes.get("questions") or questions_file(Probes()))
    count = probes.get("question_count")
    in_results = folder / "questions.csv"
    # A relative path started from where Snakemake ran, which is the folder above results/.
    study_folder = folder.resolve().parent.parent
    candidates = {in_results: None, study_folder / configured: count, configured: count}
    for path, question_count in candidates.items():
        if path.is_file():
            questions = read_questions(Probes(questions=path, question_count=question_count))
            if questions_digest(questions, answers) == provenance["digests"]["questions"]:
                return questions
    original = configured if probes.get("questions") else "the built-in table"
    raise UserError(
        f"The questions that {folder} was scored with are gone or have changed: neither "
        f"{in_results} nor {original} holds them. Save them as {in_results}, just as they were "
        "asked."
    )
