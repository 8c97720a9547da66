from math import log

import polars as pl
import pytest

from faceprobe.inference.store import CHUNK
from faceprobe.probes.odds import with_odds
from faceprobe.probes.requests import REQUESTS


def stored(row, rating_scale=None):
    asked = {"probe": "identity", "rating_scale": rating_scale, "with_confidence": None}
    return pl.DataFrame([row | asked], CHUNK | REQUESTS)


def odds(tokens, log_yes, log_no, text=None):
    row = {"text": text or "".join(tokens), "tokens": tokens, "log_yes": log_yes, "log_no": log_no}
    return with_odds(stored(row))["p_yes", "log_odds", "yes_no_mass"].row(0)


@pytest.mark.parametrize(
    ("tokens", "index"),
    [
        (" Yes|.", 0),
        ("**|No|**", 1),
        ("No| they| are| not", 0),
        ("Answer|:| yes", 2),
        ("<answer>|Yes", 1),
        ("Yes|,| there| is| no| doubt", 0),
        ("No|.| No|se|s| differ|.", 0),
        ("<think>|yes|.|</think>|No", 4),
        ("Same hair?| Yes|.| Same nose?| No|.| Final answer:| Yes|.", 7),
        ("Glasses:| no|\n|Answer:| no|\n|Beard:| no", 4),
        ('{"same_person": "|no|"}', 1),
        ("Do the noses match?| No|.| Final answer:| they are the same person", None),
        ("Different people:| no", None),
        ("No|,| I cannot compare faces.", None),
        ("<think>|yes|.", None),
        ("There| is| no| doubt", None),
        ("No|se", None),
        ("Y|es", None),
        ("Yes|.| Actually|,| no|.", None),
    ],
)
def test_the_odds_are_those_of_the_token_that_decided(tokens, index):
    tokens = tokens.split("|")
    places = range(len(tokens))
    assert odds(tokens, [-1.0] * len(tokens), [-1.0 - place for place in places])[1] == index


def test_the_tokens_may_lack_the_reasoning():
    text = "<think>Yes? No.</think>Yes"
    assert odds(["<think></think>", "Yes"], [None, -1.0], [None, -3.0], text)[1] == 2
    assert odds([], [], [], text)[1] is None


def test_p_yes_is_relative_to_yes_and_no_alone():
    assert odds(["No"], [log(0.2)], [log(0.6)]) == pytest.approx((0.25, log(1 / 3), 0.8))


def test_log_odds_survive_where_the_probability_rounds_off():
    assert odds(["Yes"], [0.0], [-900.0])[:2] == (1.0, 900.0)
    assert odds(["No"], [-900.0], [0.0])[:2] == (0.0, -900.0)


def test_an_unreported_token_gives_missing_values():
    assert odds(["Yes"], [-0.1], [None]) == (None, None, None)


@pytest.mark.parametrize(
    ("tokens", "scale", "mean"),
    [
        (" |5|.", "1 to 7", 4.5),
        ("From| 1| to| 7|,| I say| 5|/|7", "1 to 7", 4.5),
        ("5", "1 to 10", None),  # A 1 might have gone on as 10.
        ("5|.|5", "1 to 7", None),
        ("five", "1 to 7", None),
    ],
)
def test_a_rating_is_the_mean_over_the_digits_of_its_scale(tokens, scale, mean):
    tokens = tokens.split("|")
    at_five = [log(0.5), None, None, log(0.1), None, log(0.3), None, None, None, log(0.1)]
    digits = [at_five if t.strip() == "5" else [0.0] * 10 for t in tokens if t.strip().isdigit()]
    row = {"text": "".join(tokens), "tokens": tokens, "log_digits": digits}
    found = with_odds(stored(row, scale))["mean_rating", "log_odds"].row(0)
    assert found == (mean and pytest.approx(mean), None)
