"""The attribute questions. The built-in 50 are model-written: the paper's are unpublished."""

from pathlib import Path

import polars as pl

from faceprobe.base.config import Probes
from faceprobe.base.limits import within
from faceprobe.base.schemas import QUESTIONS
from faceprobe.base.tables import read_table


def questions_file(settings: Probes) -> Path:
    return settings.questions or Path(__file__).with_name("questions.csv")


def read_questions(settings: Probes) -> pl.DataFrame:
    questions = read_table(questions_file(settings), QUESTIONS)
    within("questions", questions.height, questions_file(settings))
    return questions
