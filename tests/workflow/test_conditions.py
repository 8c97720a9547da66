"""Conditions through the workflow, with ArcFace behind a server as the model."""

import base64
import io
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageOps

from faceprobe.core.errors import UserError
from faceprobe.inference.startup import ASKED_AGAIN
from faceprobe.stimuli.transplants import Compositor
from faceprobe.workflow import runner
from faceprobe.workflow.steps.catalogue import missing_jobs
from faceprobe.workflow.steps.step import Job
from support.arcface_server import arcface_replies
from support.conditions import EXAMPLES
from support.stub_server import completion
from support.study import ran

pytestmark = [pytest.mark.reruns, pytest.mark.usefixtures("workers_in_this_process")]


def test_conditions_join_a_finished_study(finished, server, pack, orl, faceprobe, monkeypatch):
    server.reply = arcface_replies(pack)
    monkeypatch.chdir(finished.path)
    finished.config["models"] = [{"name": "m", "checkpoint": "0.3", "server": {"url": server.url}}]
    finished.run_here(until="scores")
    metrics = (finished.results / "metrics.csv").read_bytes()
    pairs = pl.read_parquet(finished.results / "pairs.parquet")

    server.requests.clear()
    (finished.path / "examples.csv").write_text(EXAMPLES.format(pairs["identity_a"][0]))
    finished.config["conditions"] = {
        "shown": {"examples": "examples.csv"},
        "reasoned": {"reason_first": "Compare them."},
        "no_face": {"image": {"hide": ["face"]}},
        "blurred": {"image": {"blur": [1, 8]}, "attributes": False},
    }
    with pytest.raises(UserError, match=r"^examples\.csv: the example"):
        finished.run_here()
    (finished.path / "examples.csv").write_text(EXAMPLES.format(orl / "s9"))
    finished.write_config()
    assert "up to 40" in faceprobe("plan")
    assert "waiting for the edited images" in faceprobe("status")
    finished.config["editing"] = {"shards": 2}
    done = ran(finished.snakemake())
    assert (done["edit"], done["ask_server"]) == (2, 1)
    for shard in "01":
        assert "Editing: 4 done" in (finished.results / f"logs/edit/{shard}-of-2.log").read_text()
    assert "Editing" not in (finished.results / "logs/gather_edits.log").read_text()
    finished.config["editing"] = {"shards": 3}
    assert missing_jobs(Job.of("edits", finished.launch())) == finished.stale() == []
    assert len(server.requests) == ASKED_AGAIN + 4 + 2 * 4 + 5 * 4 + 2 * 4
    assert (finished.results / "metrics.csv").read_bytes() == metrics
    assert "blurred:1 4, blurred:8 4, no_face 4, reasoned 4, shown 4" in faceprobe("status")

    rows = pl.read_csv(finished.results / "conditions.csv").filter(setup="All", metric="auc")
    assert dict(rows["model"].value_counts().rows()) == {"m": 5, "ArcFace (w600k_mbf)": 3}
    cosines = pl.read_parquet(finished.results / "edited_cosines.parquet")
    slight, hidden = (cosines.filter(condition=name)["cosine"] for name in ("blurred:1", "no_face"))
    assert (slight - pairs["cosine"]).abs().max() < 0.15 < (hidden - pairs["cosine"]).abs().max()
    assert {"condition_changes_setups", "edit_levels_setups"} <= {
        f.stem for f in finished.results.glob("figures/*")
    }

    shutil.rmtree(finished.path / "work" / "stimuli")
    assert finished.stale() == []
    server.requests.clear()
    finished.config["models"].append({"checkpoint": "0.5", "server": {"url": server.url}})
    assert "edits" in finished.run_here(until="answers/0.5")
    assert len(server.requests) == 20 + 40


def test_the_transplant_joins_a_finished_study(finished, orl):
    for person in range(7, 21):
        (finished.path / "faces" / f"s{person}").mkdir()
        for photo in 1, 3, 5, 6:
            shutil.copy(orl / f"s{person}" / f"{photo}.pgm", finished.path / "faces" / f"s{person}")
    rows = "".join(f"s{person}/1.pgm,s{person}/3.pgm,1\n" for person in range(11, 17))
    (finished.path / "p.csv").write_text(
        f"image_a,image_b,same_identity\n{rows}s7/1.pgm,s9/1.pgm,0"
    )
    finished.config |= {"pairs": {"ready_made": "p.csv"}, "controls": {"transplant": True}}
    finished.config["audit"] = {"copy_above": 1}  # Many of these faces are of one sitting.
    finished.config["editing"] = {"shards": 2}
    finished.run_here(until="pairs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(finished.path)
        for shard in "01":
            runner.run(finished.launch(), "edit", "edits", shard)
        patch.delattr(
            Compositor, "composite"
        )  # The shards have left the login node nothing to make.
        finished.run_here()
    made = pl.read_parquet(finished.results / "edits.parquet")["file"].count()
    counts = dict(finished.answers("quick")["probe"].value_counts().rows())
    assert (counts["transplant"], counts["transplant_attribute"]) == (made, 2 * made)
    shifts = pl.read_csv(finished.results / "transplants.csv").filter(
        part="all", measure="verdict_shift"
    )
    assert shifts["model", "n"].rows() == [("quick", made / 2), ("ArcFace (w600k_mbf)", made / 2)]
    assert shifts["value"][1] < 0
    card = pl.read_csv(finished.results / "scorecard.csv")
    assert card.filter(model="quick", question="follows_edits")["answer"].item() == "undecided"
    assert "donor, sham" in (finished.results / "report.html").read_text()


def test_face_only_tells_a_model_that_reads_the_backdrop_from_one_that_reads_the_face(
    study, server, pack, orl, monkeypatch
):
    """Each person has a backdrop of their own colour. Only with hundreds of pairs is there a no."""
    random = np.random.default_rng(0)
    shutil.rmtree(study.path / "faces")
    for folder in sorted(orl.glob("s*")):
        (study.path / "faces" / folder.name).mkdir(parents=True)
        backdrop = tuple(random.integers(256, size=3).tolist())
        for photo in folder.glob("*.pgm"):
            framed = ImageOps.expand(Image.open(photo).convert("RGB"), 24, backdrop)
            framed.save(study.path / "faces" / folder.name / f"{photo.stem}.png")
    arcface = arcface_replies(pack)

    def reply(number, request):
        if request["model"] != "backdrop":
            return arcface(number, request)
        urls = [part["image_url"]["url"] for part in request["messages"][0]["content"][:-1]]
        pictures = (Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls)
        return completion("Yes" if len({each.getpixel((0, 0)) for each in pictures}) == 1 else "No")

    server.reply = reply
    monkeypatch.chdir(study.path)
    study.config |= {
        "pairs": {"per_setup": 1, "ordinary": 500},
        "audit": {"copy_above": 1},
        "probes": {"attributes": False},
        "controls": {"face_only": True},
        "models": [
            {"checkpoint": name, "server": {"url": server.url}} for name in ("backdrop", "0.3")
        ],
    }
    study.run_here()
    card = pl.read_csv(study.results / "scorecard.csv").filter(question="sees_face")
    assert card["model", "answer", "conclusion"].sort("model").rows() == [
        ("0.3", "yes", "sees"),
        ("ArcFace (w600k_mbf)", "yes", "sees"),
        ("backdrop", "no", "sees the surroundings"),
    ]
    manifest = pl.read_parquet(study.results / "manifest.parquet")
    assert manifest["face_landmarks"].str.contains(r"^(\d+ ){9}\d+$").all()
    page = (study.results / "report.html").read_text()
    assert "with both images painted grey outside the face" in page
    assert "matched on the colour of their faces" in page
