"""The config's sections on how answers are scored and reported."""

from typing import Annotated

from faceprobe.config.imported import Absent
from faceprobe.config.sections import (
    Function,
    Listed,
    Proportion,
    Section,
    UserPath,
)


class Calibration(Section):
    same: Proportion = 0.05
    """τ_s becomes this quantile of agreement among pairs of one person."""
    different: Proportion = 0.95
    """τ_d becomes this quantile of agreement among pairs of two people."""


class Scoring(Section):
    tau_same: Proportion = 0.80
    """The paper's τ_s. "Same" is coherent at this agreement or more."""
    tau_different: Proportion = 0.88
    """The paper's τ_d. "Different" is coherent at this agreement or less."""
    calibration: Calibration | None = None
    """Set this to get [calibrated coherence](metrics.md#is-coherence-above-chance). `{}` uses the
    two defaults below."""
    group_by: list[str] | None = None
    """Columns of the manifest or the pairs to give results by, in place of the matched ones."""
    readings: UserPath | None = None
    """A table that says [how to read unclear answers](reading.md#settling-unclear-answers)."""
    absent: Absent | None = None
    """How to count a pair that [has no answer](sharing.md#absent-answers). If only a few pairs have
    none, the default is `wrong`."""
    metrics: Annotated[list[Function], Listed] = []
    """[Your own metrics](extending.md#a-metric-of-your-own), each as `FILE:FUNCTION`."""


class Report(Section):
    faces: bool = True
    """`false` leaves every face out of the report, its figures and the contact sheet."""
