"""From pairs and answers to every table of numbers, with the record of what they came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from faceprobe.analysis.answers.coverage import gaps, lost_odds, near_duplicates, self_tests, ties
from faceprobe.analysis.answers.imported import entry_of
from faceprobe.analysis.answers.loading import Answers, read_answers
from faceprobe.analysis.cautions import Caution
from faceprobe.analysis.comparisons.conditions import condition_notes, embedder_under_edits
from faceprobe.analysis.provenance import Made, provenance
from faceprobe.analysis.results import analyse
from faceprobe.config.study import Study
from faceprobe.datasets.folders import doubts
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.pairs.summary import too_few_ordinary, warnings
from faceprobe.probes.questions import read_questions
from faceprobe.tables.reader import Source


@dataclass(frozen=True)
class Scores:
    pairs: pl.DataFrame
    tables: dict[str, pl.DataFrame]  # Those that RESULTS declares.
    provenance: dict[str, Any]


def score(
    pairs: Source,
    answers: Sequence[Source],
    manifest: Source | None,
    study: Study,
    made: Made | None = None,
    cosines: pl.DataFrame | None = None,
) -> Scores:
    """Without `made`, the study only says how to score: it may not have made these tables.

    `cosines` are the embedder's, under the conditions that edit images and the transplants.
    """
    table, questions = read_pairs(pairs), read_questions(study.probes)
    labels = read_manifest(manifest, IMAGES) if manifest else None
    given = read_answers(answers, table, study.scoring.readings)
    conditioned = {**given.conditioned, **embedder_under_edits(table, cosines)}
    sizes = None if cosines is None else cosines.drop_nulls("seam")
    some = [m for m, each in given.readings.items() if _was_shown_some(m, each, study)]
    tables = analyse(
        table, given.readings, labels, questions, study.scoring, conditioned, sizes, some
    )
    cautions = [
        *map(Caution, warnings(table)),
        *gaps(table, given.readings, given.aside, some),
        *condition_notes(table, conditioned),
        *map(Caution, near_duplicates(given.readings)),
        *given.notes,
        *lost_odds(given.readings, given.origins),
        *self_tests(given.origins),
        *ties(given.readings),
    ]
    if made:
        cautions += map(Caution, [*made.notes, *_of_the_config(table, labels, given, study)])
    record = provenance(table, given, questions, study.scoring, made, cautions)
    return Scores(table, tables | given.texts, record)


def _of_the_config(
    pairs: pl.DataFrame, labels: pl.DataFrame | None, given: Answers, study: Study
) -> Iterator[str]:
    if study.dataset.kind == "folders" and labels is not None:
        yield from doubts(labels["image"], study.dataset.person_level)
    if short := too_few_ordinary(pairs, study.pairs.ordinary):
        yield short
    entries = set(map(entry_of, given.readings))
    if absent := [model.name for model in study.models if model.name not in entries]:
        yield f"Missing from these tables, with no answers yet: {', '.join(absent)}."


def _was_shown_some(model: str, readings: pl.DataFrame, study: Study) -> bool:
    entry = study.answered.get(entry_of(model))
    absent = entry.absent if entry and entry.absent else study.scoring.absent
    return absent == "not_shown" and "identity" in readings["probe"]
