"""The tables of one model, which no other model's answers can change."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from faceprobe.analysis.answers.pair_sets import PairSet, by_setup
from faceprobe.analysis.answers.readings import reading_counts
from faceprobe.analysis.answers.responses import Responses, per_pair_table
from faceprobe.analysis.comparisons.conditions import against_baseline
from faceprobe.analysis.design import Design, Row, Tables, as_table, metric_rows
from faceprobe.analysis.inside.diagnosis import inside_tables
from faceprobe.analysis.metrics import catalogue
from faceprobe.analysis.metrics.calibration import accuracy_by_confidence
from faceprobe.analysis.metrics.catalogue import METRICS, CustomMetrics
from faceprobe.analysis.metrics.coherence import sweep
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.analysis.metrics.perception import by_question, by_region
from faceprobe.analysis.metrics.sensitivity import psychometric
from faceprobe.analysis.metrics.transplants import TransplantEffects, effects, transplant_rows
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.scorecard.card import card, select_scorecard_pairs
from faceprobe.analysis.scorecard.questions import NOT_ASKED
from faceprobe.analysis.statistics.intervals import missing
from faceprobe.config.conditions import FACE_ONLY
from faceprobe.config.imported import RESPONDER_SEPARATOR
from faceprobe.probes.catalogue import FAMILIAR
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import RESULTS, UNFLAGGED

SMALL = 30  # A group with fewer pairs is marked as small.


class OneModel:
    """Computes one model's tables from the readings of its answers."""

    def __init__(
        self, name: str, readings: pl.DataFrame, design: Design, custom: CustomMetrics
    ) -> None:
        self.name = name
        self.readings = readings
        self.design = design
        self.custom = custom
        responses = design.responses(readings, name)
        self.on_all_pairs, self.per_pair = self._with_custom_values(responses, readings)
        self.responses = self.on_all_pairs.on(design.scored_pairs(name, self.on_all_pairs))

    def tables(self, conditions: Mapping[str, pl.DataFrame], inside: pl.DataFrame | None) -> Tables:
        """Returns the model's tables by name, still without ranks and corrected p-values.

        `conditions` has the model's readings under each condition, and `inside` has the scores of
        its linear probes.
        """
        design = self.design
        pairs = design.pairs
        metrics = list(metric_rows(self.responses, pairs, self._metrics([*METRICS])))
        by_condition = {}
        for condition, readings in conditions.items():
            responses = Responses.of(self.on_all_pairs.pairs, readings, design.study.scoring)
            by_condition[condition], _ = self._with_custom_values(responses, readings)
        face_only = by_condition.get(FACE_ONLY)
        transplants = effects(pairs.table, self.readings, design.questions, design.transplant_sizes)
        effects_by_model = {self.name: transplants} if transplants else {}
        rows_by_table = {
            "scorecard": card(pairs, self.responses, face_only, transplants),
            "familiar": by_familiarity(
                pairs, self.readings, self.responses, face_only, transplants
            ),
            **inside_tables(inside, pairs, self.on_all_pairs, face_only),
            "metrics": metrics,
            "metrics_unflagged": self._unflagged(metrics),
            "groups": self._groups(),
            "conditions": self._conditions(by_condition),
            "calibration": self._calibration(by_condition),
            "psychometric": self._psychometric(),
            "transplants": transplant_rows(pairs, effects_by_model, {}),
            **self._attribute_rows(),
        }
        counts = reading_counts(self.readings).with_columns(model=pl.lit(self.name))
        tables = {
            name: as_table(name, rows, model=self.name) for name, rows in rows_by_table.items()
        }
        return tables | {
            "metrics": tables["metrics"].vstack(as_table("metrics", self._members())),
            "per_pair": self.per_pair,
            "readings": counts.select(*RESULTS["readings"].columns),
        }

    def _with_custom_values(
        self, responses: Responses, readings: pl.DataFrame
    ) -> tuple[Responses, pl.DataFrame]:
        """Returns the responses with the values of the user's metrics, and their per-pair table.

        The user's metrics compute their values from that table.
        """
        table = per_pair_table(responses, readings, self.design.scored_pairs(self.name, responses))
        table = table.with_columns(model=pl.lit(self.name)).select(*RESULTS["per_pair"].columns)
        return replace(responses, custom=self.custom.values(table)), table

    def _metrics(self, names: list[str]) -> list[Metric]:
        """Returns the named built-in metrics, and then all of the user's own."""
        return [METRICS[name] for name in names] + self.custom.metrics

    def _members(self) -> Iterator[Row]:
        """Yields the metrics of each of the model's observers or seeds alone."""
        for name, trials in self.responses.pairs.members.items():
            member = self.responses.where(trials)
            for row in metric_rows(member, self.design.pairs, self._metrics([*METRICS])):
                yield row | {"model": self.name + RESPONDER_SEPARATOR + name}

    def _calibration(self, conditions: Mapping[str, Responses]) -> Iterator[Row]:
        """Yields the accuracy at each confidence, at baseline and under each condition."""
        card_pairs = select_scorecard_pairs(self.design.pairs)[0]
        for condition, responses in [(None, self.responses), *conditions.items()]:
            for confidence, estimate in accuracy_by_confidence(responses.on(card_pairs)):
                yield {"condition": condition, "confidence": confidence} | estimate.row()

    def _unflagged(self, rows_of_all_pairs: list[Row]) -> list[Row]:
        """Returns the metrics on the pairs that passed the audit, or none if it flagged no pair.

        A setup in which no pair passed keeps its rows, with that reason in place of the values.
        """
        pairs = self.design.pairs
        if not pairs.table["flags"].count():
            return []
        passed = pairs.where(pairs.table.select(UNFLAGGED).to_series().to_numpy())
        setups_left = by_setup(passed)
        no_value = missing(Reason.ALL_FLAGGED).row()
        return [
            *metric_rows(self.responses, passed, self._metrics([*METRICS])),
            *(row | no_value for row in rows_of_all_pairs if row["setup"] not in setups_left),
        ]

    def _groups(self) -> Iterator[Row]:
        """Yields the metrics within each group of pairs that `scoring.group_by` defines."""
        for column, labels in self.design.groups.items():
            for label in labels.unique().sort():
                group = self.design.pairs.where((labels == label).to_numpy())
                for row in metric_rows(self.responses, group, self._metrics(catalogue.OF_A_GROUP)):
                    yield row | {"column": column, "group": label, "small": row["n"] < SMALL}

    def _conditions(self, conditions: Mapping[str, Responses]) -> Iterator[Row]:
        """Yields the metrics under each condition, compared with the baseline."""
        for condition, responses in conditions.items():
            names = catalogue.UNDER_A_CONDITION if responses.questions else catalogue.OF_VERDICTS
            for row in against_baseline(responses, self.on_all_pairs, self._metrics(names)):
                yield row | {"condition": condition}

    def _psychometric(self) -> Iterator[Row]:
        """Yields the measures of how the verdicts follow the cosine, if the pairs have one."""
        if self.design.pairs.table["cosine"].count():
            for metric, estimate in psychometric(self.responses).items():
                yield {"metric": metric} | estimate.row()

    def _attribute_rows(self) -> dict[str, list[Row]]:
        """Returns the rows of the tables `per_question`, `per_region` and `sweep`.

        The first two are measured on the scorecard's pairs. The sweep belongs to the paper's
        coherence, and so is measured on the pairs that `All` pools.
        """
        design = self.design
        questions = design.questions
        card_pairs, _ = select_scorecard_pairs(design.pairs)
        on_card = self.responses.on(card_pairs)
        on_main = self.responses.on(design.pairs.main)
        rows: dict[str, list[Row]] = {"per_question": [], "per_region": [], "sweep": []}
        if on_card.questions and on_card.pairs.rows.size:
            rows["per_question"] = [
                {"question": question, "metric": metric} | estimate.row()
                for question, metric, estimate in by_question(on_card, questions, design.manifest)
            ]
            rows["per_region"] = [
                {"region": region, "metric": metric} | estimate.row()
                for region, metric, estimate in by_region(on_card, questions)
            ]
        if on_main.questions and on_main.pairs.rows.size:
            rows["sweep"] = sweep(on_main).to_dicts()
        return rows


def by_familiarity(
    pairs: PairSet,
    readings: pl.DataFrame,
    baseline: Responses,
    face_only: Responses | None,
    transplants: TransplantEffects | None,
) -> Iterator[Row]:
    """Yields the scorecard's measures on the pairs that a model calls familiar, and on the rest.

    Recognising one face of a pair is enough to help, so either face makes the pair familiar.
    """
    asked = readings.filter(probe=FAMILIAR.name)
    if asked.is_empty():
        return
    mostly_yes = asked.filter(pl.col("reading").eq("yes").mean().over("item") > 0.5)
    familiar_images = mostly_yes["item"].cast(TEXT).implode()
    card_pairs, _ = select_scorecard_pairs(pairs)
    either = pl.col("image_a").is_in(familiar_images) | pl.col("image_b").is_in(familiar_images)
    is_familiar = card_pairs.table.select(either).to_series().to_numpy()
    for name, mask in ("familiar", is_familiar), ("other", ~is_familiar):
        if not mask.any():
            yield {"pairs": name, "question": "sees"} | missing(Reason.NO_SUCH_PAIR).row()
            continue
        for row in card(card_pairs.where(mask), baseline, face_only, transplants):
            if row["answer"] != NOT_ASKED:
                yield row | {"pairs": name}
