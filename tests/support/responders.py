"""Simulated models whose behaviour is known, as tables for `faceprobe score`."""

import numpy as np
import polars as pl
from scipy.special import expit

from faceprobe.config.probes import Probes
from faceprobe.probes.questions import read_questions

SIMILARITY = {"SameDiff": 0.4, "SameSim": 1.6, "DiffSim": -0.4, "DiffDiff": -1.6}
QUESTIONS = read_questions(Probes())["id"].to_list()
LEVELS = [0, 0.5, 1]
COLUMNS = ["model", "probe", "item", "question", "variant", "text", "log_odds"]


class World:
    """Pairs, each with a similarity that a seeing model perceives."""

    def __init__(self, per_setup=100, seed=0):
        self.random = np.random.default_rng(seed)
        setups = np.repeat(list(SIMILARITY), per_setup)
        self.n = len(setups)
        self.similarity = np.array([SIMILARITY[s] for s in setups]) + self.random.normal(
            size=self.n
        )
        self.same = np.char.startswith(setups, "Same")
        names = {
            column: [f"{letter}{i}" for i in range(self.n)]
            for column, letter in {"pair_id": "p", "image_a": "a", "image_b": "b"}.items()
        }
        self.pairs = pl.DataFrame(names | {"setup": setups, "same_identity": self.same})
        self.base_rates = self.random.beta(0.4, 0.6, len(QUESTIONS))

    def noise(self):
        return self.random.normal(size=self.n)

    def attributes(self, sees):
        """A seeing model repeats its first answer the more often, the more alike the faces are."""
        first, fresh = self.random.random((2, self.n, len(QUESTIONS))) < self.base_rates
        repeats = self.random.random(first.shape) < sees * expit(self.similarity)[:, None]
        return first, np.where(repeats, first, fresh)

    def answers(self, model, attributes, odds, reads=0.0, complies=0.0, controls=None):
        """An agreement moves it by `complies`, and by `reads` more if it is of the faces."""

        def verdicts(probe, variant, values):
            return [
                (model, probe, f"p{i}", None, variant, "Yes." if value > 0 else "No.", value)
                for i, value in enumerate(values.tolist())
            ]

        rows = verdicts("identity", None, odds)
        for probe, values in (controls or {}).items():
            rows += verdicts(probe, None, values)
        for arm, slope in {"graded": reads + complies, "irrelevant": complies}.items():
            for level in LEVELS:
                rows += verdicts(
                    "intervention", f"{arm}:{level}", odds + slope * level + self.noise()
                )
        for side, said in zip("ab", attributes, strict=True):
            rows += [
                (model, "attribute", f"{side}{i}", question, None, "Yes" if yes else "No", None)
                for i, row in enumerate(said.tolist())
                for question, yes in zip(QUESTIONS, row, strict=True)
            ]
        kinds = dict.fromkeys(COLUMNS, pl.String) | {"log_odds": pl.Float64}
        return pl.DataFrame(rows, kinds, orient="row")


def responders(world):
    never = np.zeros((2, world.n, len(QUESTIONS)), bool)
    seen = world.attributes(sees=True)
    agreement = (seen[0] == seen[1]).mean(1)
    perceived = world.similarity + 0.5 * world.noise()
    no = np.full(world.n, -5.0)
    return pl.concat(
        [
            world.answers("always no", never, no, controls={"inverted": no}),
            world.answers("coin", world.random.random(never.shape) < 0.5, world.noise()),
            world.answers("blind", world.attributes(sees=False), world.noise() - 0.5, complies=3),
            world.answers("biased", seen, perceived - 9, controls={"inverted": 9 - perceived}),
            world.answers("reader", seen, 30 * (agreement - 0.87), reads=30),
            world.answers(
                "parallel", seen, perceived, controls={"inverted": -perceived, "swapped": perceived}
            ),
            world.answers("ignorant", seen, world.noise()),
        ]
    )
