"""All built-in metrics by name, those that each table gives, and a user's own metrics."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics import (
    calibration,
    coherence,
    controls,
    detection,
    paper,
    perception,
    verification,
)
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.clusters import Values
from faceprobe.analysis.statistics.intervals import Estimate, mean, proportion
from faceprobe.config.sections import Function
from faceprobe.core.errors import UserError
from faceprobe.core.user_code import load_function

# The order of these modules, and of the metrics in each, is that of the rows of metrics.csv.
METRICS = {
    metric.name: metric
    for module in (paper, detection, calibration, verification, perception, coherence, controls)
    for metric in module.METRICS
}
BASIC = [
    *("accuracy", "answered", "accuracy_mean_of_setups"),
    *("hit_rate", "false_alarm_rate", "d_prime", "criterion", "auc"),
]
OF_BENCHMARKS = [metric.name for metric in verification.METRICS]
OF_THE_EMBEDDER = [*BASIC, "equal_error_rate", *OF_BENCHMARKS]
OF_A_GROUP = [*OF_THE_EMBEDDER, "agreement", "coherence", "incoherent"]
OF_VERDICTS = [
    *BASIC,
    *(metric.name for metric in detection.METRICS + calibration.METRICS if metric.name != "auc"),
]
UNDER_A_CONDITION = [name for name in METRICS if name not in OF_BENCHMARKS]


class CustomMetrics:
    """A user's own metrics: a function gives each pair a value, and the metric is their mean."""

    def __init__(self, functions: Sequence[Function]) -> None:
        names = [function.name for function in functions]
        if taken := [name for name in names if name in METRICS or names.count(name) > 1]:
            raise UserError(
                f"`scoring.metrics`: there is already a metric named {taken[0]!r}. "
                "Rename the function."
            )
        self.functions = {entry: load_function(entry.file, entry.name) for entry in functions}
        self.metrics = [custom_metric(name) for name in names]

    def values(self, per_pair: pl.DataFrame) -> dict[str, Values]:
        """Calls each function on one model's rows of per_pair.csv, and returns values by metric."""
        return {
            entry.name: _checked_values(function(per_pair.clone()), per_pair.height, entry)
            for entry, function in self.functions.items()
        }


def custom_metric(name: str) -> Metric:
    """Returns the metric that averages a user's values: as a rate, if they are all 0 or 1."""

    def measure(responses: Responses) -> Estimate:
        values = responses.custom[name]
        if np.isin(values[~np.isnan(values)], [0, 1]).all():
            return proportion(values, responses.pairs.people, Reason.NO_CUSTOM_VALUE)
        return mean(values, responses.pairs.people, Reason.NO_CUSTOM_VALUE)

    return Metric(name, name, "number", "custom", measure)


def _checked_values(result: object, pairs: int, function: Function) -> Values:
    """Turns what a user's function returned into a float for each pair, or says what is wrong."""
    if isinstance(result, list | tuple) or (isinstance(result, np.ndarray) and result.ndim == 1):
        result = pl.Series(list(result), strict=False)
    if not isinstance(result, pl.Series) or len(result) != pairs:
        kind = type(result).__name__
        problem = f"gave a {kind} that is not one value for each of {pairs:,} pairs"
    elif not (result.dtype.is_numeric() or result.dtype in (pl.Boolean, pl.Null)):
        problem = f"gave values of the type {result.dtype}"
    elif np.isinf(values := result.cast(pl.Float64).to_numpy()).any():
        problem = "gave an infinite value"
    else:
        return values
    raise UserError(
        f"The metric {function} {problem}. Return a Series, an array or a list with a number, "
        "true, false or null for each row."
    )
