"""The tables of one model, which no other model's answers can change."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from faceprobe.analysis.answers.pair_sets import by_setup
from faceprobe.analysis.answers.per_pair import per_pair_table
from faceprobe.analysis.answers.readings import reading_counts
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.comparisons.conditions import against_plain
from faceprobe.analysis.design import Design, Row, Tables, as_table, metric_rows
from faceprobe.analysis.familiarity import by_familiarity
from faceprobe.analysis.inside.diagnosis import looked_inside
from faceprobe.analysis.metrics import catalogue
from faceprobe.analysis.metrics.calibration import accuracy_by_confidence
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.chance import sweep
from faceprobe.analysis.metrics.custom import CustomMetrics
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.analysis.metrics.perception import by_question, by_region
from faceprobe.analysis.metrics.psychometric import psychometric
from faceprobe.analysis.metrics.transplants import effects, transplant_rows
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.scorecard.card import basis, card
from faceprobe.analysis.statistics.intervals import missing
from faceprobe.config.conditions import FACE_ONLY
from faceprobe.config.models import OF_SEVERAL
from faceprobe.tables.schemas import RESULTS, UNFLAGGED

SMALL = 30  # pairs in a group


class OneModel:
    def __init__(
        self, name: str, readings: pl.DataFrame, design: Design, custom: CustomMetrics
    ) -> None:
        self.name, self.readings, self.design, self.custom = name, readings, design, custom
        self.on_all_pairs, self.per_pair = self._read(design.responses(readings, name), readings)
        self.responses = self.on_all_pairs.on(design.scored_pairs(name, self.on_all_pairs))

    def tables(self, conditions: Mapping[str, pl.DataFrame], inside: pl.DataFrame | None) -> Tables:
        """`conditions` has its readings under each, and `inside` the scores of its readouts.

        Ranks and corrected p-values come later.
        """
        metrics = list(metric_rows(self.responses, self.design.pairs, self._metrics([*METRICS])))
        design, pairs = self.design, self.design.pairs
        under = {
            name: self._read(
                Responses.of(self.on_all_pairs.pairs, each, design.study.scoring), each
            )[0]
            for name, each in conditions.items()
        }
        found = effects(pairs.table, self.readings, design.questions, design.transplant_sizes)
        evidence = self.responses, under.get(FACE_ONLY), found
        rows = {
            "scorecard": card(pairs, *evidence),
            "familiar": by_familiarity(pairs, self.readings, *evidence),
            **looked_inside(inside, pairs, self.on_all_pairs, under.get(FACE_ONLY)),
            "metrics": metrics,
            "metrics_unflagged": self._unflagged(metrics),
            "groups": self._groups(),
            "conditions": self._conditions(under),
            "calibration": self._calibration(under),
            "psychometric": self._psychometric(),
            "transplants": transplant_rows(pairs, {self.name: found} if found else {}, {}),
            **self._of_attributes(),
        }
        counts = reading_counts(self.readings).with_columns(model=pl.lit(self.name))
        tables = {name: as_table(name, each, model=self.name) for name, each in rows.items()}
        return tables | {
            "metrics": tables["metrics"].vstack(as_table("metrics", self._members())),
            "per_pair": self.per_pair,
            "readings": counts.select(*RESULTS["readings"].columns),
        }

    def _read(self, responses: Responses, readings: pl.DataFrame) -> tuple[Responses, pl.DataFrame]:
        """With their rows of per_pair.csv, from which the user's metrics take their values."""
        table = per_pair_table(responses, readings, self.design.scored_pairs(self.name, responses))
        table = table.with_columns(model=pl.lit(self.name)).select(*RESULTS["per_pair"].columns)
        return replace(responses, custom=self.custom.values(table)), table

    def _metrics(self, names: list[str]) -> list[Metric]:
        return [METRICS[name] for name in names] + self.custom.metrics

    def _members(self) -> Iterator[Row]:
        """The metrics of each of its observers or seeds alone."""
        for name, trials in self.responses.pairs.members.items():
            own = self.responses.where(trials)
            for row in metric_rows(own, self.design.pairs, self._metrics([*METRICS])):
                yield row | {"model": self.name + OF_SEVERAL + name}

    def _calibration(self, conditions: Mapping[str, Responses]) -> Iterator[Row]:
        some = basis(self.design.pairs)[0]
        for condition, responses in [(None, self.responses), *conditions.items()]:
            for confidence, estimate in accuracy_by_confidence(responses.on(some)):
                yield {"condition": condition, "confidence": confidence} | estimate.row()

    def _unflagged(self, of_all_pairs: list[Row]) -> list[Row]:
        pairs = self.design.pairs
        if not pairs.table["flags"].count():
            return []
        clean = pairs.where(pairs.table.select(UNFLAGGED).to_series().to_numpy())
        setups, emptied = by_setup(clean), missing(Reason.ALL_FLAGGED).row()
        return [
            *metric_rows(self.responses, clean, self._metrics([*METRICS])),
            *(row | emptied for row in of_all_pairs if row["setup"] not in setups),
        ]

    def _groups(self) -> Iterator[Row]:
        for column, labels in self.design.groups.items():
            for label in labels.unique().sort():
                group = self.design.pairs.where((labels == label).to_numpy())
                for row in metric_rows(self.responses, group, self._metrics(catalogue.OF_A_GROUP)):
                    yield row | {"column": column, "group": label, "small": row["n"] < SMALL}

    def _conditions(self, conditions: Mapping[str, Responses]) -> Iterator[Row]:
        for condition, under in conditions.items():
            names = catalogue.UNDER_A_CONDITION if under.questions else catalogue.OF_VERDICTS
            for row in against_plain(under, self.on_all_pairs, self._metrics(names)):
                yield row | {"condition": condition}

    def _psychometric(self) -> Iterator[Row]:
        if self.design.pairs.table["cosine"].count():
            for metric, estimate in psychometric(self.responses).items():
                yield {"metric": metric} | estimate.row()

    def _of_attributes(self) -> dict[str, list[Row]]:
        """On the scorecard's pairs, but for the sweep, which belongs to the paper's coherence."""
        design, questions = self.design, self.design.questions
        some, main = (
            self.responses.on(each) for each in (basis(design.pairs)[0], design.pairs.main)
        )
        rows: dict[str, list[Row]] = {"per_question": [], "per_region": [], "sweep": []}
        if some.questions and some.pairs.rows.size:
            rows["per_question"] = [
                {"question": question, "metric": metric} | estimate.row()
                for question, metric, estimate in by_question(some, questions, design.manifest)
            ]
            rows["per_region"] = [
                {"region": region, "metric": metric} | estimate.row()
                for region, metric, estimate in by_region(some, questions)
            ]
        if main.questions and main.pairs.rows.size:
            rows["sweep"] = sweep(main).to_dicts()
        return rows
