"""Each known model on its own small files and shrunken weights, from a Hub on loopback.

docs/models.md says what is real. The tests marked `envs` install the CUDA build of vLLM.
"""

import json
import os
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
import yaml
from PIL import Image
from transformers.utils.chat_template_utils import render_jinja_template

from faceprobe.config.model_entries import catalogue
from faceprobe.stages.engines import supported
from support.conditions import EACH_KIND, EXAMPLES
from support.environments import VLLM_LIMITS, cpu_build, run_in
from support.hub import downloaded, serving
from support.locations import REPOSITORY
from support.study import KNOWN_MODELS, ran

KNOWN = {entry["name"]: entry for entry in KNOWN_MODELS}
INTERNVL, QWEN, PIXTRAL = "InternVL3-8B", "Qwen2.5-VL-7B", "mistralai/Pixtral-12B-2409"
LLAMA, LLAVA, MOLMO = "Llama-3.2-11B-Vision", "LLaVA-OneVision-1.5-8B", "Molmo-7B-O"
KNOWN_TEMPLATE = catalogue()[INTERNVL]["chat_template"]
ON_THE_CPU = {"device": "cpu", "dtype": "bfloat16", "resources": {"cpus": 1}}
VLLM = ON_THE_CPU | {
    "engine": "vllm",
    "environment": cpu_build("vllm"),
    "engine_args": VLLM_LIMITS | {"max_model_len": 2048},
}
OLDER = {"environment": cpu_build("transformers-4")}


@pytest.fixture
def study(study):
    """InternVL cuts a square face into one tile, and an ORL face as it is into 13."""
    for face in study.path.glob("faces/*/*.pgm"):
        Image.open(face).resize((128, 128)).save(face)
    return study


@pytest.fixture
def hub(shrunken, tmp_path, monkeypatch):
    root = shutil.copytree(shrunken / "hub", tmp_path / "hub", copy_function=os.link)
    with serving(root, tmp_path / "cache") as variables:
        for variable in variables.items():
            monkeypatch.setenv(*variable)
        yield root


def weights_of(hub):
    return sorted(name for name in downloaded(hub) if name.endswith(".safetensors"))


@pytest.mark.envs
def test_each_is_rehearsed_as_its_gpu_job_would_run_and_without_its_weights(study, hub):
    names = [name for name in KNOWN if not name.startswith("smolvlm")]
    study.config["models"] = [KNOWN[name] for name in names]
    (study.path / "examples.csv").write_text(EXAMPLES.format("s1"))
    study.config["conditions"] = {n: each | {"skip": [MOLMO]} for n, each in EACH_KIND.items()}
    output = study.run("faceprobe", "rehearse")
    counts = dict(re.findall(r"^ok +(\S+): .* It takes its (\d) condition", output, re.M))
    assert counts == dict.fromkeys(names, "5") | {LLAMA: "6", MOLMO: "1"}
    assert output.count("GB of GPU memory") == len(names)
    tokens = dict(re.findall(r"^ok +(\S+): ([\d,]+) tokens for a pair", output, re.M))
    assert list(tokens) == names
    # Two images of 37 by 37 tokens, and two of ten tiles of 256, each with the prompt around them.
    assert (tokens[QWEN], tokens[INTERNVL], tokens[MOLMO]) == ("2,775", "5,185", "1,963")
    assert downloaded(hub)
    assert not weights_of(hub)


@pytest.mark.envs
def test_a_model_that_fails_its_rehearsal_is_not_downloaded_and_stops_no_other(study, hub):
    released = KNOWN[INTERNVL] | {"processor": {"max_dynamic_patch": 12}}
    study.config["models"] = [released, PIXTRAL]
    output = study.snakemake("fetch", fails=True)
    assert re.search(r"TypeError: .* remove `max_dynamic_patch` in its `processor`", output)
    assert weights_of(hub) == [f"{PIXTRAL}/consolidated.safetensors"]


@pytest.mark.checkpoints
def test_internvls_old_system_prompt_and_a_short_context_are_refused(study, hub, vllm_on_the_cpu):
    template = KNOWN_TEMPLATE.replace("你是", "You are Qwen, created by Alibaba Cloud. ")
    study.config["models"] = [
        KNOWN[INTERNVL] | VLLM | {"chat_template": template},
        KNOWN[QWEN] | VLLM | {"engine_args": {"max_model_len": 100}},
    ]
    output = study.run("faceprobe", "rehearse", fails=True)
    assert f"FAILED  {INTERNVL}: The chat template of {INTERNVL} says 'You are Qwen'" in output
    assert re.search(rf"FAILED  {QWEN}: .* its context holds 100\..*max_model_len", output)


@pytest.mark.checkpoints
def test_each_answers_on_its_own_engine_and_a_new_one_is_asked_alone(study, hub, vllm_on_the_cpu):
    llama = ON_THE_CPU | {"environment": "transformers-torchvision"}
    study.config["models"] = [
        KNOWN[INTERNVL] | VLLM,
        KNOWN[LLAMA] | llama | {"self_test_tolerance": 1.5},
        KNOWN[f"{LLAMA}-stitched"] | llama,
        KNOWN[LLAVA] | ON_THE_CPU | OLDER,
        KNOWN[MOLMO] | VLLM | OLDER,
        KNOWN[QWEN] | VLLM,
    ]
    for entry in study.config["models"]:  # Other tests rehearse those on vLLM.
        entry["rehearse"] = entry.get("engine") != "vllm"
    study.snakemake("score")
    study.config["models"].append({"checkpoint": PIXTRAL} | VLLM)
    output = study.snakemake()
    assert ran(output)["ask"] == ran(output)["rehearse"] == 1
    assert "Pixtral-12B-2409" in (study.results / "report.html").read_text()

    answers = pl.read_parquet(study.results / "answers/*.parquet")
    assert answers.height == 7 * 20 + 2 * 4
    stitched = answers.filter(condition="also stitched")["model", "layout"]
    assert set(stitched.rows()) == {(LLAMA, "stitched"), (MOLMO, "stitched")}
    assert set(answers["text"]) <= {"Yes", "No"}
    assert answers["log_odds"].is_finite().all(ignore_nulls=False)
    records = [json.loads(p.read_text()) for p in study.path.glob("work/store/*/jobs/*.json")]
    assert {record["self_test"]["path"] for record in records} == {"fast"}
    origins = json.loads((study.results / "provenance.json").read_text())["models"]
    raised = {(each["model"], each["self_test_tolerance"]) for each in origins}
    # The two entries of Llama share some answers, which the first to be run gives.
    raised = {pair for pair in raised if pair[1] and pair[0] != f"{LLAMA}-stitched"}
    assert raised == {(LLAMA, 1.5)}


@pytest.mark.checkpoints
def test_vllm_computes_its_head_in_float32(shrunken):
    folder = shrunken / "hub" / catalogue()[INTERNVL]["checkpoint"]
    output = run_in(cpu_build("vllm"), "-m", "support.vllm_heads", folder)
    assert "heads: [['torch.float32']]" in output


@pytest.mark.checkpoints
def test_faults_planted_in_vllm_are_caught_and_the_sound_engine_passes(shrunken, orl, tmp_path):
    folder = shrunken / "hub" / catalogue()[QWEN]["checkpoint"]
    run_in(cpu_build("vllm"), "-m", "support.vllm_faults", folder, orl, tmp_path / "found.json")
    found = json.loads((tmp_path / "found.json").read_text())
    assert found["sound"]["path"] == "fast"
    assert found["sound trial"]["distance"] < 1e-3
    assert "in swapped order" in found["swapped"]
    assert "second image of a pair does not reach" in found["dropped"]
    assert "second image changes nothing" in found["dropped in the job"]
    assert "mixes up their images" in found["wrong hit"]
    assert "bottom left quarter of a pair's first image" in found["cropped"]
    assert "mixes up their images" in found["of_the_next_request"][0]
    assert found["backwards"][0] is None  # All of the image counts, so only the trial can tell.
    for fault in "from_the_first_quarter", "of_the_next_request", "backwards":
        assert "vLLM does not compute what the code of" in found[fault][1]


@pytest.mark.checkpoints
def test_a_trial_compares_vllm_with_transformers_or_says_why_not(study, hub, vllm_on_the_cpu):
    study.config["models"] = [
        KNOWN[QWEN] | VLLM | {"also_stitched": True, "rehearse": False},
        KNOWN[INTERNVL] | VLLM | {"rehearse": False},
        KNOWN[MOLMO] | VLLM | OLDER | {"dtype": "float32"},
    ]
    output = study.snakemake("trial")
    assert re.search(f"{QWEN} on vLLM is within .* in transformers, on 6 requests", output)
    assert re.search(f"{MOLMO} on vLLM is within .* in transformers, on 5 requests", output)
    assert re.search(f"{INTERNVL} was not compared .* no processor for images", output)


@pytest.mark.checkpoints
def test_memory_that_runs_out_in_vllms_own_process_is_explained(
    study, hub, vllm_on_the_cpu, monkeypatch
):
    monkeypatch.delenv("VLLM_ENABLE_V1_MULTIPROCESSING")
    monkeypatch.delenv("VLLM_CPU_KVCACHE_SPACE")
    cramped = {"engine_args": VLLM_LIMITS | {"kv_cache_memory_bytes": 100_000}, "rehearse": False}
    study.config["models"] = [KNOWN[QWEN] | VLLM | cramped]
    output = study.snakemake("trial", fails=True)
    assert re.search(f"Error: {QWEN} ran out of memory as it started.*available KV cache", output)


@pytest.mark.checkpoints
def test_vllm_gets_fewer_requests_for_a_hybrid_and_a_float32_head_wherever_it_takes_one(tmp_path):
    run_in(cpu_build("vllm"), "-m", "support.vllm_arguments", tmp_path)
    found = json.loads((tmp_path / "found.json").read_text())
    assert found["requests"] == [None, 128, 7]
    for name, (widened, is_possible) in found["heads"].items():
        assert widened == is_possible == ("with its head" not in name), name
    assert "scrambled images" in found["molmo"]


@pytest.mark.checkpoints
@pytest.mark.parametrize("images", [0, 1, 2])
def test_the_catalogues_template_for_internvl_writes_what_its_authors_does(images):
    path = Path(os.environ["FACEPROBE_CHECKPOINTS"], "InternVL3-2B", "tokenizer_config.json")
    content = [{"type": "image"}] * images + [{"type": "text", "text": "Why?"}]
    ours, theirs = (
        render_jinja_template(
            [[{"role": "user", "content": content}]], chat_template=each, add_generation_prompt=True
        )
        for each in (KNOWN_TEMPLATE, json.loads(path.read_text())["chat_template"])
    )
    assert ours == theirs


@pytest.mark.envs
def test_the_lists_of_architectures_are_those_of_the_pinned_vllm(tmp_path):
    run_in("vllm", REPOSITORY / "envs" / "supported.py", tmp_path / "lists.yaml")
    assert yaml.safe_load((tmp_path / "lists.yaml").read_text()) == supported()
