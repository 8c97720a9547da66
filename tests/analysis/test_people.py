"""Resampling pairs by their people."""

import numpy as np
import pytest

from faceprobe.analysis.statistics import clusters
from faceprobe.analysis.statistics.intervals import mean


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
