"""What a metric is. Each is declared once, on the function that measures it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.statistics.intervals import Estimate

Unit = Literal["number", "percent", "p"]  # How it is shown. A percentage is stored from 0 to 1.
Measure = Callable[[Responses], Estimate | None]  # None where the study has no such metric.
AMeasure = TypeVar("AMeasure", bound=Measure)


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    unit: Unit
    table: str | None  # One of report/tables/evidence.yaml, or None to be in metrics.csv alone.
    measure: Measure
    of_attributes: bool = False  # Whether only a responder with attribute answers has it.
    within: str | None = None  # The two setups of a contrast, if it reads no other pairs.

    @property
    def percent(self) -> bool:
        return self.unit == "percent"

    @property
    def heading(self) -> str:
        return f"{self.label} (%)" if self.percent else self.label

    @property
    def in_text(self) -> str:
        """Its label within a sentence. A symbol keeps its case."""
        return self.label[0].lower() + self.label[1:] if self.label[1:2].islower() else self.label


class Metrics(list[Metric]):
    """A module's metrics, in the order of their rows."""

    def add(
        self,
        label: str,
        unit: Unit = "number",
        table: str | None = "further",
        of_attributes: bool = False,
        within: str | None = None,
    ) -> Callable[[AMeasure], AMeasure]:
        """The function's name is the metric's."""

        def declare(measure: AMeasure) -> AMeasure:
            name = measure.__name__
            self.append(Metric(name, label, unit, table, measure, of_attributes, within))
            return measure

        return declare
