"""Scorecards for simulations, which need many of them and none of the other tables."""

from dataclasses import replace

import numpy as np
import polars as pl

from faceprobe.analysis.all_models import ranked
from faceprobe.analysis.answers.loading import read_answers
from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses, Verdicts
from faceprobe.analysis.design import Design, as_table
from faceprobe.analysis.metrics.transplants import effects
from faceprobe.analysis.scorecard.card import card
from faceprobe.config.study import Study
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.tables.reader import Frame


def quick_scorecard(pairs, answers, cosines=None):
    design = Design(
        Frame("", pairs), None, Study(), None if cosines is None else Frame("", cosines)
    )
    given, models, cards = read_answers([Frame("", answers)], design.pairs.table), {}, []
    for model, readings in given.readings.items():
        models[model] = design.responses(readings)
        edited = given.conditioned.get((model, "face_only"))
        face_only = None if edited is None else design.responses(edited)
        found = effects(design.pairs.table, readings, design.questions, design.transplant_sizes)
        rows = card(design.pairs, models[model], face_only, found)
        cards.append(as_table("scorecard", rows, model=model))
    return ranked(pl.concat(cards), models, design.pairs)


def answers_of(scorecard, model):
    """By question, and with its `conclusion`."""
    rows = scorecard.filter(model=model)
    return dict(rows["question", "answer"].rows()) | {"conclusion": rows["conclusion"][0]}


def null_gets_a_yes(world, faults):
    """For one model with no effect after another. Half of each one's noise is its people's.

    With `faults` it refuses some of its wrong verdicts, and loses its surest odds.
    """
    pairs = PairSet(read_pairs(Frame("", world.pairs)))

    def verdicts():
        odds = world.noise()
        refused = faults & ((odds > 0) != world.same) & (world.random.random(world.n) < 0.01)
        lost = refused | (faults & (np.abs(odds) > 1.5))
        asked = np.ones(world.n, bool)
        return Verdicts(asked, np.where(refused, np.nan, odds > 0), np.where(lost, np.nan, odds))

    while True:
        first, second = (said[:, :12].astype(float) for said in world.attributes(sees=False))
        plain = Responses(pairs, verdicts(), world.questions[:12], first, second)
        rows = card(pairs, plain, replace(plain, identity=verdicts()))
        yield any(row["answer"] == "yes" for row in rows)
