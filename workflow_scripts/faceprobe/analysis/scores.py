"""From pairs and answers to every table of numbers, with the record of what they came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from faceprobe.analysis.all_models import concatenated, join_model_tables
from faceprobe.analysis.answers.checks import (
    failures,
    gaps,
    implausible_odds,
    lost_odds,
    near_duplicates,
    require_few_absent,
    self_tests,
    ties,
)
from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.reader import DEFAULT_IMPORTER, Answers, read_answers
from faceprobe.analysis.comparisons.conditions import condition_notes, embedder_under_edits
from faceprobe.analysis.design import Design, Tables
from faceprobe.analysis.metrics.catalogue import CustomMetrics
from faceprobe.analysis.one_model import OneModel
from faceprobe.analysis.provenance import RunMetadata, provenance
from faceprobe.analysis.reasons import Caution
from faceprobe.config.imported import entry_of
from faceprobe.config.study import Study
from faceprobe.datasets.manifests import folder_warnings
from faceprobe.pairs.summary import too_few_ordinary, warnings
from faceprobe.tables.reader import Source
from faceprobe.tables.schemas import RESULTS


@dataclass(frozen=True)
class Scores:
    pairs: pl.DataFrame
    tables: Tables  # Every table that RESULTS declares.
    provenance: dict[str, Any]
    manifest: pl.DataFrame | None


def score(
    pairs: Source,
    answers: Sequence[Source],
    manifest: Source | None,
    study: Study,
    metadata: RunMetadata | None = None,
    cosines: Source | None = None,
    importer: Importer = DEFAULT_IMPORTER,
) -> Scores:
    """Reads the pairs and the answers, and computes every table of results.

    Without `metadata`, the study only says how to score, since it may not have made these answers.
    """
    design = Design(pairs, manifest, study, cosines)
    loaded = read_answers(answers, design.pairs.table, study.scoring.readings, importer=importer)
    return join_scores([score_models(loaded, design)], loaded, design, metadata)


def score_models(answers: Answers, design: Design, inside: pl.DataFrame | None = None) -> Tables:
    """Computes each model's own tables, and stacks them. This is the slow part of scoring.

    The workflow calls it in a job for each model, where `inside` has the scores of that model's
    linear probes.
    """
    custom = CustomMetrics(design.study.scoring.metrics)
    parts = []
    for model, readings in answers.readings.items():
        if not design.study.absent_of(model):
            require_few_absent(model, readings, design.pairs.table.height)
        by_condition = {
            condition: table
            for (responder, condition), table in answers.conditioned.items()
            if responder == model
        }
        parts.append(OneModel(model, readings, design, custom).tables(by_condition, inside))
    return concatenated(parts)


def join_scores(
    model_tables: Sequence[Tables], answers: Answers, design: Design, metadata: RunMetadata | None
) -> Scores:
    """Joins the tables that `score_models` computed, and adds the warnings and the provenance."""
    tables = join_model_tables(model_tables, answers.readings, design)
    tables |= answers.texts

    cautions = _data_cautions(answers, design)
    if metadata:  # Only then is the config known to be the one that made these answers.
        cautions += metadata.cautions
        cautions += _config_cautions(answers, design)

    pairs = design.pairs.table
    record = provenance(pairs, answers, design.questions, design.study.scoring, metadata, cautions)
    record["empty_tables"] = empty_tables(tables)
    return Scores(pairs, tables, record, design.manifest)


def empty_tables(tables: Tables) -> list[str]:
    """Returns the names of the tables that get no file."""
    return [name for name in RESULTS if tables[name].is_empty()]


def _data_cautions(answers: Answers, design: Design) -> list[Caution]:
    """Returns the warnings that the pairs and the answers themselves give cause for."""
    pairs = design.pairs.table
    baseline = answers.readings
    scored_on_shown = [
        model
        for model, readings in baseline.items()
        if design.study.absent_of(model) == "not_shown" and "identity" in readings["probe"]
    ]
    conditioned = {**answers.conditioned, **embedder_under_edits(pairs, design.cosines)}
    all_readings: dict[tuple[str, str | None], pl.DataFrame] = {
        (model, None): readings for model, readings in baseline.items()
    }
    all_readings.update(answers.conditioned.items())
    return [
        *(Caution("pairs", text) for text in warnings(pairs)),
        *gaps(pairs, baseline, answers.unscored, scored_on_shown),
        *condition_notes(pairs, conditioned),
        *near_duplicates(baseline),
        *answers.overrides.cautions(all_readings),
        *failures(all_readings),
        *lost_odds(baseline, answers.origins),
        *self_tests(answers.origins),
        *ties(baseline),
        *implausible_odds(baseline, answers.origins, pairs),
    ]


def folder_cautions(images: pl.Series, person_level: int | None) -> list[Caution]:
    """Returns warnings that a dataset's folders may not be one for each person."""
    return [Caution("folders", text) for text in folder_warnings(images, person_level)]


def ordinary_cautions(pairs: pl.DataFrame, wanted: int) -> list[Caution]:
    """Returns a warning if there are too few ordinary pairs for the number `wanted`."""
    text = too_few_ordinary(pairs, wanted)
    return [Caution("too_few_ordinary", text)] if text else []


def _config_cautions(answers: Answers, design: Design) -> Iterator[Caution]:
    """Yields the warnings that need the config that made the study, such as of missing models."""
    study = design.study
    if study.dataset.kind == "folders" and design.manifest is not None:
        yield from folder_cautions(design.manifest["image"], study.dataset.person_level)
    yield from ordinary_cautions(design.pairs.table, study.pairs.ordinary)
    entries = set(map(entry_of, answers.readings))
    if absent := [model.name for model in study.models if model.name not in entries]:
        text = f"Missing from these tables, with no answers yet: {', '.join(absent)}."
        yield Caution("unfinished_models", text)
