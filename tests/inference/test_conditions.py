"""What an engine really receives under each kind of condition. test_vllm_engine.py has vLLM's."""

import base64
import io
import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from PIL import Image

from faceprobe.core.digests import file_digest
from faceprobe.core.images import load_image
from faceprobe.embedding import packs
from faceprobe.environments import workers
from faceprobe.inference.transformers_engine import features
from faceprobe.inference.transformers_engine.engine import TransformersEngine
from support.conditions import EACH_KIND, EXAMPLES, SAME, assert_smolvlm_was_given_each_kind
from support.stub_server import completion
from support.study import QUESTIONS, QUICK

ASK = f"{SAME} Answer yes or no."
STITCHED = "user: [200] This image shows two photographs side by side. Do they show the same"
STITCHED += " person? Answer yes or no."
PAIRS = """\
pair_id,setup,image_a,image_b,same_identity,identity_a,identity_b
p,S,s1/1.pgm,s2/1.pgm,0,s1,s2
"""


@pytest.fixture
def ask(faceprobe, orl, pack, server, workers_in_this_process):
    Path("q.csv").write_text(QUESTIONS)
    Path("p.csv").write_text(PAIRS)
    Path("examples.csv").write_text(EXAMPLES.format("s9"))

    def run(conditions, model=None, fails=False, controls=None, **more):
        model = model or {"checkpoint": "eye", "server": {"url": server.url, "concurrency": 1}}
        config = {"probes": {"questions": "q.csv"}, "embedding": {"pack": str(pack)}}
        config["controls"] = {"face_only": False} if controls is None else controls
        config |= {"conditions": conditions, "models": [model | more | {"name": "m"}]}
        Path("s.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        output = faceprobe(
            *("ask", "--model", "m", "--pairs", "p.csv", "--image-root", orl),
            *("--out", "a.parquet", "--configfile", "s.yaml"),
            fails=fails,
        )
        return output if fails else pl.read_parquet("a.parquet")

    return run


def received(request, orl):
    """Each turn as text, with a picture as the name of the face that it is, pixel for pixel."""
    faces = {name: load_image(orl / f"{name}.pgm") for name in ("s1/1", "s2/1", "s9/1", "s9/2")}
    faces |= {f"{name} turned": face.rotate(180) for name, face in faces.items()}

    def said(part):
        if part["type"] == "text":
            return part["text"]
        image = Image.open(io.BytesIO(base64.b64decode(part["image_url"]["url"].split(",")[1])))
        names = [name for name, face in faces.items() if np.array_equal(face, image)]
        return f"[{names[0] if names else image.width}]"

    return [
        f"{role}: {content if isinstance(content, str) else ' '.join(map(said, content))}"
        for role, content in map(dict.values, request["messages"])
    ]


def test_a_server_gets_just_these_requests_when_the_conditions_are_added(ask, server, orl):
    ask({})
    server.requests.clear()
    server.reply = lambda _, request: completion(
        "<think>Hm</think>Alike <image> eyes." if request["max_completion_tokens"] == 6 else "Yes"
    )
    answers = ask(EACH_KIND)
    del server.requests[:5]  # The stored ones, which show that it is still the same model.
    compare = f"user: [s1/1] [s2/1] {SAME} Compare them."
    assert [received(request, orl) for request in server.requests] == [
        ["system: You are an examiner.", f"user: [s1/1] [s2/1] {ASK}"],
        ["user: [s1/1] [s2/1] Is this one person? Say yes or no."],
        [f"user: [s9/1] [s9/2] {ASK}", "assistant: Yes", f"user: [s1/1] [s2/1] {ASK}"],
        [compare],
        [f"user: [s1/1] [s2/1 turned] {ASK}"],
        [compare, "assistant: Alike   eyes.", f"user: {ASK}"],
    ]
    assert [r["max_completion_tokens"] for r in server.requests] == [64, 64, 64, 6, 64, 64]
    assert answers.filter(condition="reasoned")["probe"].to_list() == ["reasoning", "identity"]


def test_a_stitched_model_gets_each_example_as_one_picture(ask, server, orl):
    ask({"shown": EACH_KIND["shown"]}, layout="stitched")
    assert received(server.requests[-1], orl) == [STITCHED, "assistant: Yes", STITCHED]


@pytest.mark.parametrize("own", ["separate", "stitched"])
def test_a_condition_shows_a_pair_in_the_other_layout_and_only_in_that(ask, server, orl, own):
    answers = ask({name: {"layout": name} for name in ("separate", "stitched")}, layout=own)
    [other] = {"separate", "stitched"} - {own}
    sent = {"separate": [f"user: [s1/1] [s2/1] {ASK}"], "stitched": [STITCHED]}
    assert [received(request, orl) for request in server.requests[4:]] == [sent[own], sent[other]]
    verdicts = answers.filter(probe="identity")
    assert verdicts["condition", "layout"].rows() == [(None, own), (other, other)]
    ask({}, layout=other)
    assert len(server.requests) == 6  # A model in that layout shares the condition's answer.


def test_a_model_of_one_image_is_asked_both_ways_and_both_stand_in_its_row(ask, server, faceprobe):
    def same_only_if_stitched(_, request):
        return completion("Yes" if "side by side" in str(request["messages"]) else "No")

    server.reply = same_only_if_stitched
    ask({}, also_stitched=True)
    files = "--pairs", "p.csv", "--answers", "a.parquet"
    faceprobe("score", *files, "--out", "out")
    faceprobe("report", *files, "--scores", "out")
    for name in "tables/summary.txt", "report.html":
        text = Path("out", name).read_text().replace("\\", "")
        assert re.search(r"two images: Accuracy \(%\) 100.0 .* one: Accuracy \(%\) 0.0", text)
        assert "saw each pair as one image" not in text
    assert "again with each pair as one image" in text


def test_attributes_are_asked_of_edited_images_and_under_a_prompt_only_if_it_says_so(ask, server):
    answers = ask(
        {
            "second": {"image": {"blur": 2, "apply_to": "second"}},
            "expert": EACH_KIND["expert"] | {"attributes": True},
            "silent": EACH_KIND["reworded"],
            "skipped": {"system": "Hm.", "skip": ["m"]},
        }
    )
    counts = dict(answers["condition"].value_counts().rows())
    assert counts == {None: 5, "second": 5, "expert": 5, "silent": 1}
    assert len(server.requests) == 16 - 2  # The unedited image's are the plain ones.
    assert answers.filter(condition="expert")["prompt"].str.starts_with("system: You are").all()


def test_transformers_is_given_each_kind(ask):
    assert_smolvlm_was_given_each_kind(ask(EACH_KIND, QUICK))


@pytest.mark.parametrize("name", ["expert", "shown", "reasoned"])
def test_a_template_that_drops_a_turn_is_refused_before_the_weights_are_loaded(ask, name):
    last = "{% for part in messages[-1].content %}{{ part.text or '<image>' }}{% endfor %}"
    output = ask({name: EACH_KIND[name]}, QUICK, fails=True, chat_template=last)
    assert f"m cannot take the condition {name}." in output
    assert "`skip: [m]`" in output
    assert "loaded in" not in output


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (EXAMPLES.format("s2").replace("/1.", "/3."), "shows s2, who is in the study's pairs"),
        ("image_a,image_b,same_identity\ns9/1.pgm,s9/2.pgm,1", "it is not known whom the example"),
        (EXAMPLES.format("s99"), "Cannot read the image"),
    ],
)
def test_an_example_must_be_of_a_stranger(ask, server, table, message):
    Path("examples.csv").write_text(table)
    assert message in ask(EACH_KIND, fails=True)
    assert not server.requests


def test_each_image_is_encoded_once_under_all_controls_and_prompts(faceprobe, orl, monkeypatch):
    """The engine keeps one pair's images here, and the second round would find them gone."""
    monkeypatch.setattr(workers, "run", lambda _, call, *__: call())
    monkeypatch.setattr(features, "MAX_CACHED_PICTURES", 3)
    monkeypatch.setattr(TransformersEngine, "pictures_kept", 3)
    of, encoded = features.FeatureCache.of, Counter()

    def counting(self, digest, alone):
        return of(self, digest, lambda: encoded.update([digest]) or alone())

    monkeypatch.setattr(features.FeatureCache, "of", counting)
    Path("q.csv").write_text(QUESTIONS)
    Path("p.csv").write_text(PAIRS + "q,S,s3/1.pgm,s4/1.pgm,0,s3,s4\n")
    config = {
        "probes": {"questions": "q.csv"},
        "controls": dict.fromkeys(["swapped", "itself", "intervention"], True),
        "conditions": {name: EACH_KIND[name] for name in ("expert", "reasoned")},
        "models": [QUICK],
    }
    Path("s.yaml").write_text(yaml.safe_dump(config))
    files = "--pairs", "p.csv", "--image-root", orl, "--out", "a.csv"
    faceprobe("ask", "--model", "quick", *files, "--configfile", "s.yaml")
    assert [encoded[file_digest(orl / f"s{n}/1.pgm")] for n in (1, 2, 3, 4)] == [1] * 4


def test_face_only_is_on_by_default_and_asks_the_identity_question_of_two_greyed_faces(ask, server):
    answers = ask({}, controls={})
    assert answers.filter(condition="face_only")["probe", "item"].rows() == [("identity", "p")]
    *pictures, question = server.requests[-1]["messages"][0]["content"]
    assert (len(pictures), question["text"]) == (2, ASK)
    for picture in pictures:
        content = base64.b64decode(picture["image_url"]["url"].partition(",")[2])
        grey = (np.asarray(Image.open(io.BytesIO(content))) == 128).all(2)
        assert grey[:8].all()
        assert grey[45:85, 30:60].mean() < 0.05
    taken = ask({"face_only": {"image": {"crop": "face"}}}, controls={}, fails=True)
    assert "Give your own another name" in taken


def test_asking_alone_downloads_no_pack_for_a_control_that_the_user_did_not_name(
    faceprobe, ask, orl, server, monkeypatch
):
    monkeypatch.setattr(packs, "URL", "file:///no/such/pack.zip")
    model = {"checkpoint": "eye", "server": {"url": server.url}}
    command = "ask", "--model=eye", "--pairs=p.csv", f"--image-root={orl}", "--out=a.csv"
    Path("s.yaml").write_text(yaml.safe_dump({"models": [model]}))
    assert "`controls.face_only` is not asked" in faceprobe(*command, "--configfile=s.yaml")
    Path("s.yaml").write_text(yaml.safe_dump({"models": [model], "controls": {"face_only": True}}))
    assert "{face_only: false}" in faceprobe(*command, "--configfile=s.yaml", fails=True)


@pytest.mark.parametrize(("finish", "limits"), [("length", [50, 150]), ("stop", [50])])
def test_reasoning_that_was_cut_off_is_asked_again_when_thinking_tokens_raise_its_limit(
    ask, server, finish, limits
):
    def limits_of_reasoning():
        sent = (each for each in server.requests if "Compare." in str(each["messages"][-1]))
        return [each.get("max_tokens") or each["max_completion_tokens"] for each in sent]

    def reply(_, request):
        is_reasoning = "Compare." in str(request["messages"][-1])
        return completion("The noses", finish) if is_reasoning else completion()

    server.reply = reply
    conditions = {"cot": {"reason_first": "Compare.", "max_tokens": 50}}
    ask(conditions, max_tokens=164)
    for _ in range(2):
        ask(conditions, max_tokens=64, thinking_tokens=100)
        assert limits_of_reasoning() == limits
