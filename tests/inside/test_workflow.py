"""`controls.inside` through Snakemake, with the real SmolVLM and ArcFace."""

import shutil

import polars as pl
import pytest

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inside.models import for_hooks
from faceprobe.stages import activations
from support.study import KNOWN_MODELS, ran


@pytest.mark.reruns
def test_it_joins_a_finished_study_in_one_job_and_its_features_stay_out_of_the_results(
    finished, orl, server, faceprobe, monkeypatch
):
    for person in range(7, 25):
        shutil.copytree(orl / f"s{person}", finished.path / "faces" / f"s{person}")
    finished.config["pairs"] |= {"ordinary": 14, "max_per_identity": 1}
    finished.config["probes"] = {"attributes": False}
    finished.config["controls"] = {"face_only": True, "inside": True}
    finished.config["models"].append({"checkpoint": "eye", "server": {"url": server.url}})
    assert ran(finished.snakemake())["look"] == 1

    inside = pl.read_csv(finished.results / "inside.csv")
    counts = inside.filter(condition="face_only").drop_nulls("layer")["stage"].value_counts()
    assert dict(counts.rows()) == {
        "pixels": 2,
        "vision": 24,
        "projector": 2,
        "language": 60,
        "answer": 30,
    }
    assert inside.filter(stage="vision", readout="cosine")["value"].max() > 0.85
    verdicts = inside.filter(stage="verdict")["value"]
    card = pl.read_csv(finished.results / "scorecard.csv").filter(model="quick")
    assert verdicts.to_list() == card["value"].head(2).to_list()
    diagnosis = pl.read_csv(finished.results / "diagnosis.csv")
    assert diagnosis["model", "diagnosis"].rows() == [
        ("quick", "not above the pixels"),
        ("eye", "not asked"),
    ]
    assert list(finished.results.glob("figures/depth_*.pdf"))

    stored = sum(path.stat().st_size for path in finished.path.glob("work/features/*/*"))
    kept = list(finished.results.glob("made_from/inside/**/*.parquet"))
    assert pl.read_parquet(*kept).columns == [
        *("stage", "layer", "readout", "pair_id", "score", "condition")
    ]
    assert kept[0].stat().st_size < stored / 20

    monkeypatch.chdir(finished.path)
    assert "looking inside: finished" in faceprobe("status")
    finished.config["scoring"] = {"tau_same": 0.5}
    assert "inside/quick" not in finished.stale()
    shutil.rmtree(finished.results)
    assert "look" not in ran(finished.snakemake("score"))
    assert pl.read_csv(finished.results / "inside.csv").equals(inside)


@pytest.mark.reruns
def test_a_model_that_transformers_cannot_run_is_refused_before_any_job(study, smolvlm):
    ignored = shutil.ignore_patterns("*processor_config.json", "*.safetensors", "onnx")
    bare = shutil.copytree(smolvlm, study.path / "bare", ignore=ignored)
    entry = {"checkpoint": str(bare), "device": "cpu"}
    config = validate({"models": [entry], "work": study.path / "work"}, "")
    with pytest.raises(UserError, match=r"Cannot look inside bare .* `look_inside: false`"):
        activations.fetch(config.asked[0], config)


def test_every_known_model_is_hooked_in_transformers_and_internvl_in_its_conversion():
    hooked = {m.name: for_hooks(m) for m in validate({"models": KNOWN_MODELS}, "").asked}
    assert {(each.engine, *each.engine_args) for each in hooked.values()} == {("transformers",)}
    internvl = hooked["InternVL3-8B"]
    assert (internvl.checkpoint, internvl.trust_remote_code) == ("OpenGVLab/InternVL3-8B-hf", False)
    assert "<IMG_CONTEXT>" in internvl.chat_template
    assert "<image>" not in internvl.chat_template
