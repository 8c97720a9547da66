"""A simple detector of seams, which knows where a face was edited and nothing of how."""

import numpy as np
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def seam_features(original, edited):
    """Edges and noise along the edit's border, and the steps of colour and detail across it."""
    changed = ndimage.binary_fill_holes(np.abs(edited - original).max(2) > 2)
    region = ndimage.binary_closing(changed, iterations=3)
    depth = ndimage.distance_transform_edt(region) - ndimage.distance_transform_edt(~region)
    outer, border, inner = (np.abs(depth - middle) <= 2 for middle in (-3, 2, 7))
    grey = edited.mean(2)
    edges, noise = ndimage.gaussian_gradient_magnitude(grey, 1), np.abs(ndimage.laplace(grey))
    inner = inner if inner.any() else border
    step = edited[inner].mean(0) - edited[outer].mean(0)
    ratios = [
        (x[at].mean() + 0.1) / (x[outer].mean() + 0.1)
        for x in (edges, noise)
        for at in (border, inner)
    ]
    return [*np.log(ratios), *np.abs(step), abs(step[0] - step[2])]


def detector_auc(features, labels, people):
    model = make_pipeline(StandardScaler(), LogisticRegression())
    options = {"groups": people, "cv": GroupKFold(5), "method": "decision_function"}
    return roc_auc_score(labels, cross_val_predict(model, np.array(features), labels, **options))
