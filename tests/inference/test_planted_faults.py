"""The rehearsal and the self-test, with faults planted in `faceprobe ask` on the real SmolVLM."""

import json
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest
import torch
import yaml
from transformers.models.idefics3.modeling_idefics3 import (
    Idefics3Connector,
    Idefics3VisionEmbeddings,
)

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.pictures import noise
from faceprobe.inference.transformers_engine.engine import TransformersEngine
from faceprobe.inference.transformers_engine.features import FeatureCache
from faceprobe.inference.transformers_engine.inputs import Prompts
from faceprobe.inference.transformers_engine.layers import TEST_SIZES
from faceprobe.inference.transformers_engine.shared_prefix import SharedPrefixes
from faceprobe.inside.recorder import Recorder
from support.study import QUESTIONS, QUICK

pytestmark = pytest.mark.long

IMAGES = "{{ '<image>' * (messages[0].content | length - 1) }}"
QUESTION = "{{ messages[0].content[-1].text }}"


@pytest.fixture
def ask(faceprobe, orl, smolvlm, workers_in_this_process):
    Path("q.csv").write_text(QUESTIONS)
    Path("p.csv").write_text("pair_id,setup,image_a,image_b,same_identity\np,S,s1/1.pgm,s2/1.pgm,0")

    def run(fails=False, store="store", controls=None, **changes):
        config = {"probes": {"questions": "q.csv"}, "controls": controls or {}}
        Path("s.yaml").write_text(yaml.safe_dump(config | {"models": [QUICK | changes]}))
        output = faceprobe(
            *("ask", "--model", "quick", "--pairs", "p.csv", "--image-root", orl),
            *("--out", "a.csv", "--store", store, "--configfile", "s.yaml"),
            fails=fails,
        )
        assert bool(list(Path(store).rglob("*.parquet"))) != fails
        return output

    return run


def showing(monkeypatch, change):
    """The processor gets these pictures in place of a prompt's."""
    inputs = Prompts.inputs
    monkeypatch.setattr(
        Prompts, "inputs", lambda self, pictures, prompt: inputs(self, change(pictures), prompt)
    )


def job_record(store="store"):
    [path] = Path(store).glob("*/jobs/*.json")
    return json.loads(path.read_text())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda pictures: pictures[:1], "The second image of a pair does not reach quick"),
        (lambda pictures: pictures[-1:] * len(pictures), "The first image of a pair does not"),
        (lambda pictures: pictures[::-1], "reach quick in swapped order"),
    ],
)
def test_the_rehearsal_follows_each_image_to_the_model(ask, monkeypatch, change, message):
    showing(monkeypatch, change)
    assert message in ask(fails=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"chat_template": f"<image>{QUESTION}"}, "Check its `chat_template`"),
        ({"chat_template": IMAGES}, "question out"),
        ({"chat_template": f"{IMAGES}{QUESTION}<think>"}, "Give it `thinking_tokens: 2000`"),
        ({"max_tokens": 8180}, "8,180 of them for the answer, and its context holds 8,192"),
        ({"max_tokens": 8150, "controls": {"intervention": True}}, "its context holds 8,192"),
    ],
)
def test_the_rehearsal_refuses_what_would_fail_later(ask, changes, message):
    assert message in ask(fails=True, **changes)


def test_the_rehearsal_needs_tokens_for_yes_and_no(ask, monkeypatch):
    monkeypatch.setattr("faceprobe.inference.rehearsal.spellings", lambda _, word: word == "yes")
    assert "has no token for 'no'" in ask(fails=True)


def test_the_self_test_stops_a_model_that_never_gets_the_second_image(ask, monkeypatch):
    showing(monkeypatch, lambda pictures: pictures[:1] * len(pictures))
    monkeypatch.setattr(TransformersEngine, "check_pair_features", lambda _: None)  # As with vLLM.
    assert "second image changes nothing" in ask(fails=True, rehearse=False)


def test_a_tower_that_shifts_a_pairs_second_image_stops_its_answers_and_its_features(
    ask, smolvlm, monkeypatch
):
    forward = Idefics3Connector.forward

    def as_llavas_own_code(connector, patches):
        shifted = [image.roll(place, 0) for place, image in enumerate(patches)]
        return forward(connector, torch.stack(shifted))

    monkeypatch.setattr(Idefics3Connector, "forward", as_llavas_own_code)
    fault = "quick gives the second image of a pair other features"
    assert fault in ask(fails=True, dtype="bfloat16")
    with pytest.raises(UserError, match=fault):
        Recorder(validate({"models": [QUICK]}, "").asked[0], Path(smolvlm))


def test_the_self_test_stops_a_model_whose_features_are_pooled_from_the_wrong_patches(
    ask, monkeypatch
):
    forward = Idefics3VisionEmbeddings.forward

    def top_half_twice(*arguments, **options):
        return forward(*arguments, **options).chunk(2, 1)[0].repeat(1, 2, 1)

    monkeypatch.setattr(Idefics3VisionEmbeddings, "forward", top_half_twice)
    assert "the bottom left quarter of a pair's first image" in ask(fails=True)


def test_the_self_test_stops_a_model_that_gets_some_of_another_requests_image(ask, monkeypatch):
    forward, seen = Idefics3Connector.forward, []

    def with_the_last_one(connector, patches):
        seen.append(patches[-1:])
        return forward(connector, 0.9 * patches + 0.1 * seen[-2:][0])

    monkeypatch.setattr("torch.get_num_threads", lambda: 1)
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)
    monkeypatch.setattr(
        TransformersEngine, "_disagreement", lambda *_, **__: None
    )  # These would see it.
    monkeypatch.setattr(TransformersEngine, "check_pair_features", lambda _: None)
    monkeypatch.setattr(Idefics3Connector, "forward", with_the_last_one)
    assert "Changing the images of other requests moves an answer of quick" in ask(fails=True)


@pytest.mark.parametrize(
    ("where", "error"),
    [
        ("transformers.PreTrainedModel.from_pretrained", torch.OutOfMemoryError("Tried 2 GiB")),
        (f"{SharedPrefixes.__module__}.SharedPrefixes._run", torch.OutOfMemoryError("Tried 2 GiB")),
        (
            f"{SharedPrefixes.__module__}.SharedPrefixes._run",
            RuntimeError("CUBLAS_STATUS_ALLOC_FAILED"),
        ),
    ],
)
def test_running_out_of_memory_at_the_start_is_explained_and_leads_to_no_slow_path(
    ask, monkeypatch, where, error
):
    monkeypatch.setattr(where, Mock(side_effect=error))
    output = ask(fails=True, rehearse=False)
    assert "quick ran out of memory as it started. Give it more `resources.memory_gb`" in output
    assert "one pass per question" not in output


def test_a_fast_path_that_reuses_the_wrong_work_gives_way_to_the_plain_one(ask, monkeypatch):
    assert "fast path" in ask()
    sound, record, of = pl.read_csv("a.csv"), job_record(), FeatureCache.of
    assert (record["answers"], record["self_test"]["drift"] < 1e-3) == (5, True)
    assert min(record["load_seconds"], record["answers_per_second"], record["peak_memory_gb"]) > 0
    assert list(record["start_seconds"]) == ["node", "rehearsal", "load", "self-test"]

    engines_own = {noise(size, seed).digest for size in TEST_SIZES for seed in (0, 1)}

    def wrong_hit(features, digest, alone):
        """Of the self-test's pictures. The engine's own check uses others."""
        return of(features, digest if digest in engines_own else "one name", alone)

    monkeypatch.setattr(FeatureCache, "of", wrong_hit)
    assert "is off from a cold pass" in ask(store="wrong")
    assert job_record("wrong")["self_test"]["path"] == "plain"
    odds = pl.read_csv("a.csv")["log_odds"]
    assert odds.to_list() == pytest.approx(sound["log_odds"].to_list(), abs=1e-3)


def test_a_model_that_merely_does_badly_answers_and_is_warned_of(ask, faceprobe):
    """With four tokens an image, SmolVLM no longer sees colours well."""
    ask()
    files = "--pairs", "p.csv", "--answers", "a.csv"
    faceprobe("score", *files, "--out", "out")
    faceprobe("report", *files, "--scores", "out")
    shown = Path("out/report.html").read_text().partition("<h2")[0]
    assert "quick could not tell colours apart in its self-test" in shown


def test_at_its_own_image_size_smolvlm_passes_the_self_test(ask):
    assert "Self-test: passed, fast path" in ask(processor={"do_image_splitting": False})
