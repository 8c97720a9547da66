"""The tables of one model, which no other model's answers can change."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from faceprobe.analysis.answers.per_pair import per_pair_table
from faceprobe.analysis.answers.readings import reading_counts
from faceprobe.analysis.answers.responses import Responses, by_setup
from faceprobe.analysis.comparisons.conditions import against_plain
from faceprobe.analysis.design import Design, Row, Tables, as_table, metric_rows
from faceprobe.analysis.familiarity import by_familiarity
from faceprobe.analysis.inside.diagnosis import looked_inside
from faceprobe.analysis.metrics import catalogue
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.chance import sweep
from faceprobe.analysis.metrics.custom import CustomMetrics
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.analysis.metrics.perception import by_question, by_region
from faceprobe.analysis.metrics.psychometric import psychometric
from faceprobe.analysis.metrics.transplants import effects, transplant_rows
from faceprobe.analysis.scorecard.card import basis, card
from faceprobe.analysis.statistics.intervals import missing
from faceprobe.config.conditions import FACE_ONLY
from faceprobe.tables.schemas import RESULTS, UNFLAGGED

SMALL = 30  # pairs in a group


class OneModel:
    def __init__(
        self, name: str, readings: pl.DataFrame, design: Design, custom: CustomMetrics
    ) -> None:
        self.name, self.readings, self.design, self.custom = name, readings, design, custom
        self.on_all_pairs, self.per_pair = self._read(readings)
        self.responses = self.on_all_pairs.on(design.scored_pairs(name, self.on_all_pairs))

    def tables(self, conditions: Mapping[str, pl.DataFrame], inside: pl.DataFrame | None) -> Tables:
        """`conditions` has its readings under each, and `inside` the scores of its readouts.

        Ranks and corrected p-values come later.
        """
        metrics = list(metric_rows(self.responses, self.design.pairs, self._metrics([*METRICS])))
        under = {name: self._read(readings)[0] for name, readings in conditions.items()}
        design, pairs = self.design, self.design.pairs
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
            "psychometric": self._psychometric(),
            "transplants": transplant_rows(pairs, {self.name: found} if found else {}, {}),
            **self._of_attributes(),
        }
        counts = reading_counts(self.readings).with_columns(model=pl.lit(self.name))
        return {name: as_table(name, each, model=self.name) for name, each in rows.items()} | {
            "per_pair": self.per_pair,
            "readings": counts.select(*RESULTS["readings"].columns),
        }

    def _read(self, readings: pl.DataFrame) -> tuple[Responses, pl.DataFrame]:
        """With their rows of per_pair.csv, from which the user's metrics take their values."""
        responses = self.design.responses(readings)
        table = per_pair_table(responses, readings, self.design.scored_pairs(self.name, responses))
        table = table.with_columns(model=pl.lit(self.name)).select(*RESULTS["per_pair"].columns)
        return replace(responses, custom=self.custom.values(table)), table

    def _metrics(self, names: list[str]) -> list[Metric]:
        return [METRICS[name] for name in names] + self.custom.metrics

    def _unflagged(self, of_all_pairs: list[Row]) -> list[Row]:
        pairs = self.design.pairs
        clean = pairs.where(pairs.table.select(UNFLAGGED).to_series().to_numpy())
        if len(clean.rows) == len(pairs.rows):
            return of_all_pairs
        setups, emptied = by_setup(clean), missing("no pair passed the audit").row()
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
