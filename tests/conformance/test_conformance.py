"""Each of the paper's models on its own engine, against a reference that shares no code with it.

Both get the same random weights in float32, the same image files and the same questions.
"""

import json

import numpy as np
import pytest
from PIL import Image

from faceprobe.config.model_entries import catalogue
from support.environments import VLLM_LIMITS, cpu_build, run_in
from support.locations import REPOSITORY
from support.study import made_once, workflow_digest

pytestmark = pytest.mark.conformance

REFERENCES = str(REPOSITORY / "tests" / "envs" / "references")
NEW, OLD = cpu_build("vllm"), cpu_build("transformers-4")
# For each model: its engine and that one's environment, and its reference and that one's.
MODELS = {
    "InternVL3-8B": ("vllm", NEW, "internvl", REFERENCES),
    "Llama-3.2-11B-Vision": ("transformers", "transformers-torchvision", "llama", REFERENCES),
    "LLaVA-OneVision-1.5-8B": ("transformers", OLD, "llava", REFERENCES),
    "Molmo-7B-O": ("vllm", OLD, "molmo", OLD),
    "Qwen2.5-VL-7B": ("vllm", NEW, "qwen", REFERENCES),
}
QUESTIONS = ["Is the jaw wide? Answer yes or no.", "Is the nose long? Answer yes or no."]
SAME = "Do these two images show the same person? Answer yes or no."
LIMIT = 1e-3  # In log-probability. Most of it is for Pillow's and torchvision's resizing.


def requests_about(orl, folder):
    """Two coloured faces. Every model resizes both, and those that cut tiles cut them unalike."""
    paths = []
    for name, size, people in ("a.jpg", (400, 400), "123"), ("b.png", (150, 330), "456"):
        channels = [Image.open(orl / f"s{person}" / "1.pgm") for person in people]
        Image.merge("RGB", channels).resize(size).save(folder / name)
        paths.append(str(folder / name))
    return json.dumps([[paths[:1], QUESTIONS], [paths[1:], QUESTIONS], [paths, [SAME]]])


@pytest.fixture
def found(name, shrunken, orl):
    """What support/conforming.py found, with the answers of the `reference`."""
    engine, environment, reference, its_environment = MODELS[name]
    checkpoint = shrunken / "random" / catalogue()[name]["checkpoint"]
    entry = {"name": name, "checkpoint": str(checkpoint), "engine": engine, "device": "cpu"}
    entry |= {"max_tokens": 2, "trust_remote_code": "trust_remote_code" in catalogue()[name]}
    if engine == "vllm":
        entry["engine_args"] = VLLM_LIMITS | {"max_model_len": 2048}

    def make(out):
        requests = requests_about(orl, out)
        run_in(environment, "-m", "support.conforming", json.dumps(entry), requests, out / "ours")
        module = "-m", "support.references", f"support.references.{reference}"
        run_in(its_environment, *module, checkpoint, requests, out / "theirs")

    out = made_once(f"conformance of {name}", make, entry, workflow_digest())
    ours, theirs = (json.loads((out / each).read_text()) for each in ("ours", "theirs"))
    return ours | {"reference": theirs}


def distances(found, case, other="reference"):
    """For each request, the largest difference in the log-probability of yes or no at any token."""
    ours, theirs = (
        np.array([each["log_yes"] + each["log_no"] for each in found[name]])
        for name in (case, other)
    )
    return np.abs(ours - theirs).max(1)


@pytest.mark.parametrize("name", MODELS)
def test_the_engine_computes_what_the_reference_does_and_no_planted_fault_passes(found):
    assert found["is fast"]
    second_question = found["fast"][1]
    assert second_question["cached_tokens"] > second_question["prompt_tokens"] / 3
    for path in "fast", "plain":
        lengths = [[each["prompt_tokens"] for each in found[n]] for n in (path, "reference")]
        assert lengths[0] == lengths[1]
        assert distances(found, path).max() < LIMIT, path
    for fault in "colours", "template", "tower":
        assert distances(found, fault).max() > 3 * LIMIT, fault


@pytest.mark.parametrize("name", ["Llama-3.2-11B-Vision", "Molmo-7B-O"])
def test_without_its_correction_every_answer_is_wrong(found):
    assert distances(found, "uncorrected").min() > 3 * LIMIT


@pytest.mark.parametrize("name", ["Llama-3.2-11B-Vision"])
def test_each_half_of_llamas_correction_counts(found):
    assert distances(found, "taps only").min() > 3 * LIMIT
    assert distances(found, "taps only", "uncorrected").min() > 3 * LIMIT


@pytest.mark.parametrize("name", ["LLaVA-OneVision-1.5-8B"])
def test_without_its_correction_llava_is_wrong_on_the_pair_alone_and_its_job_would_stop(found):
    *alone, pair = distances(found, "uncorrected")
    assert max(alone) < LIMIT < pair / 3
    assert "gives the second image of a pair other features" in found["uncorrected pair features"]


@pytest.mark.parametrize("name", ["Llama-3.2-11B-Vision", "LLaVA-OneVision-1.5-8B"])
def test_an_images_features_in_a_pair_are_found_and_equal_its_own(found):
    assert found["pair features"] < 1e-4


@pytest.mark.parametrize("name", ["Llama-3.2-11B-Vision", "LLaVA-OneVision-1.5-8B"])
def test_the_model_that_is_looked_inside_is_corrected_too(found):
    expected = [each["log_yes"][0] - each["log_no"][0] for each in found["reference"]]
    assert found["inside"] == pytest.approx(expected, abs=LIMIT)
