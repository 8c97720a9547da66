"""The folder of scores: writing it, reading it back, and opening it as `Results`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.reader import Answers, read_answers
from faceprobe.analysis.provenance import pairs_digest
from faceprobe.analysis.scores import Scores, score
from faceprobe.config.imported import entry_of
from faceprobe.config.scoring import Scoring
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.core.files import read_json, to_json, write_bytes
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import pair_id, read_pairs
from faceprobe.migrations.tables import (
    completed_provenance,
    files_of_an_earlier_release,
    is_of_an_earlier_release,
    predates,
    with_evidence,
)
from faceprobe.report.results import Results
from faceprobe.report.scored import PAIR_WORDS, Scored
from faceprobe.report.tables.catalogue import TABLE_SPECS, all_tables
from faceprobe.report.tables.cells import Table
from faceprobe.report.tables.formats import csv, markdown
from faceprobe.report.tables.latex import latex
from faceprobe.report.text.terminal import summary
from faceprobe.report.text.validity import Validity, check_validity, shared_notes
from faceprobe.tables.reader import Frame, Source, read_table
from faceprobe.tables.schemas import RESULTS, Schema
from faceprobe.tables.writer import to_csv

UNFINISHED = "UNFINISHED.txt"  # It lies among the scores for as long as they may be a mix.
WHY_UNFINISHED = "Scoring did not finish here, so old and new tables may be mixed. Score again."
# Which pairs the scorecard is of, and whether the study holds, for a reader without the pairs.
SCORECARD_JSON = "scorecard.json"
SUMMARY = "tables/summary.txt"
FORMATS = "md", "tex", "csv"


def write_scores(scores: Scores, folder: Path) -> None:
    """Writes the CSV files, the tables and the summary, and deletes those that are stale.

    Nothing is replaced until every file's content is ready.
    """
    scored = Scored(scores.pairs, scores.tables, scores.provenance)
    readings = scored.scoring.readings
    if readings and readings.resolve() == (folder / "unclear.csv").resolve():
        raise UserError(
            f"Scoring would write over {readings}, which `scoring.readings` names. "
            "Move that file out of the results, and name it there."
        )
    validity = check_validity(scored)
    tables = all_tables(scored)
    files: dict[str, bytes | None] = dict.fromkeys(_possible_files(folder))
    files |= {f"{name}.csv": to_csv(rows) for name, rows in scores.tables.items() if rows.height}
    for table in tables.values():
        if table.file:
            files |= table_files(table, [validity.text, *shared_notes(scored, table.name)])
    printed = (table for name, table in tables.items() if TABLE_SPECS[name].is_printed)
    files[SUMMARY] = summary(scored, validity, printed).encode()
    files[SCORECARD_JSON] = to_json(_scorecard_json(scored, validity))
    files["provenance.json"] = to_json(scores.provenance)
    write_bytes(folder / UNFINISHED, f"{WHY_UNFINISHED}\n".encode())
    write_files(files, folder)
    (folder / UNFINISHED).unlink()


def _possible_files(folder: Path) -> Iterator[str]:
    """Yields the files that an earlier scoring may have left, and that would now be stale."""
    yield from (f"{name}.csv" for name in RESULTS)
    for spec, word, extension in product(TABLE_SPECS.values(), PAIR_WORDS, FORMATS):
        if spec.file:
            yield f"tables/{spec.file.format(name=spec.name, pairs=word)}.{extension}"
    yield from files_of_an_earlier_release(read_json(folder / "provenance.json"))


def _scorecard_json(scored: Scored, validity: Validity) -> dict[str, Any]:
    ids = [pair_id(*images) for images in scored.scorecard_pairs["image_a", "image_b"].rows()]
    return (
        {"pairs": scored.pairs_sentence(), "holds": validity.holds}
        | validity._asdict()
        | {"pair_ids": ids}
    )


def table_files(table: Table, cautions: Sequence[str] = ()) -> dict[str, bytes | None]:
    """Returns the content of a table's file in each format, or None if the table is empty."""
    names = [f"tables/{table.file}.{extension}" for extension in FORMATS]
    if not table.rows or len(table.header) == table.labels:
        return dict.fromkeys(names)
    texts = markdown(table.noting(cautions)), latex(table, cautions), csv(table)
    return {name: text.encode() for name, text in zip(names, texts, strict=True)}


def write_files(files: Mapping[str, bytes | None], folder: Path) -> None:
    """Writes each file, and deletes any whose content is None, which an earlier run may leave."""
    for name, content in files.items():
        if content is None:
            (folder / name).unlink(missing_ok=True)
        else:
            write_bytes(folder / name, content)


def read_result(folder: Path, name: str) -> pl.DataFrame:
    """Reads one table of results, such as `metrics`.

    A table without rows has no file. The provenance tells it from one that was lost.
    """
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
    """Returns the provenance, but refuses scores that are unfinished or of an earlier release."""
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
    """Raises an error unless these are the pairs that the folder's scores came from."""
    scored = read_result(folder, "per_pair")["pair_id"].unique(maintain_order=True)
    recorded = completed_provenance(provenance)["digests"]["pairs"]
    if not scored.equals(pairs["pair_id"]) or recorded not in (None, pairs_digest(pairs)):
        raise UserError(f"{folder} holds the scores of other pairs than these. Score them again.")


def require_scored_answers(folder: Path, provenance: dict[str, Any], answers: Answers) -> None:
    """Raises an error unless these are the answers that the folder's scores came from."""
    recorded = completed_provenance(provenance)["digests"]["answers"]
    digests = answers.digests
    scored_models = read_result(folder, "per_pair")["model"].unique(maintain_order=True)
    for model in [*scored_models, *recorded]:
        if model not in digests:
            raise UserError(f"{folder} holds scores of {model}, but its answers were not given.")
        if recorded.get(model, digests[model]) != digests[model]:
            raise UserError(
                f"{folder} holds the scores of other answers of {model} than these. "
                "Score them again."
            )


def results_of_scores(scores: Scores, answers: Sequence[Source], importer: Importer) -> Results:
    def manifest() -> pl.DataFrame:
        if scores.manifest is None:
            raise UserError("These results have no manifest, since `score` was given none.")
        return scores.manifest

    return Results(
        scores.tables["metrics"],
        scores.tables["per_pair"],
        scores.provenance,
        pairs=lambda: scores.pairs,
        answers=lambda: _joined_answers(answers, scores.pairs, importer),
        scorecard=lambda: scores.tables["scorecard"],
        conditions=lambda: scores.tables["conditions"],
        manifest=manifest,
    )


def results_of_folder(folder: Path) -> Results:
    """Opens a folder of scores for use in Python.

    The pairs and the answers are checked against the scores when they are first read, since a later
    run may have replaced them and then failed.
    """
    require_finished(folder)
    if not (folder / "metrics.csv").is_file():
        raise UserError(f"{folder} has no metrics.csv. Name a folder such as results/paper.")
    provenance = read_provenance(folder)
    per_pair = read_result(folder, "per_pair")
    conditions = read_result(folder, "conditions")
    is_partial = folder.name == "partial" and not (folder / "answers").exists()
    study_folder = folder.parent if is_partial else folder

    def existing(path: Path) -> Path:
        if not path.is_file():
            raise UserError(f"There is no {path}. Only the workflow keeps it beside the scores.")
        return path

    @cache
    def pairs() -> pl.DataFrame:
        table = read_pairs(existing(study_folder / "pairs.parquet"))
        require_scored_pairs(folder, provenance, table)
        return table

    def answers() -> pl.DataFrame:
        entries = dict.fromkeys(map(entry_of, per_pair["model"].unique(maintain_order=True)))
        files = [existing(study_folder / "answers" / f"{entry}.parquet") for entry in entries]
        require_scored_answers(folder, provenance, read_answers(files, pairs()))
        return _joined_answers(files, pairs(), Importer())

    def scorecard() -> pl.DataFrame:
        if not predates(folder, "scorecard"):
            return read_result(folder, "scorecard")
        # An earlier release wrote no scorecard, so it is computed now.
        study = Study(scoring=Scoring(absent="wrong"))
        scores = score(Frame("its pairs", pairs()), [Frame("its answers", answers())], None, study)
        return scores.tables["scorecard"]

    return Results(
        read_result(folder, "metrics"),
        per_pair,
        provenance,
        pairs=pairs,
        answers=answers,
        scorecard=scorecard,
        conditions=lambda: conditions,
        manifest=lambda: read_manifest(existing(study_folder / "manifest.parquet"), IMAGES),
    )


def _joined_answers(
    answers: Sequence[Source], pairs: pl.DataFrame, importer: Importer
) -> pl.DataFrame:
    batches = (batch for source in answers for batch in importer.batches(source, pairs))
    return pl.concat(batches, how="diagonal_relaxed")
