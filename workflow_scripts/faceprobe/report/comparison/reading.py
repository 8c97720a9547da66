"""Reading what a comparison needs of each folder of results, which is never its pairs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from faceprobe.analysis.comparisons.unlike import Compared
from faceprobe.core.atomic import read_json
from faceprobe.core.errors import UserError
from faceprobe.report.folder import GROUNDS, read_provenance, read_result, require_finished

SCORE_AGAIN = (
    "Score it again with this release: run its study's `snakemake` again, which keeps the stored "
    "answers, or give its pairs and answers to `faceprobe score`."
)


def read_studies(folders: Sequence[Path]) -> list[Compared]:
    """Each is named by its study or else its folder, and by its path if another has that name."""
    studies = [_read(folder) for folder in folders]
    uses = Counter(study.name for study in studies)
    return [
        replace(study, name=_path_apart(folder, folders)) if uses[study.name] > 1 else study
        for study, folder in zip(studies, folders, strict=True)
    ]


def _read(folder: Path) -> Compared:
    require_finished(folder)
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Name one such as results/paper.")
    if not (folder / "metrics.csv").is_file():
        raise UserError(
            f"{folder} has no metrics.csv, so it is not a study's results or is not scored yet. "
            "Name a folder such as results/paper, once its run has finished."
        )
    if not (folder / GROUNDS).exists():
        raise UserError(
            f"{folder} has no {GROUNDS}. An earlier release wrote none, and its measures cannot be "
            f"compared with this one's. {SCORE_AGAIN}"
        )
    grounds, scorecard = read_json(folder / GROUNDS), read_result(folder, "scorecard")
    if grounds.keys() != {"pairs", "holds", "why"} or scorecard.is_empty():
        raise UserError(f"{folder}: scorecard.csv or {GROUNDS} is missing or damaged. Score again.")
    provenance = read_provenance(folder)
    asked = read_result(folder, "per_question").group_by("model").agg("question")
    name = provenance["config"].get("study") or folder.resolve().name
    attributes = {model: set(questions) for model, questions in asked.rows()}
    return Compared(name, scorecard, provenance, attributes, **grounds)


def _path_apart(folder: Path, folders: Sequence[Path]) -> str:
    """The shortest end of its path that no other has. With a slash, it is no study's name."""
    own = folder.resolve().parts
    others = [each.resolve().parts for each in folders if each.resolve().parts != own]
    lengths = (n for n in range(2, len(own)) if all(own[-n:] != each[-n:] for each in others))
    return str(Path(*own[-next(lengths, len(own)) :]))
