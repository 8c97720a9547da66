"""The folder of scores: writing it, and reading it back."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers.loading import Answers
from faceprobe.analysis.provenance import pairs_digest
from faceprobe.analysis.scores import Scores
from faceprobe.config.study import Scoring
from faceprobe.core.atomic import to_json, write_bytes
from faceprobe.core.errors import UserError
from faceprobe.migrations import completed_provenance, predates, with_evidence
from faceprobe.report.tables.conditions import both_layouts, condition_tables
from faceprobe.report.tables.evidence import OF_THE_PAPER, evidence_tables
from faceprobe.report.tables.formats import BY_EXTENSION, plain_text
from faceprobe.report.tables.inside import inside_tables
from faceprobe.report.tables.pairs import pair_tables, unflagged_tables
from faceprobe.report.tables.paper import paper_tables
from faceprobe.report.tables.responders import for_showing, responder_tables
from faceprobe.report.tables.scorecard import scorecard_table
from faceprobe.report.tables.transplants import transplant_table
from faceprobe.report.tables.verification import verification_tables
from faceprobe.report.text.notes import shared_notes
from faceprobe.report.text.terminal import ending, in_short
from faceprobe.report.text.trust import trust
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import RESULTS, Schema
from faceprobe.tables.writer import to_csv

UNFINISHED = "UNFINISHED.txt"  # It lies among the scores for as long as they may be a mix.
WHY_UNFINISHED = "Scoring did not finish here, so old and new tables may be mixed. Score again."


def write_scores(scores: Scores, folder: Path) -> list[Path]:
    """Gives the files. Nothing is replaced until every file's content is ready."""
    pairs, provenance = scores.pairs, scores.provenance
    results = for_showing(scores.tables, provenance)
    settings = Scoring.model_validate(provenance["config"]["scoring"])
    if settings.readings and settings.readings.resolve() == (folder / "unclear.csv").resolve():
        raise UserError(
            f"Scoring would write over {settings.readings}, which `scoring.readings` names. "
            "Move that file out of the results, and name it there."
        )
    notes = shared_notes(pairs, provenance)
    evidence, verification = evidence_tables(results), verification_tables(results)
    printed = paper_tables(results["metrics"], pairs, settings) + pair_tables(results, pairs)
    printed += verification + condition_tables(results["conditions"])
    printed += (inside := inside_tables(results)) + responder_tables(results)
    scorecard, layouts = results["scorecard"], both_layouts(results)
    printed += [transplant_table(results["transplants"]), scorecard_table(scorecard, layouts)]
    verdict = trust(pairs, results, provenance)
    summary = "\n".join([plain_text(printed, notes), *in_short(verdict, results), ""])
    files: dict[str, bytes | None] = {f"{name}.csv": to_csv(t) for name, t in scores.tables.items()}
    for table in printed + unflagged_tables(results, pairs, settings) + evidence:
        for extension, render in BY_EXTENSION.items():
            content = None if table.is_empty else render(table.noting(notes)).encode()
            files[f"tables/{table.name}.{extension}"] = content
    main = [table for table in evidence if table.name in OF_THE_PAPER] + verification[:2]
    last = ending(verdict, results, layouts, main + inside, notes)
    files |= {"tables/all.txt": summary.encode(), "tables/summary.txt": last.encode()}
    files["provenance.json"] = to_json(provenance)
    write_bytes(folder / UNFINISHED, f"{WHY_UNFINISHED}\n".encode())
    written = write_files(files, folder)
    (folder / UNFINISHED).unlink()
    return written


def write_files(files: Mapping[str, bytes | None], folder: Path) -> list[Path]:
    """None stands for a file that this study has nothing for, and an earlier one may have left."""
    for name, content in files.items():
        if content is None:
            (folder / name).unlink(missing_ok=True)
        else:
            write_bytes(folder / name, content)
    return [folder / name for name, content in files.items() if content is not None]


def read_result(folder: Path, name: str) -> pl.DataFrame:
    schema = RESULTS[name]
    if predates(folder, name):
        return pl.DataFrame(schema=schema.columns)
    table = read_table(folder / f"{name}.csv", Schema(name, {}, schema.required | schema.optional))
    return with_evidence(table) if name == "per_pair" else table


def require_finished(folder: Path) -> None:
    if (folder / UNFINISHED).exists():
        raise UserError(f"{folder}: {WHY_UNFINISHED}")


def read_provenance(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "provenance.json").read_bytes()))
    except (TypeError, ValueError) as error:
        raise UserError(f"{folder / 'provenance.json'} is damaged. Score again.") from error


def require_scored_pairs(folder: Path, provenance: dict[str, Any], pairs: pl.DataFrame) -> None:
    scored = read_result(folder, "per_pair")["pair_id"].unique(maintain_order=True)
    recorded = completed_provenance(provenance)["digests"]["pairs"]
    if not scored.equals(pairs["pair_id"]) or recorded not in (None, pairs_digest(pairs)):
        raise UserError(f"{folder} holds the scores of other pairs than these. Score them again.")


def require_scored_answers(folder: Path, provenance: dict[str, Any], answers: Answers) -> None:
    recorded, found = completed_provenance(provenance)["digests"]["answers"], answers.digests
    for model in [*read_result(folder, "per_pair")["model"].unique(maintain_order=True), *recorded]:
        if model not in found:
            raise UserError(f"{folder} holds scores of {model}, but its answers were not given.")
        if recorded.get(model, found[model]) != found[model]:
            raise UserError(
                f"{folder} holds the scores of other answers of {model} than these. "
                "Score them again."
            )
