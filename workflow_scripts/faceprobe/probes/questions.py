"""The attribute questions. The built-in 50 are model-written: the paper's are unpublished."""

from pathlib import Path

from faceprobe.base.config import Probes


def questions_file(settings: Probes) -> Path:
    return settings.questions or Path(__file__).with_name("questions.csv")
