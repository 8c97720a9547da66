"""The pairs that a number is measured on. A panel or a sampled model has a row for each trial."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from faceprobe.analysis.statistics.clusters import Clusters, Codes, Mask
from faceprobe.tables.columns import COUNT, TEXT, label
from faceprobe.tables.schemas import ALL, ORDINARY, ORDINARY_SETUPS, TRIAL, in_all

FOLD = label.clean(pl.col("fold").cast(TEXT))
MEMBER = ["observer", "seed"]
MEMBERS_NAME = pl.concat_str(
    "observer", pl.format("seed-{}", "seed"), separator="/", ignore_nulls=True
)


def is_pooled(readings: pl.DataFrame) -> bool:
    """Tells whether the readings have observers, seeds or repeats, and so several trials a pair."""
    return any(readings[name].count() for name in TRIAL)


class PairSet:
    """Some rows of the study's pairs. All models share it, and so are resampled alike."""

    def __init__(
        self,
        table: pl.DataFrame,
        rows: Codes | None = None,
        alpha: float = 0.05,
        trials: pl.DataFrame | None = None,
    ) -> None:
        """Selects the `rows` of the study's `table` of pairs. Intervals on them miss by `alpha`.

        For a pooled responder, `trials` has each row's TRIAL columns, its observer's `turn`, and
        its `place` among all of the trials.
        """
        self.study = table
        self.alpha = alpha
        self.trials = trials
        self.rows = np.arange(table.height) if rows is None else rows
        self.places: Codes = self.rows if trials is None else trials["place"].to_numpy()
        self.table = table[self.rows]
        self.same: Mask = self.table["same_identity"].to_numpy()
        self.setup = self.table["setup"].to_numpy().astype(str)

    def where(self, mask: Mask, alpha: float | None = None) -> "PairSet":
        trials = None if self.trials is None else self.trials.filter(mask)
        return PairSet(self.study, self.rows[mask], alpha or self.alpha, trials)

    def in_trials(self, readings: pl.DataFrame, only_shown: bool) -> "PairSet":
        """Returns these pairs with a row for each trial of a pooled responder.

        Unanswered trials are added too, so that every observer or seed has every pair. With
        `only_shown`, only a pair that nobody answered gets such a row.
        """
        readings = readings.with_columns(pl.col(pl.Categorical).cast(TEXT))
        listed = self.table.select(item="pair_id", row=self.rows)
        answered = listed.join(readings.filter(probe="identity")["item", *TRIAL], on="item")
        if only_shown and not answered.is_empty():
            expected = listed
            key = ["item"]
        else:
            expected = listed.join(readings[MEMBER].unique(), how="cross")
            key = ["item", *MEMBER]
        absent = expected.join(answered, on=key, how="anti", nulls_equal=True)
        trials = pl.concat([answered, absent], how="diagonal").sort("row", *TRIAL)
        turns = readings["observer", "turn"].unique()
        trials = trials.join(turns, on="observer", how="left", maintain_order="left")
        places = trials.select(*TRIAL, "turn").with_row_index("place")
        return PairSet(self.study, trials["row"].to_numpy(), self.alpha, places)

    def cross_validation(self) -> Iterator[tuple[Mask, Mask]]:
        """Yields each fold's training rows and test rows, which have no person in common.

        The trials of a pair stay together, so the folds do not depend on the observers' ids.
        """
        return self.people.folds(self.same, together=self.rows)

    def beside(self, other: "PairSet") -> Clusters:
        """Returns the clusters of these rows followed by another responder's rows.

        The two are taken to share no observer, so one's get even turns and the other's odd turns.
        """
        turns = pl.concat([2 * self._turns(), 2 * other._turns() + 1])
        trials = turns.to_frame("turn").with_row_index("place")
        rows = np.concatenate([self.rows, other.rows])
        return PairSet(self.study, rows, self.alpha, trials).people

    def _turns(self) -> pl.Series:
        """Returns the turn of each row's observer, or null where a row has no observer."""
        if self.trials is None:
            return pl.Series([None] * len(self.rows), dtype=COUNT)
        return self.trials["turn"].cast(COUNT)

    def matched(self, items: pl.Series, answers: pl.DataFrame, by: list[str]) -> pl.DataFrame:
        """Joins the answers to `items`, which has a pair's id or an image for each row.

        The result has each row's number in `row`, and nulls where it has no answer. If the rows are
        trials, an answer must match in the `by` columns too.
        """
        rows = items.to_frame("item").with_row_index("row")
        if self.trials is not None:
            rows = rows.hstack(self.trials[by])
        on = rows.columns[1:]
        answers = answers.with_columns(pl.col(name).cast(rows.schema[name]) for name in on)
        return rows.join(answers, on, "left", nulls_equal=True, maintain_order="left")

    @cached_property
    def main(self) -> "PairSet":
        """Returns the pairs that `All` pools."""
        return self.where(in_all(self.study).to_numpy()[self.rows])

    @cached_property
    def members(self) -> dict[str, Mask]:
        """Returns a mask of the trials of each observer or seed, by its name."""
        if self.trials is None:
            return {}
        names = self.trials.select(MEMBERS_NAME).to_series()
        in_order = self.trials.sort(MEMBER).select(MEMBERS_NAME).to_series()
        return {
            name: (names == name).to_numpy()
            for name in in_order.unique(maintain_order=True)
            if name
        }

    @cached_property
    def setups(self) -> dict[str, Mask]:
        return {
            name: self.setup == name for name in self.table["setup"].unique(maintain_order=True)
        }

    @property
    def are_ready_made(self) -> bool:
        return "ready-made" in self.study.get_column("strategy", default=[])

    @property
    def some_are_dealt(self) -> bool:
        """Tells whether any of these pairs has no fold of its own, and so is dealt to one."""
        return self.table.select(FOLD.has_nulls()).item() is True

    @cached_property
    def folds(self) -> list[Mask] | None:
        """Returns a mask for each of a benchmark's folds, or None if the pairs have no folds.

        Pairs without a fold are dealt to the folds in their order, in runs of equal length.
        """
        if "fold" not in self.study or not self.study.select(FOLD.count()).item():
            return None
        study_folds = self.study.select(FOLD).to_series()
        names = study_folds.drop_nulls().unique(maintain_order=True)
        unassigned = study_folds.is_null().arg_true()
        dealt = np.arange(len(unassigned)) * len(names) // max(1, len(unassigned))
        study_folds.scatter(unassigned, names.gather(dealt))
        folds = study_folds.gather(self.rows)
        return [(folds == name).to_numpy() for name in folds.unique(maintain_order=True)]

    @cached_property
    def people(self) -> Clusters:
        """Returns the clusters of these rows: each pair's two people, and any observers.

        Where an identity is unknown, its image stands for the person.
        """
        sides = [
            self.table.select(pl.coalesce(f"identity_{side}", "/" + pl.col(f"image_{side}")))
            for side in "ab"
        ]
        names = np.concatenate([side.to_series().to_numpy() for side in sides])
        first, second = np.unique(names, return_inverse=True)[1].reshape(2, -1)
        if self.trials is None:
            return Clusters(first, second, self.alpha)
        turn = pl.col("turn").cast(COUNT)
        # A trial without an observer gets a negative code of its own.
        observers = self.trials.select(turn.fill_null(-1 - pl.int_range(pl.len())))["turn"]
        is_a_panel = self.trials["turn"].drop_nulls().n_unique() > 1
        repeats = len(self.rows) / max(1, len(np.unique(self.rows)))
        return Clusters(
            first, second, self.alpha, observers.to_numpy() if is_a_panel else None, repeats
        )


def by_setup(pairs: PairSet) -> dict[str, PairSet]:
    """Returns each setup's pairs by its name, and then the pools that are not empty."""
    setups = {name: pairs.where(mask) for name, mask in pairs.setups.items()}
    ordinary = pairs.where(np.isin(pairs.setup, ORDINARY_SETUPS))
    pooled = {ALL: pairs.main, ORDINARY: ordinary}
    return setups | {name: part for name, part in pooled.items() if part.rows.size}
