"""Every table of numbers, for every model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from faceprobe.analysis import paper
from faceprobe.analysis.baseline import embedder_readings
from faceprobe.analysis.chance import chance, sweep
from faceprobe.analysis.comparisons import comparisons
from faceprobe.analysis.controls import controls
from faceprobe.analysis.detection import auc, detection
from faceprobe.analysis.gap import gap
from faceprobe.analysis.groups import SMALL, groups
from faceprobe.analysis.intervals import Measures, missing
from faceprobe.analysis.per_pair import per_pair_table
from faceprobe.analysis.perception import by_question, by_region, kappa
from faceprobe.analysis.readings import reading_counts
from faceprobe.analysis.responses import Pairs, Responses
from faceprobe.base.config import Scoring
from faceprobe.base.schemas import ALL, RESULTS, UNFLAGGED

Row = dict[str, Any]


def all_measures(responses: Responses, settings: Scoring) -> Measures:
    yield from paper.accuracy(responses)
    yield from paper.consistency(responses, settings)
    yield from paper.bias(responses)
    yield from detection(responses)
    yield from kappa(responses)
    yield from chance(responses, settings)
    yield from gap(responses)
    yield from controls(responses)


def _of_a_group(responses: Responses, settings: Scoring) -> Measures:
    yield from _of_the_embedder(responses, settings)
    yield from paper.consistency(responses, settings)


def _of_the_embedder(responses: Responses, _: Scoring) -> Measures:
    yield from paper.accuracy(responses)
    yield from paper.bias(responses)
    yield "auc", auc(responses)


def analyse(
    table: pl.DataFrame,
    readings: Mapping[str, pl.DataFrame],
    manifest: pl.DataFrame | None,
    questions: pl.DataFrame,
    settings: Scoring,
) -> dict[str, pl.DataFrame]:
    """The tables that RESULTS declares, by name, from each model's readings."""
    pairs = Pairs(table)
    models = {model: Responses.of(pairs, each) for model, each in readings.items()}
    embedders = {name: Responses.of(pairs, each) for name, each in embedder_readings(table).items()}

    def measured(
        some: Pairs,
        measures: Callable[[Responses, Scoring], Measures] = all_measures,
        responders: Mapping[str, Responses] = models,
    ) -> Iterator[Row]:
        setups = _by_setup(some)
        for model, responses in responders.items():
            for setup, part in setups.items():
                for metric, estimate in measures(responses.on(part), settings):
                    yield {"model": model, "setup": setup, "metric": metric} | estimate._asdict()

    metrics = list(measured(pairs))
    clean = pairs.where(table.select(UNFLAGGED).to_series().to_numpy())
    unflagged = metrics if len(clean.rows) == table.height else list(measured(clean))
    left = _by_setup(clean)
    emptied = missing("no pair passed the audit")._asdict()
    unflagged = unflagged + [row | emptied for row in metrics if row["setup"] not in left]

    rows: dict[str, Iterable[Row]] = {
        "metrics": metrics,
        "metrics_unflagged": unflagged,
        "baseline": measured(pairs, _of_the_embedder, embedders),
        "groups": (
            row | {"column": column, "group": label, "small": row["n"] < SMALL}
            for column, label, part in groups(pairs, manifest, settings.group_by)
            for row in measured(part, _of_a_group)
        ),
        "per_question": (
            {"model": model, "question": question, "metric": metric} | estimate._asdict()
            for model, responses in models.items()
            for question, metric, estimate in by_question(responses, questions, manifest)
        ),
        "per_region": (
            {"model": model, "region": region, "metric": metric} | estimate._asdict()
            for model, responses in models.items()
            for region, metric, estimate in by_region(responses, questions)
        ),
        "comparisons": (
            {"setup": setup} | row
            for setup, part in _by_setup(pairs).items()
            for row in comparisons(
                {m: paper.right(r.identity.at(part.rows), part.same) for m, r in models.items()},
                part.people,
            )
        ),
    }
    frames: dict[str, Callable[[str], pl.DataFrame]] = {
        "per_pair": lambda model: per_pair_table(models[model], readings[model], settings),
        "readings": lambda model: reading_counts(readings[model]),
        "sweep": lambda model: sweep(models[model]),
    }
    return {
        name: pl.DataFrame(list(each), RESULTS[name].columns) for name, each in rows.items()
    } | {
        name: pl.concat(
            of(model).with_columns(model=pl.lit(model)).select(*RESULTS[name].columns)
            for model in models
        )
        for name, of in frames.items()
    }


def _by_setup(pairs: Pairs) -> dict[str, Pairs]:
    setups = {name: pairs.where(mask) for name, mask in pairs.setups.items()}
    return setups | {ALL: pairs} if setups else {}
