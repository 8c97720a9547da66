"""The attribute questions. The built-in 50 are model-written: the paper's are unpublished."""

from pathlib import Path

import polars as pl

from faceprobe.config.models import Layout
from faceprobe.config.study import Probes
from faceprobe.core.limits import within
from faceprobe.probes.wording import Wording
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import QUESTIONS


def questions_file(settings: Probes) -> Path:
    return settings.questions or Path(__file__).with_name("questions.csv")


def read_questions(settings: Probes) -> pl.DataFrame:
    questions = read_table(questions_file(settings), QUESTIONS)
    within("questions", questions.height, questions_file(settings))
    return questions


def read_wording(settings: Probes, layout: Layout = "separate") -> Wording:
    return Wording(settings, layout, dict(read_questions(settings)["id", "question"].rows()))
