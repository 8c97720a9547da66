from math import log

import pytest

from faceprobe.inference.probabilities import answer_token, probabilities


@pytest.mark.parametrize(
    ("tokens", "index"),
    [
        (" Yes|.", 0),
        ("**|No|**", 1),
        ("No| they| are| not", 0),
        ("Answer|:| yes", 2),
        ("<answer>|Yes", 1),
        ("Yes|,| there| is| no| doubt", 0),
        ("<think>|yes|.|</think>|No", 4),
        ("<think>|yes|.", None),
        ("There| is| no| doubt", None),
        ("No|se", None),
        ("Y|es", None),
        ("Yes|.| Actually|,| no|.", None),
    ],
)
def test_the_answers_token(tokens, index):
    assert answer_token(tokens.split("|")) == index


def test_p_yes_is_relative_to_yes_and_no_alone():
    assert probabilities(["No"], [log(0.2)], [log(0.6)]) == pytest.approx((0.25, log(1 / 3), 0.8))


def test_log_odds_survive_where_the_probability_rounds_off():
    assert probabilities(["Yes"], [0.0], [-900.0])[:2] == (1.0, 900.0)
    assert probabilities(["No"], [-900.0], [0.0])[:2] == (0.0, -900.0)


def test_an_unreported_token_gives_missing_values():
    assert probabilities(["Yes"], [-0.1], [None]) == (None, None, None)
