from math import log

import polars as pl
import pytest

from faceprobe.inference.store import CHUNK
from faceprobe.probes.odds import with_odds


def odds(tokens, log_yes, log_no, text=None):
    row = {"text": text or "".join(tokens), "tokens": tokens, "log_yes": log_yes, "log_no": log_no}
    stored = pl.DataFrame([row], CHUNK).with_columns(probe=pl.lit("identity"))
    return with_odds(stored)["p_yes", "log_odds", "yes_no_mass"].row(0)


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
