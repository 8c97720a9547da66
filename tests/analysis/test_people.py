"""Resampling pairs by their people."""

import numpy as np
import polars as pl
import pytest

import faceprobe as api
from faceprobe.analysis.statistics import clusters
from faceprobe.analysis.statistics.intervals import mean
from support.observers import Ordinary


@pytest.mark.parametrize("count", [20, 5000], ids=["one cluster", "many clusters"])
def test_a_study_too_large_to_resample_at_once_gets_the_same_interval(count, monkeypatch):
    random = np.random.default_rng(1)
    first, second = random.integers(count, size=(2, 300))
    truth = random.random(300) < 0.5
    scores = truth + random.normal(size=300)

    def interval():
        return mean(scores, clusters.Clusters(first, second), None)[:3]

    at_once = interval()
    monkeypatch.setattr(clusters, "MOST_WEIGHTS", 7000)
    assert interval() == pytest.approx(at_once, abs=1e-12)
    assert clusters.Clusters(first, second).resampled(lambda rows: [rows.size]).max() <= 7000


def test_a_panels_fitted_threshold_does_not_depend_on_its_observers_ids():
    """One cluster has most of the pairs, so the folds are dealt pair by pair."""
    world = Ordinary(100, seed=0, people=100)
    trials = [world.answers("people", world.likeness + world.noise()) for _ in range(3)]

    def fitted(ids):
        named = (each.with_columns(observer=pl.lit(n)) for each, n in zip(trials, ids, strict=True))
        metrics = api.score(world.pairs, pl.concat(named)).metrics
        row = metrics.filter(model="people", setup="All", metric="accuracy_at_fitted_threshold")
        return row["value"].item()

    assert 0.5 < fitted("abc") == fitted("cab") == fitted("bca")
