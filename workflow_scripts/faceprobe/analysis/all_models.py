"""Joining the models' tables, and adding those that compare them or correct over them all."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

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
from faceprobe.analysis.scorecard.card import basis, card
from faceprobe.analysis.scorecard.questions import NOT_ASKED
from faceprobe.analysis.scorecard.ranks import Ranking, ranks
from faceprobe.analysis.statistics.people import Values
from faceprobe.config.conditions import FACE_ONLY
from faceprobe.tables.columns import COUNT
from faceprobe.tables.schemas import ALL, ORDINARY, RESULTS, main_setup

NOT_SEEN = "Only a whole run of the workflow looks inside, and only a model that it runs itself."
OF_THE_SCORECARD = "Scorecard"  # The `setup` of its pairs, where they are no other pool.
Edited = Mapping[tuple[str, str], Responses]  # By embedder and condition.


def joined(parts: Sequence[Tables], readings: Mapping[str, pl.DataFrame], design: Design) -> Tables:
    """`parts` are the models' own tables, and `readings` their plain answers."""
    tables = concatenated(parts)
    tables["baseline"] = as_table("baseline", [])
    models = {model: design.responses(each, model) for model, each in readings.items()}
    models = {model: each.on(design.scored_pairs(model, each)) for model, each in models.items()}
    order = ranking(tables["scorecard"], models, design.pairs)
    tables["scorecard"] = ranked(tables["scorecard"], order)
    for name, more in _of_the_embedder(design, models).items():
        tables[name] = tables[name].vstack(as_table(name, more))
    if design.study.controls.get("inside"):
        others = [model for model in models if model not in tables["diagnosis"]["model"]]
        rows = [{"model": model, "diagnosis": NOT_ASKED, "reason": NOT_SEEN} for model in others]
        tables["diagnosis"] = tables["diagnosis"].vstack(as_table("diagnosis", rows))
    tables["conditions"] = corrected(tables["conditions"], main_setup(design.pairs.table))
    column_order = pl.col("column").cast(pl.Enum(list(design.groups)))
    tables["groups"] = tables["groups"].sort(column_order, "group", maintain_order=True)
    across: dict[str, Iterable[Row]] = {
        "group_differences": group_differences(basis(design.pairs)[0], models, design.groups),
        "comparisons": _comparisons(models, design.pairs, order),
        "error_consistency": error_consistencies(models, design.pairs),
    }
    return tables | {name: as_table(name, rows) for name, rows in across.items()}


def concatenated(parts: Sequence[Tables]) -> Tables:
    return {name: pl.concat(part[name] for part in parts) for name in RESULTS if name in parts[0]}


def ranking(cards: pl.DataFrame, models: Mapping[str, Responses], pairs: PairSet) -> Ranking:
    """A model has no rank without a measure of `sees`, or on pairs chosen by their cosine."""
    some, by_cosine = basis(pairs)
    measured = cards.filter(question="sees").drop_nulls("value")["model"]
    return ranks(some, {} if by_cosine else {model: models[model] for model in measured})


def ranked(cards: pl.DataFrame, order: Ranking) -> pl.DataFrame:
    """Adds the ranks, and puts the best model first."""
    places = {"place": {model: place for place, model in enumerate(order.ranges)}}
    places["rank_best"] = {model: best for model, (best, _) in order.ranges.items()}
    places["rank_worst"] = {model: worst for model, (_, worst) in order.ranges.items()}
    columns = {
        name: pl.col("model").replace_strict(each, default=None, return_dtype=COUNT)
        for name, each in places.items()
    }
    ranked = cards.with_columns(**columns).sort("place", nulls_last=True, maintain_order=True)
    return ranked.drop("place")


def _comparisons(models: Mapping[str, Responses], pairs: PairSet, order: Ranking) -> Iterator[Row]:
    """The rows of the scorecard's pairs also say which model its ranking has `ahead`."""
    single = {name: each for name, each in models.items() if each.pairs.trials is None}
    setups, some = by_setup(pairs), basis(pairs)[0]
    pools = (name for name in (ORDINARY, ALL) if name in setups)
    own = next((n for n in pools if np.array_equal(setups[n].rows, some.rows)), OF_THE_SCORECARD)
    for setup, part in (setups | {own: some}).items():
        correct = {name: _correct(each, part) for name, each in single.items()}
        for row in comparisons(correct, part, pooled_comparisons(models, part)):
            ahead = order.ahead(row["model_a"], row["model_b"]) if setup == own else None
            yield row | {"setup": setup, "ahead": ahead}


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
            face_only = under.get((name, FACE_ONLY))
            for row in card(design.pairs, responses, face_only, is_reference=True):
                yield row | {"model": name}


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
