"""What an imported file means is declared, and is held against what else the file shows."""

import json
import re

import numpy as np
import polars as pl
import pytest
import yaml

import faceprobe as api
from support.importing import FIELD, PAIRS, accuracy, saved, scored

NUMBERED = FIELD / "numbered-pairs.csv"
KEYS = {"columns": {"text": "key_resp.keys"}, "codes": {"s": "same", "d": "different"}}
LISTED = {"columns": {"item": "doc_id", "text": "filtered_resps"}}
TRUTH = PAIRS["same_identity"]
RIGHT = PAIRS.select("image_a", "image_b", response="same_identity")


def with_each_suggested_line(error, tmp_path, entry):
    """Yields the accuracy by each line of the message that runs as it stands."""
    for line in re.findall(r"^  - (.*)", str(error), re.M):
        try:
            yield accuracy(scored(tmp_path, pairs=NUMBERED, **entry | yaml.safe_load(line)), "x")
        except api.UserError:
            continue


@pytest.mark.parametrize(
    ("name", "entry", "cause"),
    [
        ("listed-texts.jsonl", LISTED, "has a list in row 1"),
        ("all-keys.csv", KEYS, "has a list in row 2"),
        ("batch.jsonl", {"columns": {"item": "custom_id"}}, "row 1: .* is a record"),
        ("survey-object.csv", {}, "row 2: .* is a record"),
        (
            "own-order.csv",
            {"columns": {"item": "idx", "text": "raw_text"}},
            "'y_true' contradicts the pairs in 4 of 8 rows",
        ),
        ("shuffled-options.csv", {"columns": {"item": "index", "text": "prediction"}}, "in a code"),
        (
            "shuffled-options.csv",
            {"columns": {"item": "index", "text": "prediction"}, "codes": {"a": "yes", "b": "no"}},
            "column 'a' shows that its options change",
        ),
        ("unnamed-observers.csv", {}, "who gave each answer"),
        ("unnamed-observers.csv", {"panel": True}, "who gave each answer"),
        ("wide.csv", {"panel": True}, "needs a row for each trial, so reshape"),
    ],
)
def test_a_file_is_refused_by_its_cause_and_with_no_line_that_guesses(tmp_path, name, entry, cause):
    with pytest.raises(api.UserError, match=cause) as error:
        scored(tmp_path, FIELD / name, NUMBERED, **entry)
    assert list(with_each_suggested_line(error.value, tmp_path, entry)) == []


@pytest.mark.parametrize(
    ("name", "entry", "expected"),
    [
        ("listed-texts.jsonl", LISTED | {"cells": "first"}, (1, 8)),
        ("all-keys.csv", KEYS | {"cells": "last"}, (1, 8)),
        ("all-keys.csv", KEYS | {"cells": "first"}, (0.5, 8)),
        ("unnamed-observers.csv", {"columns": {"model": "Participant Private ID"}}, (0.75, 32)),
        ("unnamed-observers.csv", {"columns": {"model": None}, "panel": True}, (0.75, 32)),
    ],
)
def test_its_entry_then_gives_the_right_value(tmp_path, name, entry, expected):
    assert accuracy(scored(tmp_path, FIELD / name, NUMBERED, **entry), "x") == expected


def test_lists_of_ratings_are_trials_in_any_format(tmp_path):
    lists = pl.Series([[4.0, 3.0, 2.0], [0.0, 3.0]] * 12)
    table = PAIRS.select("image_a", "image_b", rating=lists)
    table.write_parquet(tmp_path / "a.parquet")
    texts = table.with_columns(rating=pl.Series(list(map(json.dumps, lists.to_list()))))
    for file in tmp_path / "a.parquet", saved(tmp_path, texts):
        assert accuracy(scored(tmp_path, file, scale=[0, 4], cells="trials"), "x") == (3.5 / 5, 60)
    broken = saved(tmp_path, texts.with_columns(rating=pl.lit("[4. 3. 2.]")))
    with pytest.raises(api.UserError, match=r"row 2: .* is not a list of plain values"):
        scored(tmp_path, broken, scale=[0, 4], cells="trials")


def test_a_models_own_json_is_read_where_that_is_said(tmp_path):
    texts = RIGHT.with_columns(response=pl.format('{{"same_person": {}}}', "response"))
    assert accuracy(scored(tmp_path, saved(tmp_path, texts), cells="text"), "x") == (1, 24)


@pytest.mark.parametrize("header", ["Label", "ground truth", "corrAns"])
@pytest.mark.parametrize("words", [(1, 0), ("Same", "different"), ("match", "MISMATCH")])
def test_a_truth_column_must_agree_with_the_pairs(header, words):
    truth = pl.Series(header, [words[not same] for same in TRUTH])
    assert accuracy(api.score(PAIRS, RIGHT.with_columns(truth)), "answers") == (1, 24)
    with pytest.raises(api.UserError, match="contradicts the pairs in 24 of 24 rows"):
        api.score(PAIRS, RIGHT.with_columns(truth.reverse()))


def test_an_entry_names_its_truth_column_or_says_that_it_has_none(tmp_path):
    file = saved(tmp_path, RIGHT.with_columns(label=~TRUTH, kind=~TRUTH, note=pl.lit("fine")))
    assert accuracy(scored(tmp_path, file, columns={"truth": None}), "x") == (1, 24)
    with pytest.raises(api.UserError, match="contradicts"):
        scored(tmp_path, file, columns={"truth": "kind"})
    with pytest.raises(api.UserError, match="must say same or different"):
        scored(tmp_path, file, columns={"truth": "note"})


def test_ids_that_belong_to_other_images_are_refused():
    pairs = PAIRS.with_columns(pair_id=pl.int_range(24).cast(pl.String))
    with pytest.raises(api.UserError, match="images of another pair"):
        api.score(pairs, RIGHT.reverse().with_columns(pairs["pair_id"]))


def with_keys(swapped, trials=24, **shown):
    """Two observers who are always right. For the second, f may be "different"."""
    tables = []
    for number, observer in enumerate(["ann", "bob"]):
        keys = np.where(TRUTH ^ bool(number and swapped), "f", "j")
        more = {name: pl.lit(each[number * swapped]) for name, each in shown.items()}
        tables.append(RIGHT.with_columns(response=keys, observer=pl.lit(observer), **more))
    return pl.concat(each.head(trials) for each in tables)


@pytest.mark.parametrize(
    ("trials", "shown", "sign"),
    [
        (24, {}, "bob would be far below chance"),
        (4, {"same_key": "fj"}, "'same_key'"),
        (4, {"choices": ["Same | Different", "Different | Same"]}, "'choices'"),
    ],
)
def test_keys_that_change_by_observer_are_refused(tmp_path, trials, shown, sign):
    entry = {"codes": {"f": "same", "j": "different"}, "absent": "not_shown"}
    fixed = saved(tmp_path, with_keys(False, trials, **shown))
    assert accuracy(scored(tmp_path, fixed, **entry), "x") == (1, 2 * trials)
    with pytest.raises(api.UserError, match=f"one `codes` cannot read it.*{sign}"):
        scored(tmp_path, saved(tmp_path, with_keys(True, trials, **shown)), **entry)


def test_a_confidence_whose_scale_is_open_must_be_stated(tmp_path):
    levels = pl.Series([*[1, 2, 3, 4, 5] * 4, 1, 2, 3, 99])
    file = saved(tmp_path, RIGHT.with_columns(confidence=levels))
    with pytest.raises(api.UserError, match=r"(?s)from 1 to 99.*confidence_scale: SCALE"):
        scored(tmp_path, file)
    with pytest.raises(
        api.UserError, match="row 25: the confidence is '99', and must be from 1 to"
    ):
        scored(tmp_path, file, confidence_scale=[1, 5])
    file = saved(tmp_path, RIGHT.with_columns(confidence=levels.replace(99, None) * 4))
    found = scored(tmp_path, file, confidence_scale=[1, 20]).answers
    assert (found["confidence_level"].max(), found["confidence"].count()) == (20, 0)


def test_a_condition_that_is_the_kind_of_pair_is_told_how_to_be_ignored(tmp_path):
    kinds = pl.Series(np.where(TRUTH, "match", "mismatch"))
    file = saved(tmp_path, RIGHT.with_columns(condition=kinds))
    with pytest.raises(api.UserError, match=re.escape("columns: {condition: null}")):
        scored(tmp_path, file)
    assert accuracy(scored(tmp_path, file, columns={"condition": None}), "x") == (1, 24)


@pytest.mark.parametrize("header", ["observer", "model"])
@pytest.mark.parametrize("other", ["Ann\u00a0Lee", "Ann\u202fLee\u00a0", "Ann Lee\u200b"])
def test_a_no_break_space_makes_no_second_person(header, other):
    results = api.score(PAIRS, RIGHT.with_columns(pl.Series(header, ["Ann Lee", other] * 12)))
    assert results.per_pair["model", "observer"].unique().rows() == [("Ann Lee", None)]
