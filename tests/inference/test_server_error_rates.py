"""How often a server's checks stop a sound server, and how often they catch a faulty one.

With -s, this prints the rates in docs/servers.md. FACEPROBE_JOBS sets the number of jobs.
"""

import os

import numpy as np
import pytest
from scipy.special import expit

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import PromptGroup
from faceprobe.inference.pictures import textured
from faceprobe.inference.server_engine.checks import (
    Reading,
    RepeatedRequests,
    asked_again,
    has_changed,
    self_test_groups,
    server_test,
)
from faceprobe.inference.startup import ASKED_AGAIN
from faceprobe.inference.tolerance import GREED_THRESHOLD, evidence_of_greed
from support.noisy_servers import NoisyServer

JOBS = int(os.environ.get("FACEPROBE_JOBS", "100"))
[MODEL] = validate(
    {"models": [{"checkpoint": "m", "server": {"url": "http://localhost"}}]}, ""
).asked
STORED = [PromptGroup([textured("red", (8, 8), n)], ["Is it?"]) for n in range(ASKED_AGAIN)]

SEES = {"sight": (8, 8), "bias": -4}
SOUND = {
    "guesses afresh": {"samples": True, "has_odds": False},
    "guesses by the pixels": {"quirk": 3, "has_odds": False},
    "guesses, with odds": {"quirk": 2, "jitter": 2},
    "sees weakly": {"sight": (2, 2), "bias": -1, "quirk": 0.5, "jitter": 0.8},
    "sees weakly, and samples": {"sight": (3, 3), "bias": -1.5, "samples": True, "has_odds": False},
    "sees, with a jitter of 0.8": SEES | {"quirk": 1, "jitter": 0.8, "counts": True},
    "sees the first image better": {"sight": (8, 2), "bias": -4, "quirk": 0.5, "counts": True},
}


def is_stopped(server, earlier=None, shares_requests=True):
    """Runs a job's checks on `server`, after a job on the `earlier` one."""
    try:
        now = server_test(MODEL, server, ["separate"])
    except UserError:
        return True
    if not earlier:
        return False
    tested = self_test_groups("separate")
    before = [first for [first] in asked_again(tested, earlier, 1, False)]
    samples = [RepeatedRequests(tested, before, list(map(Reading, now.verdicts, now.odds)))]
    if shares_requests:
        both = ([first for [first] in asked_again(STORED, s, 1, False)] for s in (earlier, server))
        samples.append(RepeatedRequests(STORED, *both))
    return has_changed(samples, server, 0.75, False)


def rate(name, job, jobs=JOBS):
    stopped = sum(map(job, range(jobs)))
    print(f"\n{name}: {stopped} of {jobs}")
    return stopped / jobs


@pytest.mark.long
def test_a_sound_server_is_stopped_in_at_most_one_job_in_a_hundred():
    def job(nature):
        return lambda n: is_stopped(*(NoisyServer([n, k], model=n, **nature) for k in (0, 1)))

    rates = [rate(name, job(nature)) for name, nature in SOUND.items()]
    assert np.mean(rates) <= 0.01
    assert max(rates) <= 0.01 + 2 * (0.01 / JOBS) ** 0.5


@pytest.mark.parametrize("kept", [(8, None), (None, 8)])
@pytest.mark.parametrize("noise", [{}, {"jitter": 0.8}, {"samples": True, "has_odds": False}])
def test_a_server_that_drops_an_image_and_counts_nothing_is_caught(kept, noise):
    def job(n):
        return is_stopped(NoisyServer(n, model=n, sight=kept, bias=-4, quirk=0.3, **noise))

    assert rate(f"drops, {kept} {noise}", job, JOBS // 4) >= (0.6 if "samples" in noise else 0.9)


SAMPLES = {"samples": True, "has_odds": False}


@pytest.mark.parametrize(
    ("old", "new", "shares_requests"),
    [
        (SAMPLES | {"bias": 9}, SAMPLES | {"bias": -9}, True),
        (SAMPLES | {"bias": 9}, SAMPLES | {"bias": -9}, False),
        ({"quirk": 3, "has_odds": False}, {"quirk": 3, "has_odds": False}, True),
        ({"quirk": 2, "jitter": 0.8}, {"quirk": 2, "jitter": 0.8}, True),
    ],
)
def test_another_model_is_caught(old, new, shares_requests):
    def job(n):
        earlier, server = NoisyServer(n, model=2 * n, **old), NoisyServer(n, model=2 * n + 1, **new)
        return is_stopped(server, earlier, shares_requests)

    assert rate(f"{old} to {new}, shared: {shares_requests}", job, JOBS // 4) >= 0.9


def is_ever_too_greedy(seed, asked, temperature, least=0.0, count=2000):
    """The server never draws a word whose chance is below `least`. It is checked as it goes."""
    random = np.random.default_rng(seed)
    odds = random.normal(-1, 2, count)
    chance = expit(odds / temperature)
    said_yes = np.where(abs(chance - 0.5) > 0.5 - least, odds > 0, random.random(count) < chance)
    parts = (
        evidence_of_greed(odds[k : k + 50], said_yes[k : k + 50], asked)
        for k in range(0, count, 50)
    )
    return max(np.cumsum(list(parts))) > GREED_THRESHOLD


@pytest.mark.parametrize(
    ("asked", "least"),
    [
        ({"temperature": 1}, 0),
        ({"temperature": 0.3}, 0),
        ({"temperature": 2}, 0),
        ({"temperature": 1, "top_p": 0.8}, 0.2),
        ({"temperature": 1, "top_k": 1}, 0.5),
    ],
)
def test_draws_as_they_were_asked_for_pass(asked, least):
    assert rate(asked, lambda n: is_ever_too_greedy(n, asked, asked["temperature"], least)) <= 0.005


def test_greedy_draws_are_caught_within_a_hundred_answers():
    assert rate("greedy", lambda n: is_ever_too_greedy(n, {"temperature": 1}, 1, 0.5, 100)) == 1
