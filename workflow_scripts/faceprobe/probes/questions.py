"""The attribute questions. The built-in 50 are model-written: the paper's are unpublished."""

from pathlib import Path

import polars as pl

from faceprobe.config.models import Layout
from faceprobe.config.probes import Probes
from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.probes.prompts import Wording
from faceprobe.tables.columns import as_first_spelled
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import QUESTIONS, column_name

CELEBA_ATTRIBUTES = """
    5_o_clock_shadow arched_eyebrows attractive bags_under_eyes bald bangs big_lips big_nose
    black_hair blond_hair blurry brown_hair bushy_eyebrows chubby double_chin eyeglasses goatee
    gray_hair heavy_makeup high_cheekbones male mouth_slightly_open mustache narrow_eyes no_beard
    oval_face pale_skin pointy_nose receding_hairline rosy_cheeks sideburns smiling straight_hair
    wavy_hair wearing_earrings wearing_hat wearing_lipstick wearing_necklace wearing_necktie young
"""
SENTENCE_ENDS = ("?", ".", "\uff1f")


def questions_file(probes: Probes) -> Path:
    return probes.questions or Path(__file__).with_name("questions.csv")


def read_questions(probes: Probes) -> pl.DataFrame:
    """Returns the attribute questions: all, or `question_count` evenly spaced ones."""
    questions = read_table(questions_file(probes), QUESTIONS)
    within("questions", questions.height, questions_file(probes))
    _require_whole_questions(questions, questions_file(probes))
    count = min(probes.question_count or questions.height, questions.height)
    questions = questions[[index * questions.height // count for index in range(count)]]
    return questions.with_columns(as_first_spelled("region"))


def _require_whole_questions(questions: pl.DataFrame, path: Path) -> None:
    """Raises a UserError if an unquoted comma seems to have cut a question in two.

    The question's tail then lands in the next column, where no other check would notice it.
    """
    for row in questions.iter_rows(named=True):
        question = row.pop("question")
        attribute = row["celeba_attribute"] or ""
        tails = []
        if not question.endswith(SENTENCE_ENDS):
            other_cells = [cell for cell in row.values() if isinstance(cell, str)]
            tails += [cell for cell in other_cells if cell.endswith(SENTENCE_ENDS)]
            if attribute and column_name(attribute) not in CELEBA_ATTRIBUTES.split():
                tails.append(attribute)
        if attribute.endswith(SENTENCE_ENDS):
            tails.append(attribute)
        if tails:
            raise UserError(
                f"{path}: the question {row['id']} ends at {question!r}, and {tails[0]!r} is in "
                "another column. Put double quotes around a question that holds a comma, and end "
                "it with a question mark."
            )


def read_wording(probes: Probes, layout: Layout = "separate") -> Wording:
    """Returns the study's wording for a layout, with its attribute questions if they are on."""
    questions = read_questions(probes)["id", "question"].rows() if probes.attributes else []
    return Wording(probes, layout, dict(questions))
