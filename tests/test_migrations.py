"""What earlier releases stored. test_releases.py opens their real files."""

import json
from pathlib import Path

import polars as pl

import faceprobe as api
from faceprobe.migrations.tables import with_ties
from support.answers import score

SAID = {"m": [("Same", "Yes", 45), ("Diff", "No", 30)]}


def test_only_answers_with_no_record_of_a_tie_get_one_from_their_odds():
    answers = pl.DataFrame({"tied": [None, None, False], "log_odds": [0.03, -0.04, 0.0]})
    assert with_ties(answers)["tied"].to_list() == [True, False, False]


def test_odds_that_were_taken_at_another_word_are_dropped_and_those_from_elsewhere_kept():
    pairs = pl.DataFrame(
        {"pair_id": [*"xyz"], "image_a": [*"abc"], "image_b": [*"def"], "same_identity": True}
    )
    texts = ["Yes.", "They are the same person, with no doubt.", "They are the same person."]
    answers = pl.DataFrame(
        {"item": [*"xyz"], "text": texts, "log_odds": 2.0, "yes_no_mass": [0.9, 0.9, None]}
    )
    assert api.score(pairs, answers).per_pair["log_odds"].to_list() == [2, None, 2]


def test_the_first_releases_scores_open_and_are_not_reported_by_todays_measures(faceprobe):
    score(faceprobe, SAID)
    path = Path("out/provenance.json")
    record = json.loads(path.read_text())
    del record["digests"], record["warnings_by_model"], record["cautions"]
    record["config"] |= {"dataset": {"kind": "celebamask-hq"}}
    path.write_text(json.dumps(record))
    for table in "scorecard", "conditions", "settled":
        Path(f"out/{table}.csv").unlink(missing_ok=True)
    given = "--pairs", "pairs.csv", "--answers", "answers.csv", "--scores", "out"
    assert "An earlier release scored out" in faceprobe("report", *given, fails=True)
    assert api.load("out").provenance == record
