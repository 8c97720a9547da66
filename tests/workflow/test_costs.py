"""`faceprobe plan`."""

import re

import pytest

from faceprobe.analysis.statistics.power import pairs_needed
from faceprobe.workflow import slurm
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
    wired.config |= {"study": "larger", "pairs": {"per_setup": 1, "ordinary": 1000}}
    wired.config["models"][0]["server"]["price"] = {"input": 2, "output": 10}
    wired.write_config()
    monkeypatch.chdir(wired.path)
    tokens = 2004 * 210 + 4016 * 110  # 2,004 pairs, and two questions about 2,008 images.
    row = rf"priced +up to 6,020 +about {tokens:,} +about \d+ +about 1.79 to 2.39\n"
    assert re.search(row, faceprobe("plan"))


def test_it_needs_no_dataset_to_give_the_most_requests_and_the_pairs_for_a_difference(faceprobe):
    output = faceprobe("plan", "--detect", 5, fails=True)
    assert "cannot run as it stands.\n  There is no folder" in output
    assert output.count("up to 72,400") == 3  # 1,400 images x 50, and 1,200 pairs twice.
    assert output.count("up to 73,600") == 2  # Llama and Molmo get each pair stitched too.
    assert f"{pairs_needed(0.05, 10):,} pairs show a difference of 5 points" in " ".join(
        output.split()
    )


def test_it_says_what_each_question_asks_before_the_pairs_that_it_needs(faceprobe, wired):
    before, _, table = faceprobe("plan").partition("Scorecard question")
    names = set(re.findall(r"(?m)^(\w+)\b.*  [\d,]+$", table))
    assert names == set(re.findall(r"(?m)^  (\w+): .+\?", before)) >= {"sees", "biased"}


@pytest.mark.parametrize(
    "fault",
    [
        {"pairs": {"per_setup": 1000}},
        {"pairs": {"per_setup": 1, "match": ["male"]}},
        {"scoring": {"group_by": ["nothing"]}},
    ],
)
def test_it_refuses_what_check_refuses_in_the_same_words(faceprobe, wired, monkeypatch, fault):
    monkeypatch.setattr(slurm, "available", lambda: False)
    faceprobe("plan")
    wired.config |= fault
    wired.write_config()
    [problem] = re.findall(r"FAILED  dataset: (.+)", faceprobe("check", fails=True))
    output = faceprobe("plan", fails=True)
    assert output.endswith(problem)
    assert "about" not in output.partition("A request is")[0]


@pytest.mark.parametrize("points", [0, 0.05, 100, "nan"])
def test_a_difference_that_is_not_in_points_is_refused(faceprobe, points):
    assert "in points of accuracy" in faceprobe("plan", "--detect", points, fails=True)
