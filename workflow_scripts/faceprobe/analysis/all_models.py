"""The tables that need all models: their joined tables, ranks, comparisons and corrections."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet, by_setup
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.comparisons.conditions import (
    against_baseline,
    embedder_under_edits,
    with_holm_correction,
)
from faceprobe.analysis.comparisons.groups import group_differences
from faceprobe.analysis.comparisons.models import (
    comparisons,
    error_consistencies,
    pooled_comparisons,
)
from faceprobe.analysis.design import Design, Row, Tables, as_table, metric_rows
from faceprobe.analysis.metrics.catalogue import METRICS, OF_THE_EMBEDDER, OF_VERDICTS
from faceprobe.analysis.metrics.paper import correctness
from faceprobe.analysis.metrics.transplants import embedder_effects, transplant_rows
from faceprobe.analysis.scorecard.card import card, select_scorecard_pairs
from faceprobe.analysis.scorecard.questions import NOT_ASKED
from faceprobe.analysis.scorecard.ranks import Ranking, ranks
from faceprobe.analysis.statistics.clusters import Values
from faceprobe.config.conditions import FACE_ONLY
from faceprobe.tables.columns import COUNT
from faceprobe.tables.schemas import ALL, ORDINARY, RESULTS, main_setup

NOT_SEEN = "Only a whole run of the workflow looks inside, and only a model that it runs itself."
OF_THE_SCORECARD = "Scorecard"  # The `setup` of its pairs, where they are no other pool.
EditedResponses = Mapping[tuple[str, str], Responses]  # By embedder and condition.


def join_model_tables(
    parts: Sequence[Tables], readings: Mapping[str, pl.DataFrame], design: Design
) -> Tables:
    """Joins the models' own tables, and adds all that depends on more than one model.

    That is the ranks, the embedder's rows, the corrected p-values and the comparisons. `readings`
    has each model's baseline answers.
    """
    tables = concatenated(parts)
    tables["baseline"] = as_table("baseline", [])
    models = {}
    for model, model_readings in readings.items():
        responses = design.responses(model_readings, model)
        models[model] = responses.on(design.scored_pairs(model, responses))

    order = ranking(tables["scorecard"], models, design.pairs)
    tables["scorecard"] = ranked(tables["scorecard"], order)
    for name, embedder_rows in _embedder_rows(design, models).items():
        tables[name] = tables[name].vstack(as_table(name, embedder_rows))
    if design.study.controls.get("inside"):
        unprobed = [model for model in models if model not in tables["diagnosis"]["model"]]
        rows = [{"model": model, "diagnosis": NOT_ASKED, "reason": NOT_SEEN} for model in unprobed]
        tables["diagnosis"] = tables["diagnosis"].vstack(as_table("diagnosis", rows))
    tables["conditions"] = with_holm_correction(
        tables["conditions"], main_setup(design.pairs.table)
    )
    column_order = pl.col("column").cast(pl.Enum(list(design.groups)))
    tables["groups"] = tables["groups"].sort(column_order, "group", maintain_order=True)

    card_pairs, _ = select_scorecard_pairs(design.pairs)
    across_models: dict[str, Iterable[Row]] = {
        "group_differences": group_differences(card_pairs, models, design.groups),
        "comparisons": _comparisons(models, design.pairs, order),
        "error_consistency": error_consistencies(models, design.pairs),
    }
    return tables | {name: as_table(name, rows) for name, rows in across_models.items()}


def concatenated(parts: Sequence[Tables]) -> Tables:
    """Stacks the parts' tables of results, name by name."""
    return {name: pl.concat(part[name] for part in parts) for name in RESULTS if name in parts[0]}


def ranking(cards: pl.DataFrame, models: Mapping[str, Responses], pairs: PairSet) -> Ranking:
    """Ranks the models on the scorecard's pairs.

    A model has no rank without a measure of `sees`, or if the pairs were chosen by their cosine.
    """
    card_pairs, by_cosine = select_scorecard_pairs(pairs)
    measured = cards.filter(question="sees").drop_nulls("value")["model"]
    return ranks(card_pairs, {} if by_cosine else {model: models[model] for model in measured})


def ranked(cards: pl.DataFrame, order: Ranking) -> pl.DataFrame:
    """Adds each model's best and worst rank to the scorecards, and puts the best model first."""
    places = {"place": {model: place for place, model in enumerate(order.ranges)}}
    places["rank_best"] = {model: best for model, (best, _) in order.ranges.items()}
    places["rank_worst"] = {model: worst for model, (_, worst) in order.ranges.items()}
    columns = {
        name: pl.col("model").replace_strict(by_model, default=None, return_dtype=COUNT)
        for name, by_model in places.items()
    }
    in_order = cards.with_columns(**columns).sort("place", nulls_last=True, maintain_order=True)
    return in_order.drop("place")


def _comparisons(models: Mapping[str, Responses], pairs: PairSet, order: Ranking) -> Iterator[Row]:
    """Yields the comparison of every two models, on each setup and on the scorecard's pairs.

    The rows of the scorecard's pairs also say which model the ranking has `ahead`.
    """
    unpooled = {name: model for name, model in models.items() if model.pairs.trials is None}
    setups = by_setup(pairs)
    card_pairs, _ = select_scorecard_pairs(pairs)
    card_setup = OF_THE_SCORECARD
    for pool in ORDINARY, ALL:
        if pool in setups and np.array_equal(setups[pool].rows, card_pairs.rows):
            card_setup = pool
            break
    setups[card_setup] = card_pairs
    for setup, setup_pairs in setups.items():
        correct = {name: _correct(model, setup_pairs) for name, model in unpooled.items()}
        for row in comparisons(correct, setup_pairs, pooled_comparisons(models, setup_pairs)):
            ahead = order.ahead(row["model_a"], row["model_b"]) if setup == card_setup else None
            yield row | {"setup": setup, "ahead": ahead}


def _embedder_rows(design: Design, models: Collection[str]) -> dict[str, Iterator[Row]]:
    """Returns, by table, the rows that score the embedders as a reference for the models."""
    edited_readings = embedder_under_edits(design.pairs.table, design.cosines)
    edited = {key: design.responses(readings) for key, readings in edited_readings.items()}
    sizes = design.transplant_sizes
    transplant_effects = {}
    if sizes is not None and sizes.height:
        embedder = design.pairs.table["embedder"][0] or "Embedder"
        transplant_effects[embedder] = embedder_effects(sizes)
    return {
        "baseline": _embedder_metrics(design),
        "scorecard": _embedder_scorecards(design, edited, models),
        "conditions": _embedder_conditions(design, edited),
        "transplants": transplant_rows(design.pairs, {}, transplant_effects),
    }


def _embedder_metrics(design: Design) -> Iterator[Row]:
    metrics = [METRICS[name] for name in OF_THE_EMBEDDER]
    for name, responses in design.embedders.items():
        for row in metric_rows(responses, design.pairs, metrics):
            yield row | {"model": name}


def _embedder_scorecards(
    design: Design, edited: EditedResponses, models: Collection[str]
) -> Iterator[Row]:
    """Yields the scorecard of each embedder that is not also one of the models.

    There is none on pairs chosen by their cosine, which the embedder's own view has stacked.
    """
    _, by_cosine = select_scorecard_pairs(design.pairs)
    if by_cosine:
        return
    for name, responses in design.embedders.items():
        if name not in models:
            face_only = edited.get((name, FACE_ONLY))
            for row in card(design.pairs, responses, face_only, is_reference=True):
                yield row | {"model": name}


def _embedder_conditions(design: Design, edited: EditedResponses) -> Iterator[Row]:
    """Yields each embedder's metrics under each edit, compared with the unedited images."""
    metrics = [METRICS[name] for name in OF_VERDICTS]
    for (name, condition), responses in edited.items():
        for row in against_baseline(responses, design.embedders[name], metrics):
            yield row | {"model": name, "condition": condition}


def _correct(responses: Responses, pairs: PairSet) -> Values:
    """Returns whether the verdict on each pair is right, with NaN for a pair that was not shown."""
    shown = responses.on(pairs)
    correct = np.full(len(pairs.rows), np.nan)
    correct[np.isin(pairs.rows, shown.pairs.rows)] = correctness(shown.identity, shown.pairs.same)
    return correct
