"""A user's own metric: a function gives each pair a value, and the metric is their mean."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.metric import Metric
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import Estimate, mean, proportion
from faceprobe.analysis.statistics.people import Values
from faceprobe.config.sections import Function
from faceprobe.core.errors import UserError
from faceprobe.core.user_code import load_function


class CustomMetrics:
    def __init__(self, functions: Sequence[Function]) -> None:
        names = [each.name for each in functions]
        if taken := [name for name in names if name in METRICS or names.count(name) > 1]:
            raise UserError(
                f"`scoring.metrics`: there is already a metric named {taken[0]!r}. "
                "Rename the function."
            )
        self.functions = {each: load_function(each.file, each.name) for each in functions}
        self.metrics = list(map(custom_metric, names))

    def values(self, per_pair: pl.DataFrame) -> dict[str, Values]:
        """By metric, a value for each of one model's rows of per_pair.csv."""
        return {
            named.name: _numbers(function(per_pair.clone()), per_pair.height, named)
            for named, function in self.functions.items()
        }


def custom_metric(name: str) -> Metric:
    def measure(responses: Responses) -> Estimate:
        values, people = responses.custom[name], responses.pairs.people
        is_a_rate = np.isin(values[~np.isnan(values)], [0, 1]).all()
        return (proportion if is_a_rate else mean)(values, people, Reason.NO_CUSTOM_VALUE)

    return Metric(name, name, "number", "custom", measure)


def _numbers(given: object, pairs: int, function: Function) -> Values:
    if isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim == 1):
        given = pl.Series(list(given), strict=False)
    if not isinstance(given, pl.Series) or len(given) != pairs:
        problem = f"gave a {type(given).__name__} that is not one value for each of {pairs:,} pairs"
    elif not (given.dtype.is_numeric() or given.dtype in (pl.Boolean, pl.Null)):
        problem = f"gave values of the type {given.dtype}"
    elif np.isinf(values := given.cast(pl.Float64).to_numpy()).any():
        problem = "gave an infinite value"
    else:
        return values
    raise UserError(
        f"The metric {function} {problem}. Return a Series, an array or a list with a number, "
        "true, false or null for each row."
    )
