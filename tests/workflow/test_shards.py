"""A model's shards share its requests out evenly, and no two of them ask the same."""

import json
import shutil
from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest

from faceprobe.stages.shards import split_pairs
from faceprobe.workflow import runner
from support.wired import WiredStudy, replies

pytestmark = pytest.mark.usefixtures("workers_in_this_process")

FACES = [f"s{person}/{photo}.pgm" for person in range(1, 7) for photo in (1, 2)]
CHAIN = list(pairwise(FACES))
# Each has two photographs of two people. In this order, dealing the pairs in turn splits them all.
QUARTETS = [
    (FACES[start + a], FACES[start + b])
    for start in (0, 4, 8)
    for a, b in [(0, 1), (2, 3), (0, 2), (1, 3)]
]
CONTROLS = dict.fromkeys(["face_only", "blank", "swapped", "itself", "familiar"], True)
CONDITIONS = {
    "reasoned": {"reason_first": "Compare them."},
    "turned": {"image": {"rotate": 180, "apply_to": "second"}, "attributes": True},
}


@pytest.fixture
def ask_side_by_side(tmp_path, orl, pack, server, monkeypatch):
    """Gives each shard's requests, where no shard sees another's answers, and an unsplit job's."""
    study = WiredStudy(tmp_path / "a study", orl, pack)
    study.ask_at(server)
    server.reply = replies
    monkeypatch.chdir(study.path)

    def ask(pairs, controls, shards):
        rows = [f"{a},{b},{a[:2] == b[:2]}" for a, b in pairs]
        (study.path / "list.csv").write_text("\n".join(["image_a,image_b,same_identity", *rows]))
        study.config["embedding"]["pack"] = str(pack)
        study.config |= {"pairs": {"ready_made": "list.csv"}}
        study.config |= {"controls": controls, "conditions": CONDITIONS}
        study.run_here(until="answers/eye")
        whole, expected = [json.dumps(request) for request in server.requests], study.answers("eye")

        launch, store, asked = study.launch(), study.path / "work/store", []
        for shard in range(shards):
            shutil.rmtree(store)
            server.requests.clear()
            runner.run(launch, "ask", "answers/eye", str(shard), str(shards))
            asked.append([json.dumps(request) for request in server.requests])
            shutil.copytree(store, tmp_path / "all", dirs_exist_ok=True)
        shutil.copytree(tmp_path / "all", store, dirs_exist_ok=True)
        runner.run(launch, "gather_answers", "answers/eye")
        assert study.answers("eye").equals(expected)
        return asked, whole

    return ask


def test_shards_of_quartets_ask_each_request_once(ask_side_by_side):
    asked, whole = ask_side_by_side(QUARTETS, CONTROLS, shards=3)
    assert sorted(request for shard in asked for request in shard) == sorted(whole)
    assert max(map(len, asked)) - min(map(len, asked)) == 2  # One has the blank image.


@pytest.mark.parametrize("pairs", [CHAIN, list(combinations(FACES[:5], 2))], ids=["chain", "dense"])
def test_a_connected_list_is_split_and_still_asks_each_request_once(ask_side_by_side, pairs):
    asked, whole = ask_side_by_side(pairs, CONTROLS, shards=2)
    assert sorted(request for shard in asked for request in shard) == sorted(whole)
    assert max(map(len, asked)) < 0.6 * len(whole)


def test_two_files_with_one_content_are_asked_about_once(ask_side_by_side):
    shutil.copy("faces/s1/1.pgm", "faces/s1/3.pgm")
    pairs = [("s1/1.pgm", "s2/1.pgm"), ("s1/3.pgm", "s3/1.pgm")]
    asked, whole = ask_side_by_side(pairs, CONTROLS, shards=2)
    assert sorted(asked[0] + asked[1]) == sorted(whole)


def test_the_intervention_repeats_only_the_attributes_of_an_image_at_the_cut(ask_side_by_side):
    asked, whole = ask_side_by_side(CHAIN, {"intervention": True}, shards=2)
    assert {*asked[0], *asked[1]} == set(whole)
    # With two questions, the prompts without images are few, and so recur from pair to pair.
    twice = [request for request in {*asked[0]} & {*asked[1]} if "image_url" in request]
    assert len(twice) == 2


def table(pairs):
    rows = [(str(a), str(b), number % 2 == 0) for number, (a, b) in enumerate(pairs)]
    return pl.DataFrame(rows, ["image_a", "image_b", "same_identity"], orient="row")


LISTS = {
    "apart": [(n, -n) for n in range(1, 601)],
    "all with all": list(combinations(range(40), 2)),
    "one with all": [(0, n) for n in range(1, 601)],
    "random": np.random.default_rng(0).integers(500, size=(900, 2)).tolist(),
    "a crowd and loners": [*combinations(range(25), 2), *((n, -n) for n in range(100, 400))],
}


@pytest.mark.parametrize("shards", [2, 3, 7])
@pytest.mark.parametrize("shape", LISTS)
def test_any_list_is_dealt_evenly(shape, shards):
    pairs = table(LISTS[shape]).with_row_index()
    parts = split_pairs(pairs, shards)
    assert pl.concat(parts).sort("index").equals(pairs)
    assert max(part.height for part in parts) < 1.15 * pairs.height / shards
    assert max(part["same_identity"].sum() for part in parts) < 1.25 * pairs.height / shards / 2
