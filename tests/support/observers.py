"""Simulated observers of ordinary pairs, for the scorecard."""

import numpy as np
import polars as pl
from scipy.special import expit

QUESTIONS = 12


class Ordinary:
    """Pairs with a likeness, half of whose noise belongs to their people."""

    def __init__(self, each, seed, people=None):
        self.random, self.n = np.random.default_rng(seed), 2 * each
        self.same = np.arange(self.n) < each
        self.first, self.second = np.arange(2 * self.n).reshape(2, -1)
        if people:
            self.first = self.random.integers(people, size=self.n)
            self.second = (self.first + self.random.integers(1, people, size=self.n)) % people
        self.second = np.where(self.same, self.first, self.second)
        self.likeness = np.where(self.same, 1, -1) + self.noise()
        columns = {"pair_id": "p", "image_a": "a", "image_b": "b"}
        self.pairs = pl.DataFrame(
            {name: [f"{letter}{i}" for i in range(self.n)] for name, letter in columns.items()}
        ).with_columns(
            setup=np.where(self.same, "OrdinarySame", "OrdinaryDifferent"),
            same_identity=self.same,
            identity_a=self.first,
            identity_b=self.second,
            cosine=0.3 + self.likeness / 8,
        )

    def noise(self):
        own = self.random.normal(size=2 * self.n)
        shared = (own[self.first] + own[self.second]) / np.where(self.same, 2, 2**0.5)
        return (shared + self.random.normal(size=self.n)) / 2**0.5

    def attributes(self, sees):
        first, fresh = self.random.random((2, self.n, QUESTIONS)) < 0.5
        repeats = self.random.random(first.shape) < sees * expit(self.likeness)[:, None]
        return first, np.where(repeats, first, fresh)

    def answers(self, model, odds, attributes=None, stated=None, unread=False, no_odds=False):
        """`stated` gives the odds from an arm of the intervention and its agreement."""

        def verdicts(probe, variant, values):
            text = np.where(unread, "Hm", np.where(values > 0, "Yes", "No"))
            shown = pl.Series(np.where(unread | no_odds, np.nan, values), nan_to_null=True)
            table = self.pairs.select(item="pair_id", text=text, log_odds=shown)
            return table.with_columns(probe=pl.lit(probe), variant=pl.lit(variant, pl.String))

        parts = [verdicts("identity", None, odds)]
        for arm in ("graded", "irrelevant") if stated else ():
            for level in 0, 0.75, 1:
                parts.append(verdicts("intervention", f"{arm}:{level}", stated(arm, level)))
        for side, said in zip(("image_a", "image_b"), attributes or (), strict=False):
            cells = {
                "item": self.pairs[side].to_numpy().repeat(QUESTIONS),
                "question": np.tile([f"q{number}" for number in range(QUESTIONS)], self.n),
                "text": np.where(said.ravel(), "Yes", "No"),
            }
            parts.append(pl.DataFrame(cells).with_columns(probe=pl.lit("attribute")))
        empty = pl.DataFrame(schema={"question": pl.String})
        return pl.concat([empty, *parts], how="diagonal").with_columns(model=pl.lit(model))

    def null_models(self, faults):
        """Five with no effect at all. With `faults` they refuse when wrong, and lose sure odds."""
        models = []
        for name in "abcde":
            odds = self.noise()
            unread = faults & ((odds > 0) != self.same) & (self.random.random(self.n) < 0.4)
            blind = self.attributes(sees=False)
            no_odds = faults & (np.abs(odds) > 1)
            models.append(self.answers(name, odds, blind, lambda *_: self.noise(), unread, no_odds))
        return pl.concat(models)
