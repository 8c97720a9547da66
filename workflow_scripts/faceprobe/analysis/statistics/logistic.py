"""Logistic regression. scikit-learn's takes longer to import than a model's fits take in all."""

import numpy as np
from scipy.special import expit

from faceprobe.analysis.statistics.people import Values

MOST_STEPS, SMALLEST_STEP = 100, 1e-10


def fitted(features: Values, labels: Values, weights: Values, penalty: float = 0) -> Values:
    """The intercept and then the coefficients, by Newton's method. The labels are 0 or 1.

    The penalty is on half the coefficients' sum of squares. Without one, the classes must overlap.
    """
    design = np.column_stack([np.ones(len(labels)), features])
    ridge = np.diag([0.0] + [penalty] * features.shape[1])

    def loss(fit: Values) -> float:
        odds = design @ fit
        return float(weights @ (np.logaddexp(0, odds) - labels * odds) + fit @ ridge @ fit / 2)

    fit = np.zeros(design.shape[1])
    for _ in range(MOST_STEPS):
        chance = expit(design @ fit)
        gradient = design.T @ (weights * (chance - labels)) + ridge @ fit
        curvature = design.T * (weights * chance * (1 - chance)) @ design + ridge
        step = np.linalg.solve(curvature, gradient)
        while loss(fit - step) > loss(fit) and np.abs(step).max() > SMALLEST_STEP:
            step /= 2
        fit -= step
        if np.abs(step).max() <= SMALLEST_STEP:
            break
    return fit
