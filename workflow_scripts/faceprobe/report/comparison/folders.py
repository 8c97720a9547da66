"""The folders of a comparison: the studies' that it reads, and its own that it writes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from faceprobe.analysis.comparisons.studies import ComparedStudy, differences, differences_as_table
from faceprobe.core.errors import UserError
from faceprobe.core.files import read_json
from faceprobe.report.comparison.contents import (
    asked_in_any,
    differences_table,
    findings,
    scorecards_table,
    summary,
    validity_notes,
)
from faceprobe.report.folder import (
    SCORECARD_JSON,
    current_provenance,
    read_result,
    table_files,
    write_files,
)
from faceprobe.report.page.pages import rendered
from faceprobe.report.tables.cells import Table
from faceprobe.report.text.standings import heading
from faceprobe.tables.writer import to_csv

KEYS_READ = ("pairs", "holds", "answer", "why", "scorecard_holds", "doubted_models")

PAGE_FILE = "comparison.html"


def read_studies(folders: Sequence[Path]) -> list[ComparedStudy]:
    """Reads each folder of results, without its pairs, and gives each study a distinct name.

    The name is the study's own or else its folder's. Where two share one, their paths are used.
    """
    studies = [_read_study(folder) for folder in folders]
    uses = Counter(study.name for study in studies)
    return [
        replace(study, name=_path_apart(folder, folders)) if uses[study.name] > 1 else study
        for study, folder in zip(studies, folders, strict=True)
    ]


def _read_study(folder: Path) -> ComparedStudy:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Name one such as results/paper.")
    provenance, scorecard = current_provenance(folder), read_result(folder, "scorecard")
    stored = read_json(folder / SCORECARD_JSON)
    if not stored.keys() >= {*KEYS_READ, "pair_ids"} or scorecard.is_empty():
        raise UserError(
            f"{folder}: scorecard.csv or {SCORECARD_JSON} is missing or damaged. Score again."
        )
    asked = read_result(folder, "per_question").group_by("model").agg("question")
    return ComparedStudy(
        name=provenance["config"].get("study") or folder.resolve().name,
        scorecard=scorecard,
        provenance=provenance,
        attributes={model: set(questions) for model, questions in asked.rows()},
        pair_ids=set(stored["pair_ids"]),
        **{key: stored[key] for key in KEYS_READ},
    )


def _path_apart(folder: Path, folders: Sequence[Path]) -> str:
    """Returns the shortest end of a folder's path that none of the other folders has.

    The end has at least two parts, since a name with a slash cannot be a study's.
    """
    parts = folder.resolve().parts
    others = [other.resolve().parts for other in folders if other.resolve().parts != parts]
    for length in range(2, len(parts)):
        if all(parts[-length:] != other[-length:] for other in others):
            return str(Path(*parts[-length:]))
    return str(Path(*parts))


def write_comparison(studies: Sequence[ComparedStudy], out: Path) -> str:
    """Writes a comparison's tables and page into `out`, and returns the text for a terminal."""
    all_differences = differences(studies)
    tables = [differences_table(studies, all_differences), scorecards_table(studies)]
    cautions = validity_notes(studies)
    files: dict[str, bytes | None] = {}
    for table in tables:
        files |= table_files(table, cautions)
    files["differences.csv"] = to_csv(differences_as_table(all_differences))
    files[PAGE_FILE] = _page(studies, findings(all_differences), tables)
    write_files(files, out)
    return summary(studies, all_differences)


def _page(studies: Sequence[ComparedStudy], sentences: list[str], tables: list[Table]) -> bytes:
    terms = {heading(question.name): question.meaning for question in asked_in_any(studies)}
    for_the_macros = {
        "data": {"terms": terms},
        "sizes": {},
        "cautions": lambda _: validity_notes(studies),
    }
    return rendered(PAGE_FILE, studies=studies, findings=sentences, tables=tables, **for_the_macros)
