"""The pairs that a number is measured on. A panel or a sampled model has a row for each trial."""

from functools import cached_property

import numpy as np
import polars as pl

from faceprobe.analysis.statistics.people import Codes, Mask, People
from faceprobe.tables.columns import COUNT, TEXT, label
from faceprobe.tables.schemas import ALL, ORDINARY, ORDINARY_SETUPS, TRIAL, in_all

FOLD = label.clean(pl.col("fold").cast(TEXT))
MEMBER = ["observer", "seed"]
MEMBERS_NAME = pl.concat_str(
    "observer", pl.format("seed-{}", "seed"), separator="/", ignore_nulls=True
)


def is_pooled(readings: pl.DataFrame) -> bool:
    """Whether a responder may have several answers to one request."""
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
        """`trials` has each row's TRIAL, its observer's `turn`, and its `place` among all."""
        self.study, self.alpha, self.trials = table, alpha, trials
        self.rows = np.arange(table.height) if rows is None else rows
        self.places: Codes = self.rows if trials is None else trials["place"].to_numpy()
        self.table = table[self.rows]
        self.same: Mask = self.table["same_identity"].to_numpy()
        self.setup = self.table["setup"].to_numpy().astype(str)

    def where(self, mask: Mask, alpha: float | None = None) -> "PairSet":
        trials = None if self.trials is None else self.trials.filter(mask)
        return PairSet(self.study, self.rows[mask], alpha or self.alpha, trials)

    def in_trials(self, readings: pl.DataFrame, only_shown: bool) -> "PairSet":
        """A pooled responder's. Each pair has one at least, or else one for each member."""
        readings = readings.with_columns(pl.col(pl.Categorical).cast(TEXT))
        listed = self.table.select(item="pair_id", row=self.rows)
        given = listed.join(readings.filter(probe="identity")["item", *TRIAL], on="item")
        wanted, key = listed, ["item"]
        if given.is_empty() or not only_shown:
            wanted, key = listed.join(readings[MEMBER].unique(), how="cross"), ["item", *MEMBER]
        absent = wanted.join(given, on=key, how="anti", nulls_equal=True)
        trials = pl.concat([given, absent], how="diagonal").sort("row", *TRIAL)
        turns = readings["observer", "turn"].unique()
        trials = trials.join(turns, on="observer", how="left", maintain_order="left")
        places = trials.select(*TRIAL, "turn").with_row_index("place")
        return PairSet(self.study, trials["row"].to_numpy(), self.alpha, places)

    def beside(self, other: "PairSet") -> People:
        """Of these rows and then another responder's, whose observers are taken to be others."""
        first, second = (
            pl.Series([None] * len(each.rows), dtype=COUNT)
            if each.trials is None
            else each.trials["turn"].cast(COUNT)
            for each in (self, other)
        )
        turns = pl.concat([2 * first, 2 * second + 1])
        trials = turns.to_frame("turn").with_row_index("place")
        return PairSet(
            self.study, np.concatenate([self.rows, other.rows]), self.alpha, trials
        ).people

    def matched(self, items: pl.Series, answers: pl.DataFrame, by: list[str]) -> pl.DataFrame:
        """The answers about each row's item, with its `row`. Of a trial, `by` must fit too."""
        rows = items.to_frame("item").with_row_index("row")
        if self.trials is not None:
            rows = rows.hstack(self.trials[by])
        on = rows.columns[1:]
        answers = answers.with_columns(pl.col(name).cast(rows.schema[name]) for name in on)
        return rows.join(answers, on, "left", nulls_equal=True, maintain_order="left")

    @cached_property
    def main(self) -> "PairSet":
        """Those that `All` pools."""
        return self.where(in_all(self.study).to_numpy()[self.rows])

    @cached_property
    def members(self) -> dict[str, Mask]:
        """The trials of each observer or seed, by its name."""
        if self.trials is None:
            return {}
        names = self.trials.select(MEMBERS_NAME).to_series()
        in_order = self.trials.sort(MEMBER).select(MEMBERS_NAME).to_series()
        return {n: (names == n).to_numpy() for n in in_order.unique(maintain_order=True) if n}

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
        return self.table.select(FOLD.has_nulls()).item() is True

    @cached_property
    def folds(self) -> list[Mask] | None:
        """A protocol's own. Pairs that it gives none are dealt to them, in equal runs."""
        if "fold" not in self.study or not self.study.select(FOLD.count()).item():
            return None
        given = self.study.select(FOLD).to_series()
        names, lacking = given.drop_nulls().unique(maintain_order=True), given.is_null().arg_true()
        given.scatter(
            lacking, names.gather(np.arange(len(lacking)) * len(names) // max(1, len(lacking)))
        )
        own = given.gather(self.rows)
        return [(own == name).to_numpy() for name in own.unique(maintain_order=True)]

    @cached_property
    def people(self) -> People:
        """Where an identity is unknown, its image stands for the person."""
        sides = [
            self.table.select(pl.coalesce(f"identity_{side}", "/" + pl.col(f"image_{side}")))
            for side in "ab"
        ]
        names = np.concatenate([side.to_series().to_numpy() for side in sides])
        first, second = np.unique(names, return_inverse=True)[1].reshape(2, -1)
        if self.trials is None:
            return People(first, second, self.alpha)
        turn = pl.col("turn").cast(COUNT)
        codes = self.trials.select(turn.fill_null(-1 - pl.int_range(pl.len())))["turn"]
        several = self.trials["turn"].drop_nulls().n_unique() > 1
        repeats = len(self.rows) / max(1, len(np.unique(self.rows)))
        return People(first, second, self.alpha, codes.to_numpy() if several else None, repeats)


def by_setup(pairs: PairSet) -> dict[str, PairSet]:
    """Each setup's pairs, and then the pooled ones."""
    setups = {name: pairs.where(mask) for name, mask in pairs.setups.items()}
    ordinary = pairs.where(np.isin(pairs.setup, ORDINARY_SETUPS))
    pooled = {ALL: pairs.main, ORDINARY: ordinary}
    return setups | {name: part for name, part in pooled.items() if part.rows.size}
