"""The attribute questions. The built-in 50 are model-written: the paper's are unpublished."""

from pathlib import Path

import polars as pl

from faceprobe.config.models import Layout
from faceprobe.config.probes import Probes
from faceprobe.core.errors import UserError
from faceprobe.core.limits import within
from faceprobe.probes.wording import Wording
from faceprobe.tables.reader import read_table
from faceprobe.tables.schemas import QUESTIONS, column_name
from faceprobe.tables.spellings import as_first_spelled

CELEBA_ATTRIBUTES = """
    5_o_clock_shadow arched_eyebrows attractive bags_under_eyes bald bangs big_lips big_nose
    black_hair blond_hair blurry brown_hair bushy_eyebrows chubby double_chin eyeglasses goatee
    gray_hair heavy_makeup high_cheekbones male mouth_slightly_open mustache narrow_eyes no_beard
    oval_face pale_skin pointy_nose receding_hairline rosy_cheeks sideburns smiling straight_hair
    wavy_hair wearing_earrings wearing_hat wearing_lipstick wearing_necklace wearing_necktie young
"""
SENTENCE_ENDS = ("?", ".", "\uff1f")


def questions_file(settings: Probes) -> Path:
    return settings.questions or Path(__file__).with_name("questions.csv")


def read_questions(settings: Probes) -> pl.DataFrame:
    questions = read_table(questions_file(settings), QUESTIONS)
    within("questions", questions.height, questions_file(settings))
    _require_whole_questions(questions, questions_file(settings))
    count = min(settings.question_count or questions.height, questions.height)
    questions = questions[[place * questions.height // count for place in range(count)]]
    return questions.with_columns(as_first_spelled("region"))


def _require_whole_questions(questions: pl.DataFrame, path: Path) -> None:
    """An unquoted comma puts a question's tail into the next column, where it would pass."""
    for row in questions.iter_rows(named=True):
        question, attribute = row.pop("question"), row["celeba_attribute"] or ""
        others = [cell for cell in row.values() if isinstance(cell, str)]
        is_whole = question.endswith(SENTENCE_ENDS)
        tails = [] if is_whole else [cell for cell in others if cell.endswith(SENTENCE_ENDS)]
        if attribute.endswith(SENTENCE_ENDS) or not (is_whole or _is_celebas(attribute)):
            tails.append(attribute)
        if tails:
            raise UserError(
                f"{path}: the question {row['id']} ends at {question!r}, and {tails[0]!r} is in "
                "another column. Put double quotes around a question that holds a comma, and end "
                "it with a question mark."
            )


def _is_celebas(attribute: str) -> bool:
    return not attribute or column_name(attribute) in CELEBA_ATTRIBUTES.split()


def read_wording(settings: Probes, layout: Layout = "separate") -> Wording:
    questions = read_questions(settings)["id", "question"].rows() if settings.attributes else []
    return Wording(settings, layout, dict(questions))
