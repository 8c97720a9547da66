"""The transformers engine against plain generation, on tiny instances of real architectures."""

import json
from functools import cache

import pytest

from faceprobe.inference.transformers_engine.shared_prefix import ARCHITECTURES
from support.environments import run_in

pytestmark = pytest.mark.architectures

SHARING = sorted(ARCHITECTURES.keys() - {"idefics3"})  # That one is tested on its real weights.
CASES = {"transformers-torchvision": SHARING, "transformers-4": ["qwen2_5_vl", "remote"]}


@pytest.fixture(scope="module")
def compared(tmp_path_factory, orl):
    @cache
    def compare(environment):
        folder = tmp_path_factory.mktemp(environment)
        run_in(environment, "-m", "support.tiny_models", folder, orl, *CASES[environment])
        return json.loads((folder / "answers.json").read_text())

    return compare


@pytest.mark.parametrize(
    ("environment", "architecture"), [(name, each) for name in CASES for each in CASES[name]]
)
def test_the_engine_equals_plain_generation(compared, environment, architecture):
    result = compared(environment)[architecture]
    for answer, plain in zip(result["engine"], result["plain"], strict=True):
        assert answer["text"] == plain["text"]
        assert answer["log_yes"] == pytest.approx(plain["log_yes"], abs=1e-4)
        assert answer["log_no"] == pytest.approx(plain["log_no"], abs=1e-4)

    # The comparison means something only if decoding went on, and the image made a difference.
    firsts = [plain["log_yes"][0] for plain in result["plain"]]
    assert max(len(plain["log_yes"]) for plain in result["plain"]) > 2
    assert firsts[:4] != pytest.approx(firsts[4:8], abs=0.01)
    shares = environment == "transformers-torchvision"
    assert (result["obstacle"] is None) == (result["engine"][1]["cached_tokens"] > 0) == shares
