"""`faceprobe plan`."""

import re

import pytest

from faceprobe.analysis.statistics.power import pairs_needed
from support.stub_server import counting_images


@pytest.mark.long
def test_it_counts_what_the_store_lacks_with_what_was_measured(finished, faceprobe, monkeypatch):
    monkeypatch.chdir(finished.path)
    assert re.search(r"quick +0 +0 +0\n", faceprobe("plan"))
    finished.config["controls"] = {"swapped": True}
    finished.config["models"].append({"checkpoint": "eye", "server": {"url": "http://localhost"}})
    finished.write_config()
    output = faceprobe("plan")
    tokens = 4 * finished.answers("quick")["prompt_tokens"].mean()
    assert re.search(rf"quick +4 +about {tokens:.0f} +about 1\n", output)
    assert re.search(r"eye +24 +not measured +not measured\n", output)


def test_a_pilot_gives_the_tokens_minutes_and_cost_of_a_larger_study(
    wired, server, faceprobe, monkeypatch
):
    """A pair's prompt has 210 tokens and a face's 110, and the larger study has no pairs yet."""

    server.reply = lambda _, request: counting_images(request)
    wired.config["models"] = [wired.served("priced") | {"max_tokens": 11}]
    wired.run_here(until="answers/priced")
    wired.config |= {"study": "larger", "pairs": {"per_setup": 1000}}
    wired.config["models"][0]["server"]["price"] = {"input": 2, "output": 10}
    wired.write_config()
    monkeypatch.chdir(wired.path)
    tokens = 4000 * 210 + 16_000 * 110
    row = rf"priced +up to 20,000 +about {tokens:,} +about \d+ +about 5.40 to 7.40\n"
    assert re.search(row, faceprobe("plan"))


def test_it_needs_no_dataset_to_give_the_most_requests_and_the_pairs_for_a_difference(faceprobe):
    output = faceprobe("plan", "--detect", 5)
    assert output.count("up to 72,400") == 3  # 1,400 images x 50, and 1,200 pairs twice.
    assert output.count("up to 73,600") == 2  # Llama and Molmo get each pair stitched too.
    assert f"{pairs_needed(0.05, 10):,} pairs show a difference of 5 points" in output


@pytest.mark.parametrize("points", [0, 0.05, 100, "nan"])
def test_a_difference_that_is_not_in_points_is_refused(faceprobe, points):
    assert "in points of accuracy" in faceprobe("plan", "--detect", points, fails=True)
