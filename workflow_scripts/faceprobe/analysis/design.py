"""What all of a study's models are scored against."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet, by_setup, is_pooled
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.baseline import embedder_readings
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.analysis.metrics.paper import why_uninformative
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
Tables = dict[str, pl.DataFrame]  # Tables that RESULTS declares, by name.
NOT_SHOWN = missing(Reason.NOT_SHOWN)


class Design:
    """The pairs, questions, labels and settings that all of a study's models are scored with."""

    def __init__(
        self,
        pairs: Source,
        manifest: Source | None,
        study: Study,
        cosines: Source | None = None,
    ) -> None:
        """Reads the tables. `cosines` has the embedder's cosines under edits and transplants."""
        self.study = study
        self.cosines = read_table(cosines, COSINES) if cosines else None
        self.pairs = PairSet(read_pairs(pairs))
        self.questions = read_questions(study.probes)
        self.manifest = read_manifest(manifest, IMAGES) if manifest else None
        self.transplant_sizes = None if self.cosines is None else self.cosines.drop_nulls("seam")

    @cached_property
    def groups(self) -> dict[str, pl.Series]:
        """Returns each pair's label in each of the columns that `scoring.group_by` names."""
        return group_labels(self.pairs.table, self.manifest, self.study.scoring.group_by)

    @cached_property
    def embedders(self) -> dict[str, Responses]:
        """Returns each embedder's verdicts on the pairs, as if it were a model."""
        by_embedder = embedder_readings(self.pairs.table)
        return {name: self.responses(readings) for name, readings in by_embedder.items()}

    def responses(self, readings: pl.DataFrame, model: str = "") -> Responses:
        """Returns a responder's responses, given the readings of its baseline answers."""
        pairs = self.pairs
        if is_pooled(readings):
            pairs = pairs.in_trials(readings, self.study.absent_of(model) == "not_shown")
        return Responses.of(pairs, readings, self.study.scoring)

    def scored_pairs(self, model: str, responses: Responses) -> PairSet:
        """Returns the pairs that a model is scored on.

        Those are all pairs, or only the answered ones if its `absent` is `not_shown`.
        """
        asked = responses.identity.asked
        only_asked = self.study.absent_of(model) == "not_shown" and asked.any()
        return responses.pairs.where(asked) if only_asked else responses.pairs


def metric_rows(responses: Responses, pairs: PairSet, metrics: Sequence[Metric]) -> Iterator[Row]:
    """Yields a row for each metric on each setup of these pairs, and on the pooled setups."""
    setups = by_setup(pairs)
    pooled = responses.on(setups[ALL]) if ALL in setups else None
    if not responses.questions:
        metrics = [metric for metric in metrics if not metric.of_attributes]
    for setup, setup_pairs in setups.items():
        in_setup = responses.on(setup_pairs)
        if not in_setup.pairs.rows.size:
            yield {"setup": setup, "metric": "accuracy"} | NOT_SHOWN.row()
            continue
        for metric in metrics:
            estimate = metric.measure(in_setup)
            if not estimate:
                continue
            # The pooled pairs show whether a number is uninformative, as it is for a model that
            # always gives one verdict.
            if pooled and setup_pairs.main.rows.size and not estimate.reasons:
                estimate = estimate.marked(why_uninformative(metric.name, estimate, pooled))
            yield {"setup": setup, "metric": metric.name} | estimate.row()


def as_table(name: str, rows: Iterable[Row], **constants: str) -> pl.DataFrame:
    """Returns the rows as the named table of RESULTS, with the `constants` in every row."""
    return pl.DataFrame([row | constants for row in rows], RESULTS[name].columns)
