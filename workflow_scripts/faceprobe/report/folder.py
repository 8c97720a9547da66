"""The folder of scores: writing it, and reading it back."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers.loading import Answers
from faceprobe.analysis.provenance import pairs_digest
from faceprobe.analysis.scores import Scores
from faceprobe.core.atomic import to_json, write_bytes
from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import pair_id
from faceprobe.migrations import (
    completed_provenance,
    is_of_an_earlier_release,
    predates,
    with_evidence,
)
from faceprobe.report.scored import Scored
from faceprobe.report.tables.catalogue import AS_PRINTED, WITH_INTERVALS, adds_something, all_tables
from faceprobe.report.tables.cells import Table
from faceprobe.report.tables.formats import csv, markdown
from faceprobe.report.tables.latex import latex
from faceprobe.report.text.notes import shared_notes
from faceprobe.report.text.terminal import summary
from faceprobe.report.text.trust import Trust, trust
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import RESULTS, Schema
from faceprobe.tables.writer import to_csv

UNFINISHED = "UNFINISHED.txt"  # It lies among the scores for as long as they may be a mix.
WHY_UNFINISHED = "Scoring did not finish here, so old and new tables may be mixed. Score again."
# Which pairs the scorecard is of, and whether the study holds, for a reader without the pairs.
GROUNDS = "scorecard.json"
# The tables that a study ends with in the terminal, and those that `faceprobe score` prints.
AT_THE_END = [*WITH_INTERVALS, "folds", "thresholds", "diagnosis", "familiar"]
PRINTED = [
    *(*AS_PRINTED, "pairs", "accuracy_unflagged", "baseline", "folds", "thresholds"),
    *("folds_by_group", "conditions", "condition_attributes", "diagnosis", "familiar"),
    *("calibration", "spread", "series", "error_consistency", "transplants"),
]


def write_scores(scores: Scores, folder: Path) -> None:
    """Nothing is replaced until every file's content is ready."""
    scored = Scored(scores.pairs, scores.tables, provenance := scores.provenance)
    readings = scored.scoring.readings
    if readings and readings.resolve() == (folder / "unclear.csv").resolve():
        raise UserError(
            f"Scoring would write over {readings}, which `scoring.readings` names. "
            "Move that file out of the results, and name it there."
        )
    files: dict[str, bytes | None] = {f"{name}.csv": to_csv(t) for name, t in scores.tables.items()}
    verdict, tables = trust(scored), all_tables(scored)
    for table in tables.values():
        files |= table_files(table, [verdict.text, *shared_notes(scored, table.name)])
    for file, names in ("summary", AT_THE_END), ("all", PRINTED):
        shown = (tables[name] for name in names if adds_something(name, scored))
        files[f"tables/{file}.txt"] = summary(scored, verdict, shown).encode()
    files[GROUNDS] = to_json(_grounds(scored, verdict))
    files["provenance.json"] = to_json(provenance)
    write_bytes(folder / UNFINISHED, f"{WHY_UNFINISHED}\n".encode())
    write_files(files, folder)
    (folder / UNFINISHED).unlink()


def _grounds(scored: Scored, verdict: Trust) -> dict[str, Any]:
    ids = [pair_id(*images) for images in scored.scorecard_pairs["image_a", "image_b"].rows()]
    return {"pairs": scored.on(), "holds": verdict.holds} | verdict._asdict() | {"pair_ids": ids}


def table_files(table: Table, cautions: Sequence[str] = ()) -> dict[str, bytes | None]:
    names = [f"tables/{table.name}.{extension}" for extension in ("md", "tex", "csv")]
    if table.is_empty:
        return dict.fromkeys(names)
    texts = markdown(table.noting(cautions)), latex(table, cautions), csv(table)
    return {name: text.encode() for name, text in zip(names, texts, strict=True)}


def write_files(files: Mapping[str, bytes | None], folder: Path) -> None:
    """None stands for a file that this study has nothing for, and an earlier one may have left."""
    for name, content in files.items():
        if content is None:
            (folder / name).unlink(missing_ok=True)
        else:
            write_bytes(folder / name, content)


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
    if not (folder / "provenance.json").exists():
        return {}
    try:
        return dict(json.loads((folder / "provenance.json").read_bytes()))
    except (TypeError, ValueError) as error:
        raise UserError(f"{folder / 'provenance.json'} is damaged. Score again.") from error


def current_provenance(folder: Path) -> dict[str, Any]:
    """Refuses scores that are unfinished, or whose measures are no longer those of the report."""
    require_finished(folder)
    if not (folder / "metrics.csv").is_file():
        raise UserError(
            f"{folder} has no metrics.csv, so it is not a study's results or is not scored yet. "
            "Name a folder such as results/paper, once its run has finished."
        )
    provenance = read_provenance(folder)
    if is_of_an_earlier_release(provenance):
        raise UserError(
            f"An earlier release scored {folder}, by other measures than this one's. Give its "
            "pairs and answers to `faceprobe score`, or run its study's `snakemake` again, which "
            "keeps the stored answers. CHANGELOG.md says how to keep its pairs too."
        )
    return provenance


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
