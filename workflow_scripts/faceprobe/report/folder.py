"""The folder of scores: writing it, and reading it back."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers.loading import Answers
from faceprobe.analysis.provenance import pairs_digest
from faceprobe.analysis.scores import Scores
from faceprobe.core.atomic import read_json, to_json, write_bytes
from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import pair_id
from faceprobe.migrations import (
    completed_provenance,
    files_of_an_earlier_release,
    is_of_an_earlier_release,
    predates,
    with_evidence,
)
from faceprobe.report.scored import PAIR_WORDS, Scored
from faceprobe.report.tables.catalogue import LAYOUTS, all_tables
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
SUMMARY = "tables/summary.txt"
FORMATS = "md", "tex", "csv"


def write_scores(scores: Scores, folder: Path) -> None:
    """Nothing is replaced until every file's content is ready."""
    scored = Scored(scores.pairs, scores.tables, provenance := scores.provenance)
    readings = scored.scoring.readings
    if readings and readings.resolve() == (folder / "unclear.csv").resolve():
        raise UserError(
            f"Scoring would write over {readings}, which `scoring.readings` names. "
            "Move that file out of the results, and name it there."
        )
    verdict, tables = trust(scored), all_tables(scored)
    files: dict[str, bytes | None] = dict.fromkeys(_replaced(folder))
    files |= {f"{name}.csv": to_csv(each) for name, each in scores.tables.items() if each.height}
    for table in tables.values():
        if table.file:
            files |= table_files(table, [verdict.text, *shared_notes(scored, table.name)])
    printed = (table for name, table in tables.items() if LAYOUTS[name].is_printed)
    files[SUMMARY] = summary(scored, verdict, printed).encode()
    files[GROUNDS] = to_json(_grounds(scored, verdict))
    files["provenance.json"] = to_json(provenance)
    write_bytes(folder / UNFINISHED, f"{WHY_UNFINISHED}\n".encode())
    write_files(files, folder)
    (folder / UNFINISHED).unlink()


def _replaced(folder: Path) -> Iterator[str]:
    """Yields the files that an earlier scoring may have left, and that would now be stale."""
    yield from (f"{name}.csv" for name in RESULTS)
    for layout, word, extension in product(LAYOUTS.values(), PAIR_WORDS, FORMATS):
        if layout.file:
            yield f"tables/{layout.file.format(name=layout.name, pairs=word)}.{extension}"
    yield from files_of_an_earlier_release(read_json(folder / "provenance.json"))


def _grounds(scored: Scored, verdict: Trust) -> dict[str, Any]:
    ids = [pair_id(*images) for images in scored.scorecard_pairs["image_a", "image_b"].rows()]
    return {"pairs": scored.on(), "holds": verdict.holds} | verdict._asdict() | {"pair_ids": ids}


def table_files(table: Table, cautions: Sequence[str] = ()) -> dict[str, bytes | None]:
    names = [f"tables/{table.file}.{extension}" for extension in FORMATS]
    if not table.rows or len(table.header) == table.labels:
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
    """A table without rows has no file. The provenance tells it from one that was lost."""
    schema = RESULTS[name]
    if not has_file(name, read_provenance(folder), folder):
        return pl.DataFrame(schema=schema.columns)
    table = read_table(folder / f"{name}.csv", Schema(name, {}, schema.required | schema.optional))
    return with_evidence(table) if name == "per_pair" else table


def has_file(name: str, provenance: dict[str, Any], folder: Path) -> bool:
    """Returns whether scoring wrote a file for this table."""
    if is_of_an_earlier_release(provenance):
        return not predates(folder, name)
    return name not in provenance.get("empty_tables", [])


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
