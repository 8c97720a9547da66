"""Results for use in Python, from a folder or straight from scoring."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import polars as pl

from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.loading import read_answers
from faceprobe.analysis.scores import Scores, score
from faceprobe.config.models import entry_of
from faceprobe.config.study import Scoring, Study
from faceprobe.core.errors import UserError
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.migrations import predates
from faceprobe.report.folder import (
    read_provenance,
    read_result,
    require_finished,
    require_scored_answers,
    require_scored_pairs,
)
from faceprobe.report.results import Results
from faceprobe.tables.reader import Frame, Source


def of_scores(scores: Scores, answers: Sequence[Source], importer: Importer) -> Results:
    def manifest() -> pl.DataFrame:
        if scores.manifest is None:
            raise UserError("These results have no manifest, since `score` was given none.")
        return scores.manifest

    return Results(
        scores.tables["metrics"],
        scores.tables["per_pair"],
        scores.provenance,
        pairs=lambda: scores.pairs,
        answers=lambda: _joined(answers, scores.pairs, importer),
        scorecard=lambda: scores.tables["scorecard"],
        conditions=lambda: scores.tables["conditions"],
        manifest=manifest,
    )


def of_folder(folder: Path) -> Results:
    """Its pairs and answers are held against its scores, since a later run may have failed."""
    require_finished(folder)
    if not (folder / "metrics.csv").is_file():
        raise UserError(f"{folder} has no metrics.csv. Name a folder such as results/paper.")
    provenance = read_provenance(folder)
    per_pair, conditions = read_result(folder, "per_pair"), read_result(folder, "conditions")
    study = (
        folder.parent if folder.name == "partial" and not (folder / "answers").exists() else folder
    )

    def existing(path: Path) -> Path:
        if not path.is_file():
            raise UserError(f"There is no {path}. Only the workflow keeps it beside the scores.")
        return path

    @cache
    def pairs() -> pl.DataFrame:
        table = read_pairs(existing(study / "pairs.parquet"))
        require_scored_pairs(folder, provenance, table)
        return table

    def answers() -> pl.DataFrame:
        entries = dict.fromkeys(map(entry_of, per_pair["model"].unique(maintain_order=True)))
        files = [existing(study / "answers" / f"{entry}.parquet") for entry in entries]
        require_scored_answers(folder, provenance, read_answers(files, pairs()))
        return _joined(files, pairs(), Importer())

    def scorecard() -> pl.DataFrame:
        if not predates(folder, "scorecard"):
            return read_result(folder, "scorecard")
        given = Frame("its pairs", pairs()), [Frame("its answers", answers())]
        return score(*given, None, Study(scoring=Scoring(absent="wrong"))).tables["scorecard"]

    return Results(
        read_result(folder, "metrics"),
        per_pair,
        provenance,
        pairs=pairs,
        answers=answers,
        scorecard=scorecard,
        conditions=lambda: conditions,
        manifest=lambda: read_manifest(existing(study / "manifest.parquet"), IMAGES),
    )


def _joined(answers: Sequence[Source], pairs: pl.DataFrame, importer: Importer) -> pl.DataFrame:
    batches = (batch for each in answers for batch in importer.batches(each, pairs))
    return pl.concat(batches, how="diagonal_relaxed")
