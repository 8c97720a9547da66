"""The self-test's false alarms, on an engine whose odds are written down, and its advice."""

import math

import numpy as np
import pytest

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import Answer
from faceprobe.inference.pictures import textured
from faceprobe.inference.self_test import self_test
from faceprobe.inference.tolerance import kernel_advice
from support.study import KNOWN_MODELS

SIZE = 64, 64


class Rounding:
    """Its fast path is off by 1 in log-odds for some pictures, and sound otherwise."""

    token_limit, plain = 8, False

    def __init__(self, is_off):
        self.is_off = is_off

    def check_pair_features(self):
        return 0.0

    def answer(self, scenes):
        return [self._answer(scene.pictures) for scene in scenes for _ in scene.prompts]

    answer_apart = answer

    def _answer(self, pictures):
        odds = sum(n * np.mean(each.pixels) / 100 for n, each in enumerate(pictures, 1))
        odds += not self.plain and self.is_off(pictures)
        return Answer("Yes", "stop", ["Yes"], [odds], [0.0], "", 1, 0, [False])


def outcome(is_off, **entry):
    [model] = validate({"models": [{"checkpoint": "acme/eye"} | entry]}, "").models
    return self_test(model, Rounding(is_off), SIZE)


def test_one_picture_that_rounds_badly_does_not_cost_the_fast_path():
    unlucky = textured("green", SIZE).digest
    found = outcome(lambda pictures: pictures[0].digest == unlucky)
    assert (found.path, found.drift) == ("fast", 0)


def test_a_drift_that_repeats_takes_the_plain_path_unless_the_tolerance_is_raised(capsys):
    found = outcome(lambda _: True)
    assert (found.path, found.tolerance, found.drift) == ("plain", 0.75, pytest.approx(1))
    assert "raise its `self_test_tolerance`, which is now 0.75" in capsys.readouterr().err
    found = outcome(lambda _: True, self_test_tolerance=1.5)
    assert (found.path, found.tolerance, found.drift) == ("fast", 1.5, pytest.approx(1))


def test_a_leak_stops_the_job_unless_the_tolerance_is_raised():
    def is_off(pictures):
        return pictures[0].digest == textured("red", SIZE).digest

    with pytest.raises(UserError, match=r"mixes up their images.*`self_test_tolerance`"):
        outcome(is_off)
    assert outcome(is_off, self_test_tolerance=1.5).leak == pytest.approx(1)


@pytest.mark.parametrize("tolerance", [0, -1, math.inf, math.nan])
def test_a_tolerance_is_a_positive_number(tolerance):
    with pytest.raises(UserError, match="self_test_tolerance"):
        outcome(bool, self_test_tolerance=tolerance)


def test_no_model_is_advised_what_it_cannot_do_or_does_already():
    advice = {
        each.name: kernel_advice(each) for each in validate({"models": KNOWN_MODELS}, "").asked
    }
    assert "attn_implementation: eager" in advice["Llama-3.2-11B-Vision"]
    assert "eager" not in advice["LLaVA-OneVision-1.5-8B"]
    assert "TORCH_SDPA" in advice["Qwen2.5-VL-7B"]
    assert advice["Molmo-7B-O"] == "Try `engine_args: {enforce_eager: true}`."
