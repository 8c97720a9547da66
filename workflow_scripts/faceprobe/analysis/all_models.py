"""Joining the models' tables, and adding those that compare them or correct over them all."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet, by_setup
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.comparisons.conditions import against_plain, corrected, embedder_under_edits
from faceprobe.analysis.comparisons.groups import group_differences
from faceprobe.analysis.comparisons.models import comparisons
from faceprobe.analysis.comparisons.pooled import error_consistencies, pooled_comparisons
from faceprobe.analysis.design import Design, Row, Tables, as_table, metric_rows
from faceprobe.analysis.metrics.catalogue import METRICS, OF_THE_EMBEDDER, OF_VERDICTS
from faceprobe.analysis.metrics.paper import right
from faceprobe.analysis.metrics.transplants import embedder_effects, transplant_rows
from faceprobe.analysis.scorecard.card import REFERENCE, basis, card
from faceprobe.analysis.scorecard.questions import NOT_ASKED
from faceprobe.analysis.scorecard.ranks import ranks
from faceprobe.analysis.statistics.people import Values
from faceprobe.config.conditions import FACE_ONLY
from faceprobe.tables.columns import COUNT
from faceprobe.tables.schemas import RESULTS, main_setup

NOT_SEEN = "Only a whole run of the workflow looks inside, and only a model that it runs itself."
Edited = Mapping[tuple[str, str], Responses]  # By embedder and condition.


def joined(parts: Sequence[Tables], readings: Mapping[str, pl.DataFrame], design: Design) -> Tables:
    """`parts` are the models' own tables, and `readings` their plain answers."""
    tables = concatenated(parts)
    tables["baseline"] = as_table("baseline", [])
    models = {model: design.responses(each, model) for model, each in readings.items()}
    models = {model: each.on(design.scored_pairs(model, each)) for model, each in models.items()}
    tables["scorecard"] = ranked(tables["scorecard"], models, design.pairs)
    for name, more in _of_the_embedder(design, models).items():
        tables[name] = tables[name].vstack(as_table(name, more))
    if design.study.controls.get("inside"):
        others = [model for model in models if model not in tables["diagnosis"]["model"]]
        rows = [{"model": model, "diagnosis": NOT_ASKED, "reason": NOT_SEEN} for model in others]
        tables["diagnosis"] = tables["diagnosis"].vstack(as_table("diagnosis", rows))
    tables["conditions"] = corrected(tables["conditions"], main_setup(design.pairs.table))
    column_order = pl.col("column").cast(pl.Enum(list(design.groups)))
    tables["groups"] = tables["groups"].sort(column_order, "group", maintain_order=True)
    return tables | {name: as_table(name, rows) for name, rows in _across(models, design).items()}


def concatenated(parts: Sequence[Tables]) -> Tables:
    return {name: pl.concat(part[name] for part in parts) for name in RESULTS if name in parts[0]}


def ranked(cards: pl.DataFrame, models: Mapping[str, Responses], pairs: PairSet) -> pl.DataFrame:
    """With the best first. A model has no rank without a measure of `sees`."""
    some, by_cosine = basis(pairs)
    measured = cards.filter(question="sees").drop_nulls("value")["model"]
    found = {} if by_cosine else ranks(some, {model: models[model] for model in measured})
    places = {"place": {model: place for place, model in enumerate(found)}}
    places["rank_best"] = {model: best for model, (best, _) in found.items()}
    places["rank_worst"] = {model: worst for model, (_, worst) in found.items()}
    columns = {
        name: pl.col("model").replace_strict(each, default=None, return_dtype=COUNT)
        for name, each in places.items()
    }
    ranked = cards.with_columns(**columns).sort("place", nulls_last=True, maintain_order=True)
    return ranked.drop("place")


def _across(models: Mapping[str, Responses], design: Design) -> dict[str, list[Row]]:
    pairs, compared = design.pairs, []
    single = {name: each for name, each in models.items() if each.pairs.trials is None}
    for setup, part in by_setup(pairs).items():
        correct = {name: _correct(each, part) for name, each in single.items()}
        rows = comparisons(correct, part, pooled_comparisons(models, part))
        compared += [row | {"setup": setup} for row in rows]
    return {
        "group_differences": group_differences(basis(pairs)[0], models, design.groups),
        "comparisons": compared,
        "error_consistency": list(error_consistencies(models, pairs)),
    }


def _of_the_embedder(design: Design, models: Collection[str]) -> dict[str, Iterator[Row]]:
    sizes, references = design.transplant_sizes, {}
    edited = embedder_under_edits(design.pairs.table, design.cosines)
    under = {key: design.responses(each) for key, each in edited.items()}
    if sizes is not None and sizes.height:
        references[design.pairs.table["embedder"][0] or "Embedder"] = embedder_effects(sizes)
    return {
        "baseline": (
            row | {"model": name}
            for name, responses in design.embedders.items()
            for row in metric_rows(responses, design.pairs, [METRICS[n] for n in OF_THE_EMBEDDER])
        ),
        "scorecard": _references(design, under, models),
        "conditions": _under_edits(design, under),
        "transplants": transplant_rows(design.pairs, {}, references),
    }


def _references(design: Design, under: Edited, models: Collection[str]) -> Iterator[Row]:
    """An embedder is left out where it chose the pairs, since they are stacked by its own view."""
    for name, responses in design.embedders.items():
        if name not in models and not basis(design.pairs)[1]:
            for row in card(design.pairs, responses, under.get((name, FACE_ONLY))):
                reason = "; ".join(filter(None, [row["reason"], REFERENCE]))
                yield row | {"model": name, "reason": reason}


def _under_edits(design: Design, under: Edited) -> Iterator[Row]:
    metrics = [METRICS[name] for name in OF_VERDICTS]
    for (name, condition), each in under.items():
        for row in against_plain(each, design.embedders[name], metrics):
            yield row | {"model": name, "condition": condition}


def _correct(responses: Responses, pairs: PairSet) -> Values:
    """NaN for a pair that was not shown."""
    own, correct = responses.on(pairs), np.full(len(pairs.rows), np.nan)
    correct[np.isin(pairs.rows, own.pairs.rows)] = right(own.identity, own.pairs.same)
    return correct
