"""A benchmark's list through the workflow, with observers, and then handed to a colleague."""

import io
import pickle
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

import faceprobe as api
from faceprobe.core.images import load_image
from faceprobe.embedding.arcface import ArcFace
from support.stub_server import completion

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("workers_in_this_process")]


def test_a_bin_is_asked_once_a_pair_beside_observers_and_a_colleague_builds_on_it(
    study, server, pack, faceprobe, monkeypatch, tmp_path
):
    arcface, crops = ArcFace(pack, gpu=False), {}
    for person, photo in np.ndindex(6, 2):
        face = load_image(study.path / "faces" / f"s{person + 1}" / f"{photo + 1}.pgm")
        crops[person, photo] = arcface.prepare(face).pixels
    crops[5, 1] = np.full((112, 112, 3), 90, np.uint8)  # No detector would find a face in it.
    listed = [((i % 6, 0), ((i + other) % 6, 1)) for i in range(10) for other in (0, 1)]

    def encoded(key):
        Image.fromarray(crops[key][..., ::-1]).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    content = [encoded(key) for pair in listed for key in pair], [True, False] * 10
    (study.path / "faces.bin").write_bytes(pickle.dumps(content))
    served = {"name": "served", "checkpoint": "m", "server": {"url": server.url}}
    codes = {"1": "same", "0": "different"}
    study.config |= {
        "dataset": {"kind": "pairs"},
        "pairs": {"ready_made": "faces.bin", "format": "insightface-bin"},
        "probes": {"attributes": False},
        "models": [served, {"answers": "people.csv", "absent": "not_shown", "codes": codes}],
    }
    monkeypatch.chdir(study.path)
    ids = api.select_pairs(ready_made="faces.bin", format="insightface-bin")["pair_id"]
    rows = [f"{who},{ids[i]},{int(i != 1)}" for who, n in [("ann", 2), ("bo", 4)] for i in range(n)]
    (study.path / "people.csv").write_text("\n".join(["observer,pair_id,response", *rows]))
    study.run_here()

    assert len(server.requests) == len(set(listed)) == 12
    results = api.load(study.results)
    vectors = {
        key: each / np.linalg.norm(each) for key in crops for each in arcface.embed([crops[key]])
    }
    cosines = [vectors[a] @ vectors[b] for a, b in listed]
    np.testing.assert_allclose(results.pairs["cosine"], cosines, atol=1e-5)
    accuracy = results.metrics.filter(setup="All", metric="accuracy")["model", "value", "n"]
    assert accuracy.rows() == [
        ("served", 0.5, 20),
        ("people", 5 / 6, 6),
        ("people/ann", 1, 2),
        ("people/bo", 0.75, 4),
    ]
    assert results.answers.height == 26
    status = faceprobe("status")
    assert status.count(": finished") == 2, status

    # The colleague scores without the images, and asks another model into a store of their own.
    answers = [f"--answers={study.results}/answers/{name}.parquet" for name in ("served", "people")]
    pairs = "--pairs", study.results / "pairs.parquet"
    faceprobe("score", *pairs, *answers, "--out", tmp_path / "again", "--configfile", "config.yaml")
    for name in "metrics.csv", "scorecard.csv":
        assert (tmp_path / "again" / name).read_bytes() == (study.results / name).read_bytes()
    study.config["models"].append(served | {"name": "theirs", "checkpoint": "n"})
    study.write_config()
    server.reply = lambda *_: completion("No")
    asking = "ask", "--model=theirs", *pairs, "--image-root=work/datasets/unpacked", "--out=a.csv"
    faceprobe(*asking, "--configfile=config.yaml", "--store", tmp_path / "store")
    shutil.copytree(tmp_path / "store", "work/store", dirs_exist_ok=True)
    assert "0 of 20 answers to ask" in faceprobe(*asking, "--configfile=config.yaml")
    assert len(server.requests) == 24
    assert set(pl.read_csv("a.csv")["text"]) == {"No"}
