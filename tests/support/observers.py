"""Simulated observers of ordinary pairs, for the scorecard."""

import numpy as np
import polars as pl
from scipy.special import expit

from faceprobe.config.probes import Probes
from faceprobe.probes.questions import read_questions

QUESTIONS = 12


class Ordinary:
    """Pairs with a likeness, half of whose noise belongs to their people."""

    levels = (0, 0.75, 1)
    questions = tuple(f"q{number}" for number in range(QUESTIONS))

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

    def answers(
        self, model, odds, attributes=None, stated=None, unread=False, no_odds=False, face_only=None
    ):
        """`stated` gives the odds from an arm of the intervention and its agreement.

        `unread` marks the pairs without a verdict, or is the share that lack one at random.
        """

        def verdicts(probe, values, **about):
            lost = self.random.random(self.n) < unread if isinstance(unread, float) else unread
            text = np.where(lost, "Hm", np.where(values > 0, "Yes", "No"))
            shown = pl.Series(np.where(lost | no_odds, np.nan, values), nan_to_null=True)
            table = self.pairs.select(item="pair_id", text=text, log_odds=shown)
            return table.with_columns(probe=pl.lit(probe), **{k: pl.lit(about[k]) for k in about})

        parts = [verdicts("identity", odds)]
        if face_only is not None:
            parts.append(verdicts("identity", face_only, condition="face_only"))
        for arm in ("graded", "irrelevant") if stated else ():
            for level in self.levels:
                parts.append(verdicts("intervention", stated(arm, level), variant=f"{arm}:{level}"))
        for side, said in zip(("image_a", "image_b"), attributes or (), strict=False):
            cells = pl.DataFrame({"item": self.pairs[side], "yes": said}).unique("item")
            cells = cells.with_columns(question=pl.lit(list(self.questions[: said.shape[1]])))
            cells = cells.explode("yes", "question", empty_as_null=False)
            text = pl.col("yes").replace_strict({True: "Yes", False: "No"})
            parts.append(cells.select("item", "question", text=text, probe=pl.lit("attribute")))
        empty = pl.DataFrame(schema={"question": pl.String, "variant": pl.String})
        return pl.concat([empty, *parts], how="diagonal").with_columns(model=pl.lit(model))


class OnPairs(Ordinary):
    """On pairs that were really drawn, whose people recur as they do there."""

    levels = (0, 0.25, 0.5, 0.75, 1)
    questions = read_questions(Probes())["id"].to_list()

    def __init__(self, pairs, seed):
        self.random, self.pairs, self.n = np.random.default_rng(seed), pairs, pairs.height
        self.same = pairs["same_identity"].to_numpy()
        people, images = (
            np.unique(pairs[f"{name}_a", f"{name}_b"].to_numpy().T, return_inverse=True)[1]
            for name in ("identity", "image")
        )
        (self.first, self.second), self.images = people.reshape(2, -1), images.reshape(2, -1)
        self.likeness = self.sight(2)

    def sight(self, d_prime, c=0, noise=None):
        """The odds of signal detection theory's observer."""
        noise = self.random.normal(size=self.n) if noise is None else noise
        return np.where(self.same, d_prime, -d_prime) / 2 - c + noise

    def attributes(self, sees):
        """Each is a trait of the person, seen through a photograph's own noise."""
        traits, noise = self.random.normal(size=(2, 2 * self.n, len(self.questions)))
        people = self.first, self.second
        return [
            sees * traits[p] + 1.5 * noise[i] > 0.5
            for p, i in zip(people, self.images, strict=True)
        ]


def agreement_of(attributes):
    return (attributes[0] == attributes[1]).mean(1)
