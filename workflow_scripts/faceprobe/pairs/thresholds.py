"""Where to cut a score, to tell one person from two."""

import numpy as np

from faceprobe.embedding.vectors import Floats


def best_threshold(same: Floats, different: Floats) -> float | None:
    """The cut with the lowest sum of miss and false-alarm rates, midway between two scores."""
    values = np.unique(np.concatenate([same, different]))
    if not (len(same) and len(different) and len(values) > 1):
        return None
    cuts = (values[:-1] + values[1:]) / 2
    misses, rejections = (np.searchsorted(np.sort(each), cuts) for each in (same, different))
    return float(cuts[(misses * len(different) - rejections * len(same)).argmin()])
