"""From pairs and answers to every table of numbers, with the record of what they came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from faceprobe.analysis.answers import read_answers
from faceprobe.analysis.conditions import condition_notes, embedder_under_edits
from faceprobe.analysis.coverage import gaps, lost_odds, near_duplicates, self_tests, ties
from faceprobe.analysis.elsewhere import entry_of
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
        *warnings(table),
        *gaps(table, given.readings, given.aside, some),
        *condition_notes(table, conditioned),
        *near_duplicates(given.readings),
        *given.notes,
        *lost_odds(given.readings, given.origins),
        *self_tests(given.origins),
        *ties(given.readings),
    ]
    cautions += made.notes if made else []
    if made and study.dataset.kind == "folders" and labels is not None:
        cautions += doubts(labels["image"], study.dataset.person_level)
    if made and (short := too_few_ordinary(table, study.pairs.ordinary)):
        cautions.append(short)
    entries = set(map(entry_of, given.readings))
    if made and (absent := [m.name for m in study.models if m.name not in entries]):
        cautions.append(f"Missing from these tables, with no answers yet: {', '.join(absent)}.")
    record = provenance(table, given, questions, study.scoring, made, cautions)
    return Scores(table, tables | given.texts, record)


def _was_shown_some(model: str, readings: pl.DataFrame, study: Study) -> bool:
    entry = study.answered.get(entry_of(model))
    absent = entry.absent if entry and entry.absent else study.scoring.absent
    return absent == "not_shown" and "identity" in readings["probe"]
