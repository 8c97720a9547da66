"""Scorecards for simulations, which need many of them and none of the other tables."""

from dataclasses import replace

import numpy as np
import polars as pl

from faceprobe.analysis.all_models import ranked, ranking
from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.reader import read_answers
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
    return ranked(pl.concat(cards), ranking(pl.concat(cards), models, design.pairs))


def answers_of(scorecard, model):
    """By question, and with its `conclusion`."""
    rows = scorecard.filter(model=model)
    return dict(rows["question", "answer"].rows()) | {"conclusion": rows["conclusion"][0]}


def pair_set(table):
    return PairSet(read_pairs(Frame("", table)))


def verdicts_of(odds, refused=False, lost=False):
    """The `lost` ones have a verdict and no odds."""
    said = np.where(refused, np.nan, odds > 0)
    return Verdicts(np.ones(len(odds), bool), said, np.where(refused | lost, np.nan, odds))


def card_of(pairs, verdicts, attributes=None, face_only=None):
    """By question, straight from arrays."""
    first, second = np.array(attributes or np.zeros((2, len(pairs.rows), 0)), float)
    plain = Responses(pairs, verdicts, list(map(str, range(first.shape[1]))), first, second)
    rows = card(pairs, plain, face_only and replace(plain, identity=face_only))
    return {row["question"]: row for row in rows}


def null_cards(world):
    """For one model with no effect after another, each with its own mix of hazards.

    Its verdicts and answers share a nuisance of the photographs. It leans on single images and on
    people, and all of that is heavy-tailed. Half of them refuse when wrong, and lose sure odds.
    """
    pairs, random = pair_set(world.pairs), world.random
    images = np.unique(world.pairs["image_a", "image_b"].to_numpy().T, return_inverse=True)[1]
    a, b = images.reshape(2, -1)

    def verdicts(nuisance, faults):
        distance = np.linalg.norm(nuisance[a] - nuisance[b], axis=1)
        left, right = random.standard_t(3, (2, len(nuisance)))
        parts = [np.median(distance) - distance, left[a] + right[b], world.noise()]
        odds = random.dirichlet([0.5] * 4) @ [*parts, random.standard_t(3, world.n)]
        refused = faults & ((odds > 0) != world.same) & (random.random(world.n) < 0.04)
        return verdicts_of(odds, refused, faults & (np.abs(odds) > 2 * odds.std()))

    while True:
        nuisance, faults = random.standard_t(4, (images.max() + 1, 4)), random.random() < 0.5
        said = nuisance @ random.normal(size=(4, 12)) + random.normal(1, 1, (len(nuisance), 12)) > 0
        plain, face_only = verdicts(nuisance, faults), verdicts(nuisance, faults)
        yield card_of(pairs, plain, [said[a], said[b]], face_only)


def any_yes(rows):
    return any(row["answer"] == "yes" for row in rows.values())
