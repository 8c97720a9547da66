"""The scorecard's false yeses, and its error on a real model's answers."""

import os
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import mannwhitneyu, norm

import faceprobe as api
from support.default_study import RUNS, default_pairs, ordinary
from support.minds import dataset
from support.observers import OnPairs
from support.scorecards import (
    any_yes,
    null_cards,
    quick_scorecard,
)

pytestmark = pytest.mark.samples


def among_forty_people():
    manifest, vectors = dataset()
    most = manifest["identity"].value_counts().sort("count", "identity")["identity"].tail(40)
    theirs = manifest["identity"].is_in(most.implode())
    given = manifest.filter(theirs), vectors[theirs.to_numpy()]
    return api.select_pairs(*given, per_setup=1, ordinary=300)


@pytest.mark.parametrize(
    ("pairs", "quartets"),
    [(default_pairs, 16), (default_pairs, 30), (default_pairs, 250), (among_forty_people, 150)],
)
def test_at_most_one_null_model_in_a_hundred_gets_a_yes(pairs, quartets):
    """The floor of independent pairs is dropped from 30 quartets on."""
    world, runs = OnPairs(ordinary(pairs()).head(4 * quartets), seed=0), RUNS * 20
    count = sum(map(any_yes, islice(null_cards(world), runs)))
    print(count, runs)
    assert count <= 0.01 * runs


def test_on_a_real_models_answers_the_error_is_that_of_resampling_quartets():
    folder = Path(os.environ["FACEPROBE_STUDY"])
    pairs = ordinary(pl.read_parquet(folder / "pairs.parquet"))
    answers = pl.read_parquet(folder / "answers.parquet").filter(
        pl.col("condition").is_null(), probe="identity"
    )
    sees = quick_scorecard(pairs, answers).row(0, named=True)
    error = (sees["ci_high"] - sees["ci_low"]) / 2 / norm.isf(0.005)
    odds = pairs.join(answers, left_on="pair_id", right_on="item", maintain_order="left")[
        "log_odds"
    ]
    quartets = odds.to_numpy().reshape(-1, 4)  # Two pairs of one person, and then two of two.
    drawn = np.random.default_rng(0).choice(quartets, (1000, len(quartets)))
    same, different = drawn[..., :2].reshape(1000, -1), drawn[..., 2:].reshape(1000, -1)
    resampled = (mannwhitneyu(same, different, axis=1).statistic / same.shape[1] ** 2).std()
    print(error, resampled)
    assert error == pytest.approx(resampled, rel=0.25)
