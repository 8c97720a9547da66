"""All built-in metrics by name, and those that each table gives."""

from faceprobe.analysis.metrics import (
    calibration,
    chance,
    controls,
    detection,
    gap,
    paper,
    perception,
    verification,
)

METRICS = {
    metric.name: metric
    for module in (paper, detection, calibration, verification, perception, chance, gap, controls)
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
    *(m.name for m in detection.METRICS + calibration.METRICS if m.name != "auc"),
]
UNDER_A_CONDITION = [name for name in METRICS if name not in OF_BENCHMARKS]
