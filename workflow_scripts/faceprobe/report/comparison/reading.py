"""Reading what a comparison needs of each folder of results, which is never its pairs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from faceprobe.analysis.comparisons.unlike import Compared
from faceprobe.core.atomic import read_json
from faceprobe.core.errors import UserError
from faceprobe.report.folder import GROUNDS, current_provenance, read_result

GROUNDS_READ = ("pairs", "holds", "answer", "why", "scorecard_holds", "doubted_models")


def read_studies(folders: Sequence[Path]) -> list[Compared]:
    """Each is named by its study or else its folder, and by its path if another has that name."""
    studies = [_read(folder) for folder in folders]
    uses = Counter(study.name for study in studies)
    return [
        replace(study, name=_path_apart(folder, folders)) if uses[study.name] > 1 else study
        for study, folder in zip(studies, folders, strict=True)
    ]


def _read(folder: Path) -> Compared:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Name one such as results/paper.")
    provenance, scorecard = current_provenance(folder), read_result(folder, "scorecard")
    grounds = read_json(folder / GROUNDS)
    if not grounds.keys() >= {*GROUNDS_READ, "pair_ids"} or scorecard.is_empty():
        raise UserError(f"{folder}: scorecard.csv or {GROUNDS} is missing or damaged. Score again.")
    asked = read_result(folder, "per_question").group_by("model").agg("question")
    return Compared(
        name=provenance["config"].get("study") or folder.resolve().name,
        scorecard=scorecard,
        provenance=provenance,
        attributes={model: set(questions) for model, questions in asked.rows()},
        pair_ids=set(grounds["pair_ids"]),
        **{key: grounds[key] for key in GROUNDS_READ},
    )


def _path_apart(folder: Path, folders: Sequence[Path]) -> str:
    """The shortest end of its path that no other has. With a slash, it is no study's name."""
    own = folder.resolve().parts
    others = [each.resolve().parts for each in folders if each.resolve().parts != own]
    lengths = (n for n in range(2, len(own)) if all(own[-n:] != each[-n:] for each in others))
    return str(Path(*own[-next(lengths, len(own)) :]))
