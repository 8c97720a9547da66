"""Simulated studies on the pairs that the default study draws from CelebA-HQ."""

import os
from functools import cache

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import faceprobe as api
from faceprobe.core.locations import WORKFLOW
from support.minds import dataset
from support.observers import OnPairs
from support.scorecards import (
    answers_of,
    quick_scorecard,
)

RUNS = int(os.environ.get("FACEPROBE_RUNS", "20"))


@cache
def default_pairs():
    return api.select_pairs(*dataset(), configfile=WORKFLOW / "config.yaml")


def ordinary(pairs):
    return pairs.filter(pl.col("setup").str.starts_with("Ordinary"))


def outcomes(observer, pairs=None, runs=RUNS):
    """A scorecard for each seed. `observer` gives its answers, and perhaps the edits' cosines."""
    pairs, cards = default_pairs() if pairs is None else pairs, []
    for seed in range(runs):
        given = observer(OnPairs(pairs, seed))
        answers, cosines = given if isinstance(given, tuple) else (given, None)
        cards.append(quick_scorecard(pairs, answers, cosines))
        if not seed:
            whole = api.score(pairs, answers, cosines=cosines, group_by=[]).scorecard
            assert_frame_equal(whole.filter(pl.col("model") != "Embedder"), cards[0])
    return cards


def share(cards, **wanted):
    """Of the studies in which the model `m` got all of these answers."""
    return np.mean([wanted.items() <= answers_of(card, "m").items() for card in cards])
