import time
from dataclasses import replace
from types import SimpleNamespace

import polars as pl
import pytest
from PIL import Image

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.asker import Asker
from faceprobe.inference.checkpoints import Checkpoint, resolve
from faceprobe.inference.engine import Answer
from faceprobe.inference.keys import answer_key, model_key
from faceprobe.inference.pictures import Pictures
from faceprobe.inference.store import CHUNK, AnswerChunks, Lookup
from faceprobe.probes.requests import REQUESTS
from support.study import SMOLVLM

CHECKPOINT = Checkpoint("acme/eye", "abc", local=False)


def key(checkpoint=CHECKPOINT, pins=None, images=("a", "b"), prompt="Same?", **entry):
    [model] = validate({"models": [{"checkpoint": "acme/eye"} | entry]}, "").models
    whole_model = model_key(model, checkpoint, {"vllm": "1", "rich": "1"} | (pins or {}))
    return answer_key(whole_model, model.layout, images, prompt)


@pytest.mark.parametrize(
    "change",
    [
        {"checkpoint": replace(CHECKPOINT, revision="def")},
        {"checkpoint": replace(CHECKPOINT, source="other/eye")},
        {"engine": "transformers"},
        {"pins": {"vllm": "2"}},
        {"pins": {"torchvision": "1"}},
        {"dtype": "float16"},
        {"trust_remote_code": True},
        {"engine_args": {"quantization": "fp8"}},
        {"chat_template": "{{ messages }}"},
        {"chat_template_kwargs": {"enable_thinking": False}},
        {"processor": {"max_pixels": 100}},
        {"layout": "stitched"},
        {"max_tokens": 8},
        {"images": ("b", "a")},
        {"prompt": "Same? "},
    ],
    ids=str,
)
def test_all_that_can_change_an_answer_changes_its_key(change):
    assert key(**change) != key()


def test_how_a_job_runs_does_not_change_a_key():
    tuned = {"resources": {"gpus": 2}, "shards": 4, "engine_args": {"max_num_seqs": 8}}
    tuned["self_test_tolerance"] = 1.5
    assert key(name="renamed", pins={"rich": "2"}, **tuned) == key()
    assert key(images=["a"], layout="stitched") == key(images=["a"])


def test_keys_are_those_of_earlier_releases():
    """If this fails, every user's stored answers would be asked again."""
    assert key() == "a8fb50a6729cedc8e67bd6ca9b0956902bdb881884d266e7fbc9235f3672026a"


def test_a_known_id_without_the_catalogues_settings_has_its_earlier_key():
    smolvlm = Checkpoint(SMOLVLM, "abc", local=False)
    [model] = validate({"models": [{"checkpoint": SMOLVLM, "processor": None}]}, "").models
    [unknown] = validate({"models": [{"checkpoint": "a/m", "device": "cpu"}]}, "").models
    assert model_key(model, smolvlm, {}) == model_key(unknown, smolvlm, {})


def test_a_local_checkpoints_revision_is_its_content(tmp_path):
    def revision(folder, weights):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "config.json").write_text("{}")
        (tmp_path / folder / "model.safetensors").write_text(weights)
        return resolve(str(tmp_path / folder), "main", tmp_path / "work").revision

    assert revision("a", "before") == revision("copy", "before") != revision("a", "after")


def chunk(**texts):
    return pl.DataFrame([{"key": k, "text": t} for k, t in texts.items()], schema=CHUNK)


def test_of_two_jobs_that_overlap_the_earlier_decides(tmp_path):
    AnswerChunks(tmp_path, "acme/eye").add(chunk(a="first", b="first", unwanted=""))
    AnswerChunks(tmp_path, "acme/eye").add(chunk(b="second", c="second"))
    found = AnswerChunks(tmp_path, "acme/eye").find(pl.Series(["a", "b", "c", "d"]))
    assert found.select("key", "text").rows() == [("a", "first"), ("b", "first"), ("c", "second")]


def test_an_image_that_changes_under_a_job_is_not_shown_under_its_old_key(tmp_path):
    pictures = Pictures(tmp_path)
    Image.new("RGB", (4, 4), "red").save(tmp_path / "a.png")
    pictures.digest("a.png")
    Image.new("RGB", (4, 4), "blue").save(tmp_path / "a.png")
    with pytest.raises(UserError, match="changed while the job was running"):
        pictures.shown(["a.png"])


def test_a_stitched_pair_is_one_picture_in_order(tmp_path):
    Image.new("RGB", (10, 20), "red").save(tmp_path / "a.png")
    Image.new("RGB", (30, 40), "blue").save(tmp_path / "b.png")
    pictures = Pictures(tmp_path)
    [pair], [swapped] = (
        pictures.shown(["a.png", "b.png"], "stitched"),
        pictures.shown(["b.png", "a.png"], "stitched"),
    )
    assert pair.pixels.size == (20 + 16 + 30, 40)
    colours = [pair.pixels.getpixel((x, 39)) for x in (19, 20, 36)]
    assert colours == [(255, 0, 0), (255, 255, 255), (0, 0, 255)]
    assert pair.digest != swapped.digest


def test_large_photographs_are_decoded_only_a_few_at_a_time(tmp_path, monkeypatch):
    """Each takes 40,000 bytes. A batch may hold three, and three more may be decoded ahead."""
    monkeypatch.setattr("faceprobe.inference.batches.MOST_BYTES", 120_000)
    for number in range(40):
        Image.new("RGB", (100, 100), (number, 0, 0)).save(tmp_path / f"{number}.png")
    [model] = validate({"models": ["acme/eye"]}, "").models
    lookup = Lookup(model, CHECKPOINT, {}, tmp_path / "store", tmp_path)
    decoded, batches, held, shown = [], [], [], lookup.pictures.shown
    monkeypatch.setattr(lookup.pictures, "shown", lambda *given: decoded.append(1) or shown(*given))

    def answer(scenes):
        time.sleep(0.02)
        held.append(len(decoded) - sum(batches))
        batches.append(len(scenes))
        return [Answer("Yes", "stop", [], [], [], "", 1, 0, [])] * len(scenes)

    requests = pl.DataFrame({"images": [[f"{n}.png"] for n in range(40)], "request": "Why?"})
    requests = pl.concat([pl.DataFrame(schema=REQUESTS), requests], how="diagonal")
    asker = Asker(lookup, SimpleNamespace(device="cpu", answer=answer))
    asker.ask(lookup.find(requests)[1], lambda _: None)
    assert lookup.find(requests)[0].height == 40
    assert max(batches) == 3
    assert max(held) <= 6
