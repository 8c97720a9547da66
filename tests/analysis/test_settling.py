"""The unclear texts, and the user's word on them."""

from pathlib import Path

import polars as pl
import pytest

from support.answers import SCORE, score

TWINS, NARROW = "Twins, at most.", "=The nose is narrow."
SAID = {
    "m": [("Different", TWINS, [(NARROW, "Yes")]), ("Different", TWINS, []), ("Same", "No", [])]
}
WITH_READINGS = "--configfile", "s.yaml"


@pytest.fixture(autouse=True)
def config(faceprobe):
    Path("s.yaml").write_text("scoring: {readings: readings.csv}")


def verdicts():
    return pl.read_csv("out/per_pair.csv")["verdict"].to_list()


def test_the_unclear_texts_are_listed_and_a_filled_in_copy_settles_them(faceprobe):
    score(faceprobe, SAID)
    unclear = pl.read_csv("out/unclear.csv")
    assert unclear.rows() == [
        (TWINS, 2, "identity", None, None),
        (f"'{NARROW}", 1, "attribute", "q0", None),
    ]
    unclear.with_columns(reading=pl.Series(["No", "yes"])).write_csv("readings.csv")
    assert "m: 3 unclear answers were settled" in faceprobe(*SCORE, *WITH_READINGS)
    assert verdicts() == ["different"] * 3
    assert pl.read_csv("out/per_pair.csv")["agreement"][0] == 1
    assert not Path("out/unclear.csv").exists()
    assert pl.read_csv("out/settled.csv")["count", "reading"].rows() == [(2, "no"), (1, "yes")]

    Path("readings.csv").unlink()  # The report goes by what was scored.
    faceprobe("report", *SCORE[1:5], "--scores", "out")
    assert "We settled 3 answers that the rules left" in Path("out/report.html").read_text()


def test_a_reading_never_overrules_the_rules_and_one_that_settles_nothing_is_named(faceprobe):
    Path("readings.csv").write_text('Text;Reading\n twins,  AT most. ;same\nNo;yes\n"Hm";\n')
    assert "settle nothing, such as 'no'" in score(faceprobe, SAID, *WITH_READINGS)
    assert verdicts() == ["same", "same", "different"]


def test_a_verdict_answers_the_inverted_question_the_other_way(faceprobe):
    score(faceprobe, SAID)
    with Path("answers.csv").open("a") as file:
        file.write(f'm,inverted,p0,,"{TWINS}"\n')
    Path("readings.csv").write_text(f'text,reading\n"{TWINS}",different')
    faceprobe(*SCORE, *WITH_READINGS)
    settled = pl.read_csv("out/settled.csv")["probe", "reading"]
    assert settled.rows() == [("identity", "no"), ("inverted", "yes")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (f'"{TWINS}",nope,', "row 2: 'reading' is 'nope'. It must be yes, no, refusal"),
        (f'"{TWINS}",no,\n"{TWINS}",yes,identity', "as both no and yes"),
        (f'"{TWINS}",no,identiy', "no probe is 'identiy'"),
    ],
)
def test_a_mistake_in_the_readings_is_named(faceprobe, rows, message):
    score(faceprobe, SAID)
    Path("readings.csv").write_text(f"text,reading,probe\n{rows}")
    assert message in faceprobe(*SCORE, *WITH_READINGS, fails=True)


def test_readings_that_were_typed_into_the_results_are_not_written_over(faceprobe):
    score(faceprobe, SAID)
    Path("out/unclear.csv").write_text(typed := f'text,reading\n"{TWINS}",no')
    Path("s.yaml").write_text("scoring: {readings: out/unclear.csv}")
    assert "Move that file out of the results" in faceprobe(*SCORE, *WITH_READINGS, fails=True)
    assert Path("out/unclear.csv").read_text() == typed


def test_odds_that_an_earlier_release_took_at_another_word_are_dropped(faceprobe):
    wordy = "Do the noses match? No. Final answer: they are the same person"
    score(faceprobe, {"m": [("Same", wordy, []), ("Same", "No", [])]})
    answers = pl.read_csv("answers.csv").with_columns(log_odds=-6, yes_no_mass=0.9)
    answers.write_csv("answers.csv")
    faceprobe(*SCORE)
    found = pl.read_csv("out/per_pair.csv")["verdict", "log_odds"]
    assert found.rows() == [("same", None), ("different", -6)]
