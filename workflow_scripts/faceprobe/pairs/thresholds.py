"""Where to cut a score, to tell one person from two."""

import numpy as np

from faceprobe.embedding.vectors import Floats


def best_threshold(same: Floats, different: Floats, balanced: bool = True) -> float | None:
    """The cut with the lowest sum of the two rates of error or, unless `balanced`, of their counts.

    It lies midway between two scores.
    """
    values = np.unique(np.concatenate([same, different]))
    if not (len(same) and len(different) and len(values) > 1):
        return None
    cuts = (values[:-1] + values[1:]) / 2
    misses, rejections = (np.searchsorted(np.sort(each), cuts) for each in (same, different))
    if balanced:
        misses, rejections = misses * len(different), rejections * len(same)
    return float(cuts[(misses - rejections).argmin()])
