"""`faceprobe ask` with the official client, against a stub's faults."""

import base64
import io
import math
import time
from pathlib import Path

import polars as pl
import pytest
import yaml
from PIL import Image

from faceprobe.core.images import load_image
from faceprobe.inference.server_engine import failures
from faceprobe.workflow import slurm
from support.stub_server import KEY, completion, counting_images, failure, step
from support.study import QUESTIONS, jobs

TOTAL = 5  # One pair, and two questions for each image.


@pytest.fixture
def ask(server, faceprobe, orl, workers_in_this_process):
    Path("q.csv").write_text(QUESTIONS)
    Path("p.csv").write_text("pair_id,setup,image_a,image_b,same_identity\np,S,s1/1.pgm,s2/1.pgm,0")

    def run(fails=False, model=None, **settings):
        settings = {"url": server.url, "concurrency": 1, "retries": 1} | settings
        entry = {"checkpoint": "eye", "server": settings} | (model or {})
        Path("s.yaml").write_text(
            yaml.safe_dump({"probes": {"questions": "q.csv"}, "models": [entry]})
        )
        output = faceprobe(
            *("ask", "--model", "eye", "--pairs", "p.csv", "--image-root", orl),
            *("--out", "a.csv", "--configfile", "s.yaml"),
            fails=fails,
        )
        return output if fails else pl.read_csv("a.csv")

    return run


def stored():
    chunks = Path("work/store").glob("*/*.parquet")
    return [text for path in sorted(chunks) for text in pl.read_parquet(path)["text"]]


def verdict(faceprobe):
    faceprobe("score", "--pairs", "p.csv", "--answers", "a.csv", "--out", "out")
    return pl.read_csv("out/per_pair.csv")["verdict"].item()


def test_a_request_holds_the_exact_pixels_first_and_is_sent_once(server, ask, orl):
    ask()
    ask(concurrency=3, timeout=9)
    assert len(server.requests) == TOTAL
    request = server.requests[-1]
    _, second, text = request["messages"][0]["content"]
    sent = Image.open(io.BytesIO(base64.b64decode(second["image_url"]["url"].partition(",")[2])))
    assert sent.tobytes() == load_image(orl / "s2/1.pgm").tobytes()
    assert text["text"].startswith("Do these two images")
    assert (request["model"], request["temperature"], request["top_logprobs"]) == ("eye", 0, 20)
    ask(model={"revision": "2027"})
    ask(url=server.url.replace("v1", "v2"))
    assert len(server.requests) == 3 * TOTAL


def hanging():
    time.sleep(1)
    return completion()


FAULTS = {
    "429": (lambda: failure(429), "answered 429"),
    "500": (lambda: failure(500, f"Crashed on {KEY}"), "Crashed on [key]"),
    "time-out": (hanging, "no reply within 0.5 s"),
    "empty text": (lambda: completion(""), "empty reply 2 times"),
    "no choices": (lambda: (200, {"error": "overloaded"}, {}), '"overloaded"'),
    "in a 200": (lambda: (200, {"error": {"code": 502, "message": "Down"}}, {}), "answered 502"),
    "beside a text": (lambda: completion("Yes", finish="error"), '"finish_reason": "error"'),
    "no body": (lambda: (200, b"", {}), "empty reply"),
    "aborted": (lambda: completion("Ye", finish="abort"), "empty reply"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_passing_fault_is_retried_and_a_lasting_one_loses_nothing(server, ask, name):
    """The second request fails once. From the fourth question on, every request fails."""
    fault, message = FAULTS[name]
    server.reply = lambda number, _: fault() if number == 2 or number > 4 else completion()
    server.test_reply = lambda r: fault() if len(server.requests) > 4 else counting_images(r)
    assert message in ask(fails=True, timeout=0.5, quota_wait=0)
    assert stored() == ["Yes."] * 3
    assert len(server.requests) == 6
    server.reply, server.test_reply = lambda *_: completion("Yes!"), counting_images
    assert ask()["text"].to_list() == ["Yes."] * 3 + ["Yes!"] * 2


def test_retry_after_is_honoured(server, ask):
    wait = failure(429, **{"retry-after-ms": None, "Retry-After": "1"})
    server.reply = lambda number, _: wait if number == 1 else completion()
    ask()
    assert server.times[1] - server.times[0] >= 1


def test_a_wrong_key_stops_at_once_and_is_never_shown(server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a-wrong-key")
    output = ask(fails=True)
    assert "refused the key (401). Check OPENAI_API_KEY." in output
    assert "Incorrect API key provided" in output
    assert "a-wrong-key" not in output
    assert (len(server.tests), server.requests, stored()) == (1, [], [])


def test_a_part_of_the_key_is_not_shown_either(server, ask):
    server.reply = lambda *_: failure(401, f"Expired: {KEY[:6]}***{KEY[-4:]}")
    assert "Expired: [key]" in ask(fails=True)


def test_a_redirect_is_not_followed(server, ask):
    server.reply = lambda *_: failure(307, Location=f"{server.url}/elsewhere")
    assert "answered 307" in ask(fails=True)
    assert len(server.requests) == 1


def test_concurrency_is_bounded(server, ask):
    server.reply = lambda *_: time.sleep(0.2) or completion()
    ask(concurrency=2)
    assert server.busiest == 2


@pytest.mark.parametrize(
    "reply",
    [
        completion("No", finish="content_filter"),
        completion(None, refusal="No."),
        failure(400, code="content_policy_violation"),
        completion(None, finish="SAFETY"),
        (200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, {}),
        failure(400, "Input data may contain inappropriate content.", "data_inspection_failed"),
        failure(403, "eye requires moderation, and your input was flagged.", 403),
        (200, {"error": {"code": 403, "message": "Stopped by moderation."}}, {}),
    ],
)
def test_a_filters_stop_is_a_refusal(server, ask, faceprobe, reply):
    server.reply = lambda number, _: reply if number in (1, TOTAL) else completion()
    assert ask()["finish_reason"].to_list() == ["content_filter", *["stop"] * 3, "content_filter"]
    assert verdict(faceprobe) == "refusal"
    ask()
    assert len(server.requests) == TOTAL


def part(kind, content):
    return {"type": kind, kind: content}


@pytest.mark.parametrize(
    ("reply", "text", "finish"),
    [
        (completion("Yes", "eos"), "Yes", "stop"),
        (completion("Yes", "eos_token"), "Yes", "stop"),
        (completion("Yes", "STOP"), "Yes", "stop"),
        (completion("Yes \ud83d", "length"), "Yes \ufffd", "length"),
        (completion("Yes", "MAX_TOKENS"), "Yes", "length"),
        (completion([part("text", "Ye"), part("text", "s")]), "Yes", "stop"),
        (
            completion([part("thinking", [part("text", "No?")]), part("text", "Yes")]),
            "<think>No?</think>Yes",
            "stop",
        ),
    ],
)
def test_each_dialect_gives_its_answer(server, ask, reply, text, finish):
    server.reply = lambda *_: reply
    assert ask()["text", "finish_reason"].rows() == [(text, finish)] * TOTAL


@pytest.mark.parametrize(
    "refusal",
    [
        failure(400, "logprobs are not supported"),
        (400, [{"error": {"code": 400, "message": 'Unknown name "logprobs"'}}], {}),
        (422, {"detail": [{"loc": ["body", "logprobs"], "msg": "Extra inputs"}]}, {}),
    ],
)
def test_a_server_without_logprobs_is_asked_without_and_the_tables_say_so(
    server, ask, faceprobe, refusal
):
    server.reply = lambda _, request: refusal if "logprobs" in request else completion()
    assert ask()["p_yes"].null_count() == TOTAL
    assert len(server.requests) == TOTAL + 1
    verdict(faceprobe)
    assert "eye has no odds for 1 of its 1 verdicts" in Path("out/tables/bias.md").read_text()


def test_a_server_with_few_logprobs_is_asked_for_as_many_as_it_gives(server, ask, faceprobe):
    refusal = failure(400, "Range of top_logprobs should be [0, 5]")
    good = completion("Yes", steps=[step("Yes", Yes=-1, No=-3)])
    server.reply = lambda _, request: refusal if request["top_logprobs"] > 5 else good
    assert ask()["log_odds"].to_list() == [2] * TOTAL
    assert [request["top_logprobs"] for request in server.requests] == [20, *[5] * TOTAL]
    verdict(faceprobe)
    assert "no odds" not in Path("out/tables/bias.md").read_text()


def test_a_quota_is_waited_out_for_as_long_as_is_set(server, ask, monkeypatch):
    monkeypatch.setattr(failures, "QUOTA_PAUSE", 0.02)
    quota = failure(429, "10 requests a minute", **{"retry-after-ms": None})
    server.reply = lambda number, _: quota if number > 1 else completion()
    output = ask(fails=True, retries=0, quota_wait=0.2)
    assert "`server.quota_wait`" in output
    assert "10 requests a minute" in output
    until = len(server.requests) + 20
    server.reply = lambda number, _: quota if number < until else completion()
    assert ask(retries=0).height == TOTAL


@pytest.mark.parametrize(
    ("status", "words", "advice"),
    [
        (400, "'temperature' does not support 0", "`engine_args: {temperature: null}`"),
        (400, "max_completion_tokens of 2064 and 2775 pass the context", "a longer one"),
        (402, "Payment required", "Add credit"),
        (400, "image exceeds 5 MB maximum", "s1/1.pgm (0.0 MB as sent). Set `server.image_format"),
        (413, "Request Entity", "s1/1.pgm (0.0 MB as sent). Set `server.image_format: jpeg`"),
        (403, "Your region is not served", "may use this `checkpoint`"),
        (404, "No model eye", "Check `checkpoint`"),
        (429, "insufficient_quota", "the account's quota"),
    ],
)
def test_an_error_has_the_servers_words_and_the_setting_to_change(
    server, ask, status, words, advice
):
    server.reply = lambda *_: (status, [{"error": {"message": words}}], {})
    output = ask(fails=True, retries=0)
    assert words in output
    assert advice in output
    assert stored() == []
    assert ask(fails=True, retries=0).count(advice)  # It is not excused the next time.


@pytest.mark.parametrize("name", ["messages", "model", "stream"])
def test_engine_args_may_not_replace_the_request(server, ask, name):
    assert repr(name) in ask(fails=True, model={"engine_args": {name: "x"}})
    assert not server.requests


def test_a_named_server_keeps_its_answers_at_another_address(server, ask):
    elsewhere = server.url.replace("v1", "v2")
    ask()
    ask(name=server.url, url=elsewhere)
    assert len(server.requests) == TOTAL
    ask(name="lab")
    ask(name="lab", url=elsewhere)
    assert len(server.requests) == 2 * TOTAL


def test_unreadable_identity_answers_stop_a_job_whose_other_answers_are_readable(server, ask):
    rows = [f"p{n},S,s{n}/1.pgm,s{n}/2.pgm,1" for n in range(10, 40)]
    rows += [f"q{n},S,s{n}/2.pgm,s{n}/1.pgm,1" for n in range(10, 40)]
    Path("p.csv").write_text("\n".join(["pair_id,setup,image_a,image_b,same_identity", *rows]))
    Path("q.csv").write_text(QUESTIONS.partition("jaw,")[0])

    def reply(_, request):
        return completion("Two portraits." if len(request["messages"][0]["content"]) > 2 else "No")

    server.reply = reply
    assert "To the identity probe, " in ask(fails=True, concurrency=4)
    assert len(server.requests) < 120


DOUBT, VERDICT = step("No", No=-0.1, Yes=-3), step("Yes", Yes=-1, yes=-1, No=-2)
THOUGHT = [DOUBT, step(", wait."), step("</think>")]


@pytest.mark.parametrize(
    ("reply", "expected", "odds"),
    [
        (completion("Yes", steps=[VERDICT, step("<end>")]), "same", 1 + math.log(2)),
        (completion("Yes", steps=[step("Yes", Yes=-0.1, No=-9999)]), "same", None),
        (completion("No, wait.</think>Yes", steps=[*THOUGHT, VERDICT]), "same", 1 + math.log(2)),
        (completion("Yes", steps=[*THOUGHT, VERDICT], reasoning="No."), "same", 1 + math.log(2)),
        (completion("Yes", steps=[VERDICT], reasoning_content="No."), "same", 1 + math.log(2)),
        (completion("Yes", steps=[step("▁Yes", **{"▁Yes": -1, "ĠNo": -3})]), "same", 2),
        (completion("<|channel>thought\nNo.<channel|>Yes", steps=[]), "same", None),
        (completion(None, "length", [DOUBT], reasoning="No"), "unclear", None),
        (completion("No", "length", [DOUBT]), "unclear", None),
    ],
)
def test_the_verdict_and_its_odds_come_after_any_reasoning(
    server, ask, faceprobe, reply, expected, odds
):
    server.reply = lambda *_: reply
    assert ask(model={"thinking_tokens": 100})["log_odds"][-1] == pytest.approx(odds)
    assert server.requests[0]["max_completion_tokens"] == 164
    assert verdict(faceprobe) == expected


def test_check_counts_the_requests_that_the_workflow_then_sends(
    server, finished, faceprobe, monkeypatch
):
    finished.config["models"] = [{"checkpoint": "eye", "server": {"url": server.url}}]
    finished.config["controls"] = {"swapped": True, "blank": True}
    finished.write_config()
    monkeypatch.chdir(finished.path)
    monkeypatch.setattr(slurm, "available", lambda: False)
    assert f"up to 26 requests, with faces, to {server.url}" in faceprobe("check")
    assert not server.requests
    output = finished.snakemake("score")
    assert jobs(output)["ask_server"] == 1
    assert len(server.requests) == 26
    written = [*finished.results.rglob("*"), *finished.path.glob("work/st*/**/*")]
    written += [*finished.path.glob(".snakemake/**/*"), *finished.path.glob("work/launches/**/*")]
    assert not any(KEY.encode() in path.read_bytes() for path in written if path.is_file())


def test_a_server_gets_the_templates_variables_and_its_ties_are_counted(ask, server, faceprobe):
    steps = [step("No", No=-0.7, Yes=-0.7, yes=-5.0)]
    server.reply = lambda number, request: completion("No", steps=steps)
    answers = ask(model={"chat_template_kwargs": {"enable_thinking": False}})
    assert server.requests[0]["chat_template_kwargs"] == {"enable_thinking": False}
    assert answers["tied"].all()
    output = faceprobe("score", "--pairs", "p.csv", "--answers", "a.csv", "--out", "out")
    assert "tied in 4 of 4 attribute answers, of which 0 came out as yes and 4 as no" in output
