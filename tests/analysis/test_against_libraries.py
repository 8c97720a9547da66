"""What scoring computes itself to start sooner, against the libraries that it would import."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from statsmodels.stats.multitest import multipletests

from faceprobe.analysis.comparisons.models import holm
from faceprobe.analysis.statistics import logistic, roc


@pytest.mark.parametrize(("columns", "penalty", "steepness"), [(1, 0, 1), (1, 0, 40), (50, 10, 40)])
def test_the_logistic_regression_is_scikit_learns(columns, penalty, steepness):
    random = np.random.default_rng(0)
    features, weights = random.normal(size=(400, columns)), random.uniform(0.5, 2, 400)
    labels = steepness * features[:, 0] + 0.5 + random.logistic(size=400) > 0
    reference = LogisticRegression(
        C=1 / penalty if penalty else np.inf, solver="newton-cholesky", tol=1e-12
    )
    reference.fit(features, labels, weights)
    found = logistic.fitted(features, labels.astype(float), weights, penalty)
    assert found == pytest.approx([*reference.intercept_, *reference.coef_[0]], rel=1e-5, abs=1e-7)


def test_holms_correction_is_that_of_statsmodels():
    p_values = (np.random.default_rng(0).random(40) ** 4).round(3).tolist()
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
    assert holm([]) == []


def test_the_roc_curve_is_scikit_learns():
    random = np.random.default_rng(0)
    truth = random.random(200) < 0.3
    scores = (truth + random.normal(size=200)).round(1)
    expected = roc_curve(truth, scores, drop_intermediate=False)[:2]
    np.testing.assert_allclose(roc.curve(scores, truth), expected)
