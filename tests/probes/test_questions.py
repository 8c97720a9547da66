import pytest

from faceprobe.config.probes import Probes
from faceprobe.core.errors import UserError
from faceprobe.probes.questions import read_questions


def read(tmp_path, *rows, last="celeba_attribute"):
    (tmp_path / "q.csv").write_text("\n".join([f"id,region,question,{last}", *rows]))
    return read_questions(Probes(questions=tmp_path / "q.csv"))


@pytest.mark.parametrize(
    ("row", "last"),
    [
        ("n,nose,Is the nose big, or wide?", "celeba_attribute"),
        ("n,nose,Is the nose big, or wide?,", "celeba_attribute"),
        ("n,nose,Is the nose big, wide", "celeba_attribute"),
        ("n,nose,Is the nose big, or wide?", "notes"),
    ],
)
def test_a_question_that_a_comma_cut_short_is_refused(tmp_path, row, last):
    with pytest.raises(UserError, match=r"question n ends at 'Is the nose big'.*double quotes"):
        read(tmp_path, row, last=last)


def test_whole_questions_pass_and_a_region_has_one_spelling(tmp_path):
    rows = ['a,nose,"Is it big, or wide?",', "b,NOSE,Big nose,Big Nose", "c,jaw,Is it square?,mine"]
    assert read(tmp_path, *rows)["region", "question"].rows() == [
        ("nose", "Is it big, or wide?"),
        ("nose", "Big nose"),
        ("jaw", "Is it square?"),
    ]


def test_a_pilot_asks_evenly_spaced_questions_and_no_more_than_there_are():
    every = read_questions(Probes())["id"].to_list()
    assert read_questions(Probes(question_count=5))["id"].to_list() == every[::10]
    assert read_questions(Probes(question_count=99))["id"].to_list() == every
