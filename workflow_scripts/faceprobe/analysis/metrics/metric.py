"""What a metric is. Each is declared once, on the function that measures it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.statistics.intervals import Estimate

Unit = Literal["number", "percent", "p"]  # How it is shown. A percentage is stored from 0 to 1.
Measure = Callable[[Responses], Estimate | None]  # It gives None if the study has no such metric.
AMeasure = TypeVar("AMeasure", bound=Measure)


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    unit: Unit
    table: str | None  # The table of report/tables/controls.py that takes it as a column, if any.
    measure: Measure
    of_attributes: bool = False  # Whether only a responder with attribute answers has it.

    @property
    def percent(self) -> bool:
        return self.unit == "percent"

    @property
    def heading(self) -> str:
        return f"{self.label} (%)" if self.percent else self.label

    @property
    def in_text(self) -> str:
        """Returns the label as it is written within a sentence. A symbol keeps its case."""
        is_a_word = self.label[1:2].islower()
        return self.label[0].lower() + self.label[1:] if is_a_word else self.label


class Metrics(list[Metric]):
    """A module's metrics, in the order of their rows."""

    def add(
        self,
        label: str,
        unit: Unit = "number",
        table: str | None = "further",
        of_attributes: bool = False,
    ) -> Callable[[AMeasure], AMeasure]:
        """Returns a decorator that registers a function as a metric, under the function's name."""

        def declare(measure: AMeasure) -> AMeasure:
            name = measure.__name__
            self.append(Metric(name, label, unit, table, measure, of_attributes))
            return measure

        return declare
