"""Models that the catalogue does not know, on a Hub on loopback."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.checkpoints import Checkpoint, resolve
from faceprobe.inference.keys import model_key
from faceprobe.inside.models import for_hooks
from faceprobe.stages.engines import require_loadable, with_engine
from support.hub import downloaded, serving

CODE = {"auto_map": {"AutoConfig": "configuration.Config"}}
QWEN = {"architectures": ["Qwen3VLForConditionalGeneration"], "model_type": "qwen3_vl"}
LLAMA = {"architectures": ["MllamaForConditionalGeneration"], "model_type": "mllama"}
INTERNVL = {"architectures": ["InternVLChatModel"], "model_type": "internvl_chat"} | CODE
MOLMO = {"architectures": ["MolmoForCausalLM"], "model_type": "molmo"} | CODE
POOLING = "mm_encoder_attn_backend"


def publish(folder, config):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    for name in "model.safetensors", "pytorch_model.bin":
        (folder / name).write_text("weights")


@pytest.mark.parametrize(
    ("config", "entry", "expected"),
    [
        (QWEN, {}, ("vllm", "vllm")),
        (QWEN | CODE, {}, ("vllm", "vllm")),
        (INTERNVL, {"trust_remote_code": True}, ("vllm", "vllm")),
        (LLAMA, {}, ("transformers", "transformers-torchvision")),
        (LLAMA, {"engine": "vllm"}, ("vllm", "vllm")),
    ],
)
def test_the_engine_follows_the_architecture_unless_it_is_set(tmp_path, config, entry, expected):
    publish(tmp_path / "m", config)
    [model] = validate({"models": [{"checkpoint": str(tmp_path / "m")} | entry]}, "").models
    model = with_engine(model, tmp_path)
    assert (model.engine, model.environment) == expected


@pytest.mark.parametrize(
    "entry",
    [
        {"name": "Molmo-7B-O"},
        {"name": "Molmo-7B-O", "engine_args": None},
        {"checkpoint": "allenai/Molmo-7B-O-0924", "engine_args": {POOLING: None}},
        {"checkpoint": "./tuned"},
        {"checkpoint": "./tuned", "environment": "my/own"},
    ],
)
def test_any_molmo_pools_safely_under_a_new_key_and_is_asked_both_ways(
    tmp_path, monkeypatch, entry
):
    monkeypatch.chdir(tmp_path)
    publish(tmp_path / "tuned", MOLMO)
    [model] = validate({"models": [entry | {"trust_remote_code": True}]}, "").models
    model = with_engine(model, tmp_path)
    assert (model.engine_args[POOLING], model.also_stitched) == ("TORCH_SDPA", True)
    others = {name: value for name, value in model.engine_args.items() if name != POOLING}
    released, checkpoint = (
        model.model_copy(update={"engine_args": others}),
        Checkpoint("", "", False),
    )
    assert model_key(model, checkpoint, {}) != model_key(released, checkpoint, {})
    with pytest.raises(UserError, match="scrambled images"):
        with_engine(model.model_copy(update={"engine_args": {POOLING: "FLASH_ATTN"}}), tmp_path)


@pytest.mark.parametrize(
    ("config", "entry", "expected"),
    [(LLAMA, {}, True), (LLAMA, {"also_stitched": False}, False), (QWEN, {}, False)],
)
def test_a_llama_alone_is_asked_both_ways_unless_it_is_told_not_to(
    tmp_path, config, entry, expected
):
    publish(tmp_path / "m", config)
    [model] = validate({"models": [{"checkpoint": str(tmp_path / "m")} | entry]}, "").models
    model = with_engine(model, tmp_path)
    assert (model.also_stitched, model.engine_args) == (expected, {})


RICE = {"model_type": "qwen2_vl", "vision_config": {"model_type": "rice_vit"}}  # LLaVA's MoE.


@pytest.mark.parametrize(
    ("entry", "config", "answers", "features"),
    [
        ({"name": "Llama-3.2-11B-Vision"}, None, "llama", "llama"),
        ({"checkpoint": "lmms-lab/LLaVA-OneVision-1.5-8B-Instruct"}, None, "llava", "llava"),
        ({"name": "Molmo-7B-O"}, None, "molmo", None),
        ({"name": "Qwen2.5-VL-7B"}, None, None, None),
        ({}, LLAMA, "llama", "llama"),
        ({"correction": "llama_taps"}, LLAMA, "llama_taps", "llama_taps"),
        ({"correction": "none"}, LLAMA, None, None),
        ({"name": "Llama-3.2-11B-Vision", "correction": "none"}, LLAMA, None, None),
        ({"engine": "vllm", "environment": "my/old"}, LLAMA, None, "llama"),
        ({"engine": "transformers"}, {"model_type": "llavaonevision1_5"}, "llava", "llava"),
        ({"engine": "transformers"}, RICE, "llava", "llava"),
        ({}, MOLMO, "molmo", None),
    ],
)
def test_just_what_is_corrected_gets_a_new_key(tmp_path, entry, config, answers, features):
    if config:
        publish(tmp_path / "m", config)
        entry = entry | {"checkpoint": str(tmp_path / "m")}
    [model] = validate({"models": [entry | {"trust_remote_code": True}]}, "").models
    model, checkpoint = with_engine(model, tmp_path), Checkpoint("", "", False)
    for each, expected in (model, answers), (for_hooks(model), features):
        assert each.correction_in_force() == expected
        released = model_key(each.model_copy(update={"correction": "none"}), checkpoint, {})
        assert (model_key(each, checkpoint, {}) != released) == bool(expected)


def test_a_molmo_on_transformers_is_refused_with_the_engine_that_runs_it(tmp_path):
    publish(tmp_path / "m", MOLMO)
    (tmp_path / "m" / "tokenizer.json").write_text("{}")
    entry = {"checkpoint": str(tmp_path / "m"), "device": "cpu", "trust_remote_code": True}
    study = validate({"models": [entry], "work": tmp_path}, "")
    with pytest.raises(UserError, match="Give it `engine: vllm`"):
        require_loadable(study.asked[0], study)


def test_a_folder_that_is_gone_keeps_the_engine_of_its_last_config(tmp_path):
    folder = tmp_path / "m"
    publish(folder, QWEN)
    [model] = validate({"models": [{"checkpoint": str(folder)}]}, "").models
    assert with_engine(model, tmp_path).engine == "vllm"
    (folder / "config.json").write_text(json.dumps(LLAMA))
    assert with_engine(model, tmp_path).engine == "transformers"
    resolve(str(folder), "main", tmp_path)
    shutil.rmtree(folder)
    assert with_engine(model, tmp_path).engine == "transformers"


@pytest.mark.parametrize("entry", [{}, {"device": "cpu"}])
def test_the_need_for_remote_code_is_said_at_once(tmp_path, entry):
    publish(tmp_path / "m", INTERNVL)
    [model] = validate({"models": [{"checkpoint": str(tmp_path / "m")} | entry]}, "").models
    with pytest.raises(UserError, match="allow that with `trust_remote_code: true`"):
        with_engine(model, tmp_path)


def test_check_reads_only_the_config_and_works_offline_once_the_model_is_fetched(
    study, tmp_path, monkeypatch
):
    publish(tmp_path / "hub/acme/eye", LLAMA)
    study.config["models"] = ["acme/eye"]
    without_slurm = "env", "PATH=", Path(sys.executable).with_name("faceprobe")
    with serving(tmp_path / "hub", tmp_path / "cache") as variables:
        for variable in variables.items():
            monkeypatch.setenv(*variable)
        assert ", on transformers" in study.run(*without_slurm, "check")
        assert downloaded(tmp_path / "hub") == ["acme/eye/config.json"]
        offline = "env", "HF_HUB_OFFLINE=1", *without_slurm, "check"
        assert "it is not on disk" in study.run(*offline, fails=True)
        study.config["models"] = [{"checkpoint": "acme/eye", "rehearse": False, "device": "cpu"}]
        study.snakemake("--dry-run")
        [launch] = study.path.glob("work/launches/*/launch.json")
        study.run("faceprobe", "step", launch, "fetch_model", "answers/eye")
        assert downloaded(tmp_path / "hub")[1:] == ["acme/eye/model.safetensors"]
    assert "already downloaded, on transformers" in study.run(*without_slurm, "check")
