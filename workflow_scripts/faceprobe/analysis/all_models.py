"""Joining the models' tables, and adding those that compare them or correct over them all."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from faceprobe.analysis.answers.responses import PairSet, Responses, by_setup
from faceprobe.analysis.comparisons.conditions import against_plain, corrected, embedder_under_edits
from faceprobe.analysis.comparisons.groups import group_differences
from faceprobe.analysis.comparisons.models import comparisons
from faceprobe.analysis.design import Design, Row, Tables, as_table, metric_rows
from faceprobe.analysis.metrics.catalogue import METRICS, OF_THE_EMBEDDER, OF_VERDICTS
from faceprobe.analysis.metrics.paper import right
from faceprobe.analysis.metrics.transplants import effects, embedder_effects, transplant_rows
from faceprobe.analysis.scorecard.questions import basis, scorecard
from faceprobe.analysis.statistics.people import Values
from faceprobe.tables.schemas import RESULTS


def joined(parts: Sequence[Tables], readings: Mapping[str, pl.DataFrame], design: Design) -> Tables:
    """`parts` are the models' own tables, and `readings` their plain answers."""
    tables = concatenated(parts)
    tables["baseline"] = as_table("baseline", [])
    for name, rows in _of_the_embedder(design).items():
        tables[name] = tables[name].vstack(as_table(name, rows))
    tables["conditions"] = corrected(tables["conditions"])
    column_order = pl.col("column").cast(pl.Enum(list(design.groups)))
    tables["groups"] = tables["groups"].sort(column_order, "group", maintain_order=True)
    return tables | {name: as_table(name, rows) for name, rows in _across(readings, design).items()}


def concatenated(parts: Sequence[Tables]) -> Tables:
    return {name: pl.concat(part[name] for part in parts) for name in RESULTS if name in parts[0]}


def _across(readings: Mapping[str, pl.DataFrame], design: Design) -> dict[str, list[Row]]:
    pairs, models, transplants = design.pairs, {}, {}
    for model, each in readings.items():
        responses = design.responses(each)
        models[model] = responses.on(design.scored_pairs(model, responses))
        if found := effects(pairs.table, each, design.questions, design.transplant_sizes):
            transplants[model] = found
    return {
        "scorecard": list(scorecard(pairs, models, design.embedders, transplants)),
        "group_differences": group_differences(basis(pairs)[0], models, design.groups),
        "comparisons": [
            row | {"setup": setup}
            for setup, part in by_setup(pairs).items()
            for row in comparisons({m: _correct(each, part) for m, each in models.items()}, part)
        ],
    }


def _of_the_embedder(design: Design) -> dict[str, Iterator[Row]]:
    sizes, references = design.transplant_sizes, {}
    if sizes is not None and sizes.height:
        references[design.pairs.table["embedder"][0] or "Embedder"] = embedder_effects(sizes)
    return {
        "baseline": (
            row | {"model": name}
            for name, responses in design.embedders.items()
            for row in metric_rows(responses, design.pairs, [METRICS[n] for n in OF_THE_EMBEDDER])
        ),
        "conditions": _under_edits(design),
        "transplants": transplant_rows(design.pairs, {}, references),
    }


def _under_edits(design: Design) -> Iterator[Row]:
    metrics = [METRICS[name] for name in OF_VERDICTS]
    for (name, condition), each in embedder_under_edits(design.pairs.table, design.cosines).items():
        for row in against_plain(design.responses(each), design.embedders[name], metrics):
            yield row | {"model": name, "condition": condition}


def _correct(responses: Responses, pairs: PairSet) -> Values:
    """NaN for a pair that was not shown."""
    own, correct = responses.on(pairs), np.full(len(pairs.rows), np.nan)
    correct[np.isin(pairs.rows, own.pairs.rows)] = right(own.identity, own.pairs.same)
    return correct
