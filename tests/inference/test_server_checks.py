"""Servers that answer every request, and yet do not do what was asked."""

import base64
import io
import json
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from faceprobe.config.study import validate
from faceprobe.core.digests import digest
from faceprobe.inference.server_engine.engine import ServerEngine
from support.stub_server import completion, counting_images, failure, images_in, step
from support.wired import replies


@pytest.fixture
def ask(server, faceprobe, orl, workers_in_this_process):
    def run(fails=False, pairs=24, model=None, first=1, **settings):
        people = range(first, pairs + 1)
        rows = (f"p{n},S,s{n}/1.pgm,s{n + n % 2}/2.pgm,{1 - n % 2}\n" for n in people)
        Path("p.csv").write_text("pair_id,setup,image_a,image_b,same_identity\n" + "".join(rows))
        settings = {"url": server.url, "concurrency": 1, "retries": 0} | settings
        entry = {"checkpoint": "eye", "server": settings} | (model or {})
        Path("s.yaml").write_text(json.dumps({"probes": {"attributes": False}, "models": [entry]}))
        files = "--pairs", "p.csv", "--image-root", orl, "--out", "a.csv", "--configfile", "s.yaml"
        return faceprobe("ask", "--model", "eye", *files, fails=fails)

    return run


def scored(faceprobe):
    return faceprobe("score", "--pairs", "p.csv", "--answers", "a.csv", "--out", "out")


def with_fields(reply, **fields):
    return reply[0], reply[1] | fields, reply[2]


def usage_of(request):
    return counting_images(request)[1]["usage"]


def verdict(odds, with_odds=True):
    word = "Yes" if odds > 0 else "No"
    return completion(word, steps=[step(word, Yes=min(odds, 0), No=min(-odds, 0))] * with_odds)


def seeing(which, counts, with_odds):
    """It sees blue in these of its images, and counts those or nothing."""

    def reply(request):
        urls = images_in(request)[which]
        files = (io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in urls)
        is_blue = any(np.mean(Image.open(file), (0, 1)).argmax() == 2 for file in files)
        usage = {"prompt_tokens": 10 + 100 * len(urls) if counts == "true" else counts}
        return with_fields(verdict(4 if is_blue else -4, with_odds), usage=usage)

    return reply


@pytest.mark.parametrize("with_odds", [True, False])
@pytest.mark.parametrize("counts", ["true", 110, None])
@pytest.mark.parametrize("which", [slice(1), slice(-1, None), slice(None)])
def test_a_server_that_drops_an_image_is_stopped(server, ask, which, counts, with_odds):
    server.test_reply, drops = seeing(which, counts, with_odds), which != slice(None)
    assert ("drops an image" in ask(fails=drops, pairs=1)) == drops
    assert bool(server.requests) != drops


def test_one_that_counts_the_image_and_ignores_it_is_caught_by_its_odds(server, ask):
    first_only = seeing(slice(1), None, with_odds=True)
    server.test_reply = lambda r: with_fields(first_only(r), usage=usage_of(r))
    assert "follows the first image's colour alone" in ask(fails=True)


def test_a_blind_server_is_a_result_and_one_that_shows_nothing_is_warned_of(server, ask, faceprobe):
    ask()
    assert "may be lost" not in scored(faceprobe)
    server.test_reply = lambda _: completion("No")
    ask(model={"revision": "2"})
    assert "so an image may be lost" in scored(faceprobe)


@pytest.mark.parametrize("heeds", ["max_tokens", "neither", "refuses"])
def test_a_limit_on_tokens_is_sent_under_the_name_that_holds(server, ask, heeds):
    def reply(_, request):
        if heeds == "refuses" and "max_completion_tokens" in request:
            return failure(422, "Unknown field max_completion_tokens")
        if heeds != "neither" and request.get("max_tokens") == 64:
            return completion("No")
        return with_fields(completion("Final answer: yes"), usage={"completion_tokens": 484})

    server.reply = reply
    output = ask(fails=heeds == "neither")
    if heeds == "neither":
        assert "an answer had 484 under a limit of 64" in output
    else:
        assert set(pl.read_csv("a.csv")["text"]) == {"No"}


HIDDEN = {"completion_tokens": 64, "completion_tokens_details": {"reasoning_tokens": 64}}


@pytest.mark.parametrize(
    ("reply", "thinking", "advice"),
    [
        (completion("No", reasoning="Let me look."), False, "still thinks"),
        (completion("No"), True, "does not think"),
        (completion(None, reasoning_content="Yes"), None, "reasoning parser"),
        (with_fields(completion("", "length"), usage=HIDDEN), None, "more `thinking_tokens`"),
    ],
)
def test_advice_on_reasoning_fits_its_cause(server, ask, reply, thinking, advice):
    server.test_reply = lambda _: reply
    assert advice in ask(fails=True, model={"chat_template_kwargs": {"enable_thinking": thinking}})
    assert not server.requests


def test_a_long_retry_after_is_waited_for_within_the_quotas_wait(server, ask, monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    wait = failure(429, **{"retry-after-ms": None, "Retry-After": "300"})
    server.reply = lambda number, _: wait if number < 3 else completion()
    assert "asks to wait 300 s" in ask(fails=True, pairs=1)
    ask(pairs=1, quota_wait=600)
    assert slept == [300]


OTHER_MODELS = {
    "by its name": lambda n, r: with_fields(replies(n, r), model="eye-2027"),
    "by its verdicts": lambda n, r: completion("No"),
    "by its odds": lambda n, r: verdict(9 if "Yes" in str(replies(n, r)) else -9),
}


@pytest.mark.parametrize("how", OTHER_MODELS)
def test_another_model_behind_the_same_address_adds_nothing(server, ask, how):
    server.reply = lambda n, r: with_fields(
        verdict(2 if "Yes" in str(replies(n, r)) else -2), model="eye-2026"
    )
    ask(pairs=12)
    ask(pairs=14)
    chunks, server.reply = set(Path("work/store").glob("*/*.parquet")), OTHER_MODELS[how]
    if how == "by its name":
        server.test_reply = lambda request: with_fields(counting_images(request), model="eye-2027")
    assert "give the entry a new revision" in ask(fails=True)
    assert set(Path("work/store").glob("*/*.parquet")) == chunks
    ask(model={"revision": "next"})


@pytest.mark.parametrize(
    "model", [{"engine_args": {"temperature": None}}, {"sampling": {"seeds": [1, 2]}}, {}]
)
@pytest.mark.parametrize("shares_requests", [True, False])
def test_a_change_from_always_yes_to_always_no_is_caught(server, ask, model, shares_requests):
    if not shares_requests:
        server.test_reply = lambda request: with_fields(completion(), usage=usage_of(request))
    ask(pairs=8, model=model)
    server.reply, server.test_reply = lambda *_: completion("No"), counting_images
    more = {"pairs": 10, "first": 1 if shares_requests else 9, "model": model}
    assert "by more than its own noise" in ask(fails=True, **more)
    ask(check_model=False, **more)


def test_a_self_test_in_another_layout_is_not_taken_for_another_model(server, ask):
    def by_the_pixels(request):
        odds = int(digest(images_in(request))[:4], 16) / 2**16 + 5 * len(images_in(request))
        return with_fields(verdict(odds), usage=usage_of(request))

    server.test_reply = by_the_pixels
    ask(pairs=1)
    assert "self-test passed" in ask(pairs=1, model={"layout": "stitched"})


def test_a_server_whose_odds_jitter_goes_on(server, ask):
    random = np.random.default_rng(0)
    server.reply = lambda *_: verdict(random.normal(0, 1.5))
    ask(pairs=8)
    ask(pairs=9)
    assert len(server.requests) > 9 + 8  # Its noise was measured.


def test_a_server_that_answers_as_another_model_is_stopped_unless_that_is_its_name(server, ask):
    server.test_reply = lambda request: with_fields(counting_images(request), model="eye-mini.gguf")
    assert 'set `server.served_as: "eye-mini.gguf"`' in ask(fails=True)
    assert not server.requests
    ask(pairs=1, served_as="eye-mini.gguf")


def sampling_at(chance):
    """By its odds, yes has a chance of 0.375."""

    def reply(_, request):
        word = "Yes" if np.random.default_rng(request["seed"]).random() < chance else "No"
        return completion(word, steps=[step(word, Yes=np.log(0.375), No=np.log(0.625))])

    return reply


def test_a_server_that_does_not_sample_is_stopped_and_its_answers_are_doubted(
    server, ask, faceprobe
):
    model = {"sampling": {"seeds": list(range(16))}}
    server.reply = sampling_at(0)
    for _ in range(2):
        assert "does not sample as it is asked to" in ask(fails=True, pairs=4, model=model)
    server.reply = sampling_at(0.375)
    ask(pairs=4, model=model | {"engine_args": {"top_k": 0, "min_p": 0}})
    assert "top_p" not in server.requests[-1]
    assert "did not sample" not in " ".join(scored(faceprobe).split())
    pl.read_csv("a.csv").with_columns(text=pl.lit("No")).write_csv("a.csv")
    assert "eye did not sample as it was asked to" in " ".join(scored(faceprobe).split())


@pytest.mark.parametrize("argument", [{"temperature": None}, {"min_p": 0.1}, {"top_k": 1}])
def test_no_argument_may_overrule_the_sampling_that_the_methods_state(ask, argument):
    model = {"sampling": {}, "engine_args": argument}
    assert f"{min(argument)!r} cannot stand" in ask(fails=True, model=model)


def test_a_host_that_flips_one_close_verdict_is_still_the_same_model(server, ask):
    server.reply = replies
    ask(pairs=12)
    server.reply = lambda number, request: completion("Hm") if number == 13 else replies(0, request)
    ask()


def test_the_report_says_when_a_server_was_asked_and_what_it_was(server, ask, faceprobe):
    server.reply = lambda *_: with_fields(completion(), model="eye-2026-05", provider="Azure")
    days = [datetime.now(UTC).date()]
    ask()
    days.append(datetime.now(UTC).date())
    assert "The host of eye is reported to blur faces" in scored(faceprobe)
    faceprobe("report", "--pairs", "p.csv", "--answers", "a.csv", "--scores", "out")
    page = Path("out/report.html").read_text()
    assert any(
        f"{day}, through a server, which gave its name as eye-2026-05" in page for day in days
    )
    ask(blurs_faces=False)
    assert "blur" not in scored(faceprobe)


def entry_at(url, **more):
    entry = {"checkpoint": "m", "server": {"url": url, "allow_remote": True}} | more
    return validate({"models": [entry]}, "").asked[0]


def test_hosts_get_safe_defaults():
    """No request is sent."""
    routed = entry_at("https://openrouter.ai/api/v1", engine_args={"provider": {"order": ["x"]}})
    assert ServerEngine(routed)._options("Why?", None)["provider"] == {
        "allow_fallbacks": False,
        "data_collection": "deny",
        "require_parameters": True,
        "order": ["x"],
    }
    assert "provider" not in ServerEngine(entry_at("http://localhost/v1"))._options("Why?", None)
    assert entry_at("https://mine.openai.azure.com/openai/v1").server.may_blur


@pytest.mark.parametrize("fault", [completion(""), failure(400, "Bad image"), failure(500)])
def test_one_request_that_always_fails_is_named_and_tried_again(server, ask, faceprobe, fault):
    def reply(number, request):
        bad = server.requests[3]["messages"] if number > 3 else None
        return fault if request["messages"] == bad else completion()

    server.reply = reply
    assert "the identity probe on p4 failed" in ask()
    assert pl.read_csv("a.csv").filter(text="Yes.").height == 23
    assert "They are about p4." in scored(faceprobe)
    assert pl.read_csv("out/per_pair.csv").filter(verdict="unclear")["pair_id"].to_list() == ["p4"]
    assert "p4 failed" in ask()
    server.test_reply = lambda _: failure(404)  # The server is gone, and nothing else is missing.
    assert "stay without a verdict" in ask()
    server.reply, server.test_reply = lambda *_: completion(), counting_images
    ask()
    assert pl.read_csv("a.csv").filter(text="Yes.").height == 24


def test_general_failures_stop_a_job_early(server, ask):
    server.reply = lambda *_: failure(413, "Too large")
    assert "Most requests of one kind have failed" in ask(fails=True)
    assert len(server.requests) < 24
