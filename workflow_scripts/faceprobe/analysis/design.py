"""What all of a study's models are scored against."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet, by_setup, is_pooled
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.baseline import embedder_readings
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.analysis.metrics.paper import why_empty
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import missing
from faceprobe.config.study import Study
from faceprobe.datasets.manifests import IMAGES, read_manifest
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.pairs.groups import group_labels
from faceprobe.probes.questions import read_questions
from faceprobe.tables.reader import Source, read_table
from faceprobe.tables.schemas import ALL, COSINES, RESULTS

Row = dict[str, Any]
Tables = dict[str, pl.DataFrame]  # Some of those that RESULTS declares, by name.
NOT_SHOWN = missing(Reason.NOT_SHOWN)


class Design:
    def __init__(
        self,
        pairs: Source,
        manifest: Source | None,
        study: Study,
        cosines: Source | None = None,
    ) -> None:
        """`cosines` are the embedder's, under the edits and the transplants."""
        self.study, self.cosines = study, read_table(cosines, COSINES) if cosines else None
        self.pairs = PairSet(read_pairs(pairs))
        self.questions = read_questions(study.probes)
        self.manifest = read_manifest(manifest, IMAGES) if manifest else None
        self.transplant_sizes = None if self.cosines is None else self.cosines.drop_nulls("seam")

    @cached_property
    def groups(self) -> dict[str, pl.Series]:
        """By column, each pair's label."""
        return group_labels(self.pairs.table, self.manifest, self.study.scoring.group_by)

    @cached_property
    def embedders(self) -> dict[str, Responses]:
        readings = embedder_readings(self.pairs.table)
        return {name: self.responses(each) for name, each in readings.items()}

    def responses(self, readings: pl.DataFrame, model: str = "") -> Responses:
        """From a responder's plain answers."""
        pairs = self.pairs
        if is_pooled(readings):
            pairs = pairs.in_trials(readings, self.study.absent_of(model) == "not_shown")
        return Responses.of(pairs, readings, self.study.scoring)

    def scored_pairs(self, model: str, responses: Responses) -> PairSet:
        """All of them, unless a pair without an answer was not shown to this responder."""
        asked = responses.identity.asked
        only_some = self.study.absent_of(model) == "not_shown" and asked.any()
        return responses.pairs.where(asked) if only_some else responses.pairs


def metric_rows(responses: Responses, pairs: PairSet, metrics: Sequence[Metric]) -> Iterator[Row]:
    """Each metric on each setup of these pairs, and on the pooled setups."""
    setups = by_setup(pairs)
    pooled = responses.on(setups[ALL]) if ALL in setups else None
    metrics = [each for each in metrics if responses.questions or not each.of_attributes]
    for setup, part in setups.items():
        within = responses.on(part)
        if not within.pairs.rows.size:
            yield {"setup": setup, "metric": "accuracy"} | NOT_SHOWN.row()
            continue
        for metric in metrics:
            if estimate := metric.measure(within):
                if pooled and part.main.rows.size and not estimate.reasons:
                    estimate = estimate.marked(why_empty(metric.name, estimate, pooled))
                yield {"setup": setup, "metric": metric.name} | estimate.row()


def as_table(name: str, rows: Iterable[Row], **constants: str) -> pl.DataFrame:
    return pl.DataFrame([row | constants for row in rows], RESULTS[name].columns)
