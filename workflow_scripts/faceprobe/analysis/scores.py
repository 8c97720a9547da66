"""From pairs and answers to every table of numbers, with the record of what they came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from faceprobe.analysis.all_models import concatenated, joined
from faceprobe.analysis.answers.coverage import (
    failures,
    gaps,
    lost_odds,
    near_duplicates,
    require_few_absent,
    self_tests,
    ties,
)
from faceprobe.analysis.answers.implausible import implausible_odds
from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.loading import AS_THEY_ARE, Answers, read_answers
from faceprobe.analysis.cautions import Caution
from faceprobe.analysis.comparisons.conditions import condition_notes, embedder_under_edits
from faceprobe.analysis.design import Design, Tables
from faceprobe.analysis.metrics.custom import CustomMetrics
from faceprobe.analysis.one_model import OneModel
from faceprobe.analysis.provenance import Made, provenance
from faceprobe.config.models import entry_of
from faceprobe.config.study import Study
from faceprobe.datasets.folders import doubts
from faceprobe.pairs.summary import too_few_ordinary, warnings
from faceprobe.tables.reader import Source
from faceprobe.tables.schemas import RESULTS


@dataclass(frozen=True)
class Scores:
    pairs: pl.DataFrame
    tables: Tables  # All that RESULTS declares.
    provenance: dict[str, Any]
    manifest: pl.DataFrame | None


def score(
    pairs: Source,
    answers: Sequence[Source],
    manifest: Source | None,
    study: Study,
    made: Made | None = None,
    cosines: Source | None = None,
    importer: Importer = AS_THEY_ARE,
) -> Scores:
    """Without `made`, the study only says how to score: it may not have made these tables."""
    design = Design(pairs, manifest, study, cosines)
    given = read_answers(answers, design.pairs.table, study.scoring.readings, importer=importer)
    return join_scores([score_each(given, design)], given, design, made)


def score_each(given: Answers, design: Design, inside: pl.DataFrame | None = None) -> Tables:
    """The slow part, which the workflow does in a job for each model. `inside` is that model's."""
    custom, parts = CustomMetrics(design.study.scoring.metrics), []
    for model, readings in given.readings.items():
        if not design.study.absent_of(model):
            require_few_absent(model, readings, design.pairs.table.height)
        conditions = {name: each for (m, name), each in given.conditioned.items() if m == model}
        parts.append(OneModel(model, readings, design, custom).tables(conditions, inside))
    return concatenated(parts)


def join_scores(
    parts: Sequence[Tables], given: Answers, design: Design, made: Made | None
) -> Scores:
    pairs, tables = design.pairs.table, joined(parts, given.readings, design)
    cautions = _cautions(given, design)
    if made:
        cautions += [*made.cautions, *_of_the_config(given, design)]
    record = provenance(pairs, given, design.questions, design.study.scoring, made, cautions)
    tables |= given.texts
    record["empty_tables"] = empty_tables(tables)
    return Scores(pairs, tables, record, design.manifest)


def empty_tables(tables: Tables) -> list[str]:
    """Returns the names of the tables that get no file."""
    return [name for name in RESULTS if tables[name].is_empty()]


def _cautions(given: Answers, design: Design) -> list[Caution]:
    pairs = design.pairs.table
    shown_some = [
        model
        for model, each in given.readings.items()
        if design.study.absent_of(model) == "not_shown" and "identity" in each["probe"]
    ]
    conditioned = {**given.conditioned, **embedder_under_edits(pairs, design.cosines)}
    readings: dict[tuple[str, str | None], pl.DataFrame] = {
        (model, None): each for model, each in given.readings.items()
    }
    readings.update(given.conditioned.items())
    return [
        *(Caution("pairs", text) for text in warnings(pairs)),
        *gaps(pairs, given.readings, given.aside, shown_some),
        *condition_notes(pairs, conditioned),
        *near_duplicates(given.readings),
        *given.settling.notes(readings),
        *failures(readings),
        *lost_odds(given.readings, given.origins),
        *self_tests(given.origins),
        *ties(given.readings),
        *implausible_odds(given.readings, given.origins, pairs),
    ]


def folder_cautions(images: pl.Series, person_level: int | None) -> list[Caution]:
    return [Caution("folders", text) for text in doubts(images, person_level)]


def ordinary_cautions(pairs: pl.DataFrame, wanted: int) -> list[Caution]:
    short = too_few_ordinary(pairs, wanted)
    return [Caution("too_few_ordinary", short)] if short else []


def _of_the_config(given: Answers, design: Design) -> Iterator[Caution]:
    study = design.study
    if study.dataset.kind == "folders" and design.manifest is not None:
        yield from folder_cautions(design.manifest["image"], study.dataset.person_level)
    yield from ordinary_cautions(design.pairs.table, study.pairs.ordinary)
    entries = set(map(entry_of, given.readings))
    if absent := [model.name for model in study.models if model.name not in entries]:
        text = f"Missing from these tables, with no answers yet: {', '.join(absent)}."
        yield Caution("unfinished_models", text)
