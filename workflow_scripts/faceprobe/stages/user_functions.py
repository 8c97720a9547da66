"""Loading the edits and metrics that a config names, to find a mistake in them early."""

from faceprobe.config.sections import Function
from faceprobe.config.study import Study
from faceprobe.core.user_code import load_function


def user_functions(study: Study) -> list[Function]:
    edits = (edit.custom for edit in study.edits.values() if edit.custom)
    return [*dict.fromkeys(edits), *study.scoring.metrics]


def require_user_functions(study: Study) -> None:
    for function in user_functions(study):
        load_function(function.file, function.name)
    if study.scoring.metrics:
        from faceprobe.analysis.metrics.custom import CustomMetrics  # scipy is slow to import.

        CustomMetrics(study.scoring.metrics)
