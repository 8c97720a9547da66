"""Every table of numbers, for every model."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from faceprobe.analysis.answers.per_pair import per_pair_table
from faceprobe.analysis.answers.readings import reading_counts
from faceprobe.analysis.answers.responses import PairSet, Responses, by_setup
from faceprobe.analysis.comparisons.conditions import Conditioned, against_plain, corrected
from faceprobe.analysis.comparisons.groups import group_differences
from faceprobe.analysis.comparisons.models import comparisons
from faceprobe.analysis.metrics import (
    chance,
    controls,
    detection,
    gap,
    paper,
    perception,
    verification,
)
from faceprobe.analysis.metrics.baseline import embedder_readings
from faceprobe.analysis.metrics.perception import by_question, by_region
from faceprobe.analysis.metrics.psychometric import psychometric
from faceprobe.analysis.metrics.transplants import effects, embedder_effects, transplant_rows
from faceprobe.analysis.scorecard.questions import basis, scorecard
from faceprobe.analysis.statistics.intervals import missing
from faceprobe.analysis.statistics.people import Values
from faceprobe.config.study import Scoring
from faceprobe.pairs.groups import group_labels
from faceprobe.tables.schemas import ALL, RESULTS, UNFLAGGED

Row = dict[str, Any]
SMALL = 30  # pairs in a group

METRICS = {
    metric.name: metric
    for module in (paper, detection, verification, perception, chance, gap, controls)
    for metric in module.METRICS
}
BASIC = [
    *("accuracy", "answered", "accuracy_mean_of_setups"),
    *("hit_rate", "false_alarm_rate", "d_prime", "criterion", "auc"),
]
OF_BENCHMARKS = [metric.name for metric in verification.METRICS]
OF_THE_EMBEDDER = [*BASIC, "equal_error_rate", *OF_BENCHMARKS]
OF_A_GROUP = [*OF_THE_EMBEDDER, "agreement", "coherence", "incoherent"]
OF_VERDICTS = [*BASIC, *(m.name for m in detection.METRICS if m.name != "auc")]
UNDER_A_CONDITION = [name for name in METRICS if name not in OF_BENCHMARKS]
NOT_SHOWN = missing("none of these pairs was shown")


def analyse(
    table: pl.DataFrame,
    readings: Mapping[str, pl.DataFrame],
    manifest: pl.DataFrame | None,
    questions: pl.DataFrame,
    settings: Scoring,
    conditioned: Conditioned,
    sizes: pl.DataFrame | None,
    shown_some: Collection[str] = (),
) -> dict[str, pl.DataFrame]:
    """The tables of numbers that RESULTS declares, by name, from each model's readings.

    `sizes` are the transplants' cosines and seams. Models in `shown_some` are scored only on the
    pairs that they have an answer for.
    """
    pairs = PairSet(table)
    whole = {model: Responses.of(pairs, each, settings) for model, each in readings.items()}
    models = whole | {m: whole[m].on(pairs.where(whole[m].identity.asked)) for m in shown_some}
    found = {model: effects(table, each, questions, sizes) for model, each in readings.items()}
    transplanted = {model: each for model, each in found.items() if each}
    reference = {}
    if sizes is not None and sizes.height:
        reference[table["embedder"][0] or "Embedder"] = embedder_effects(sizes)
    embedders = {
        name: Responses.of(pairs, each, settings) for name, each in embedder_readings(table).items()
    }

    def measured(
        some: PairSet,
        names: Iterable[str] = METRICS,
        responders: Mapping[str, Responses] = models,
    ) -> Iterator[Row]:
        setups = by_setup(some)
        for model, responses in responders.items():
            pooled = responses.on(setups[ALL]) if ALL in setups else None
            for setup, part in setups.items():
                within = responses.on(part)
                if not within.pairs.rows.size:
                    yield {"model": model, "setup": setup, "metric": "accuracy"} | NOT_SHOWN.row()
                    continue
                for name in (
                    n for n in names if responses.questions or not METRICS[n].of_attributes
                ):
                    if estimate := METRICS[name].measure(within):
                        if pooled and part.main.rows.size and not estimate.reason:
                            estimate = estimate.marked(paper.why_empty(name, estimate, pooled))
                        yield {"model": model, "setup": setup, "metric": name} | estimate.row()

    def under_conditions() -> Iterator[Row]:
        for (model, condition), each in conditioned.items():
            under = Responses.of(pairs, each, settings)
            names = UNDER_A_CONDITION if under.questions else OF_VERDICTS
            compared = against_plain(under, (embedders | whole)[model], [METRICS[n] for n in names])
            yield from ({"model": model, "condition": condition} | row for row in compared)

    metrics = list(measured(pairs))
    clean = pairs.where(table.select(UNFLAGGED).to_series().to_numpy())
    unflagged = metrics if len(clean.rows) == table.height else list(measured(clean))
    left = by_setup(clean)
    emptied = missing("no pair passed the audit").row()
    unflagged = unflagged + [row | emptied for row in metrics if row["setup"] not in left]

    main = {model: responses.on(pairs.main) for model, responses in models.items()}
    described = {m: each for m, each in main.items() if each.questions and each.pairs.rows.size}
    labels = group_labels(table, manifest, settings.group_by)
    rows: dict[str, Iterable[Row]] = {
        "scorecard": scorecard(pairs, models, embedders, transplanted),
        "transplants": transplant_rows(pairs, transplanted, reference),
        "psychometric": (
            {"model": model, "metric": metric} | estimate.row()
            for model, responses in models.items()
            if table["cosine"].is_not_null().any()
            for metric, estimate in psychometric(responses).items()
        ),
        "group_differences": group_differences(basis(pairs)[0], models, labels),
        "conditions": corrected(list(under_conditions())),
        "metrics": metrics,
        "metrics_unflagged": unflagged,
        "baseline": measured(pairs, OF_THE_EMBEDDER, embedders),
        "groups": (
            row | {"column": column, "group": label, "small": row["n"] < SMALL}
            for column, own in labels.items()
            for label in own.unique().sort()
            for row in measured(pairs.where((own == label).to_numpy()), OF_A_GROUP)
        ),
        "per_question": (
            {"model": model, "question": question, "metric": metric} | estimate.row()
            for model, responses in described.items()
            for question, metric, estimate in by_question(responses, questions, manifest)
        ),
        "per_region": (
            {"model": model, "region": region, "metric": metric} | estimate.row()
            for model, responses in described.items()
            for region, metric, estimate in by_region(responses, questions)
        ),
        "sweep": (
            {"model": model} | row
            for model, responses in described.items()
            for row in chance.sweep(responses).to_dicts()
        ),
        "comparisons": (
            {"setup": setup} | row
            for setup, part in by_setup(pairs).items()
            for row in comparisons({m: _right(each, part) for m, each in models.items()}, part)
        ),
    }
    frames: dict[str, Callable[[str], pl.DataFrame]] = {
        "per_pair": lambda model: per_pair_table(
            whole[model], readings[model], models[model].pairs
        ),
        "readings": lambda model: reading_counts(readings[model]),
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


def _right(responses: Responses, pairs: PairSet) -> Values:
    """NaN for a pair that was not shown."""
    own, correct = responses.on(pairs), np.full(len(pairs.rows), np.nan)
    correct[np.isin(pairs.rows, own.pairs.rows)] = paper.right(own.identity, own.pairs.same)
    return correct
