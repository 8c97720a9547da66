"""Logistic regression. scikit-learn's takes longer to import than a model's fits take in all."""

import numpy as np
from scipy.special import expit

from faceprobe.analysis.statistics.clusters import Values

MOST_STEPS, SMALLEST_STEP = 100, 1e-10


def fitted(features: Values, labels: Values, weights: Values, penalty: float = 0) -> Values:
    """Fits labels of 0 or 1 by Newton's method. Returns the intercept and then the coefficients.

    The penalty is on half the coefficients' sum of squares. Without one, the classes must overlap.
    """
    design = np.column_stack([np.ones(len(labels)), features])
    ridge = np.diag([0.0] + [penalty] * features.shape[1])

    def loss(coefficients: Values) -> float:
        log_odds = design @ coefficients
        return float(
            weights @ (np.logaddexp(0, log_odds) - labels * log_odds)
            + coefficients @ ridge @ coefficients / 2
        )

    coefficients = np.zeros(design.shape[1])
    for _ in range(MOST_STEPS):
        probability = expit(design @ coefficients)
        gradient = design.T @ (weights * (probability - labels)) + ridge @ coefficients
        hessian = design.T * (weights * probability * (1 - probability)) @ design + ridge
        step = np.linalg.solve(hessian, gradient)
        while loss(coefficients - step) > loss(coefficients) and np.abs(step).max() > SMALLEST_STEP:
            step /= 2
        coefficients -= step
        if np.abs(step).max() <= SMALLEST_STEP:
            break
    return coefficients
